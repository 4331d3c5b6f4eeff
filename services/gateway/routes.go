package gateway

import (
	"google.golang.org/grpc"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// services are those that the gateway offers.
var services = []*grpc.ServiceDesc{
	&outlastv1.JobService_ServiceDesc,
	&outlastv1.QueueService_ServiceDesc,
	&outlastv1.CatalogService_ServiceDesc,
	&outlastv1.NodeService_ServiceDesc,
	&outlastv1.JournalService_ServiceDesc,
	&outlastv1.JoinTokenService_ServiceDesc,
	&outlastv1.BackupService_ServiceDesc,
	&outlastv1.ReplicaService_ServiceDesc,
	&outlastv1.DoctorService_ServiceDesc,
	&outlastv1.AccountService_ServiceDesc,
	&outlastv1.AccessService_ServiceDesc,
	&outlastv1.KeyService_ServiceDesc,
	&outlastv1.AuditService_ServiceDesc,
	&outlastv1.ScheduleService_ServiceDesc,
	&outlastv1.WebhookService_ServiceDesc,
	&outlastv1.NotificationService_ServiceDesc,
	&clusterv1.AgentService_ServiceDesc,
}

// An audience is a set of kinds of caller. Superusers are in every one.
type audience uint8

const (
	superusers audience = 0
	// strangers is everybody, with a token or without.
	strangers audience = 1 << iota
	// accounts get past the gateway whatever their roles. The method's owner holds those against what the call names.
	accounts
	organizationAdmins
	auditors
	// The owner keeps each of these three to its own things.
	nodes
	pods
	joinTokens
)

// A route says which service answers a method, and who may call it.
type route struct {
	owner cluster.Service
	open  audience
}

// routes has every method that can be called from outside.
var routes = map[string]route{
	outlastv1.JobService_LaunchJob_FullMethodName:  {cluster.TaskManager, accounts},
	outlastv1.JobService_CancelJob_FullMethodName:  {cluster.TaskManager, accounts},
	outlastv1.JobService_GetJob_FullMethodName:     {cluster.History, accounts},
	outlastv1.JobService_ListJobs_FullMethodName:   {cluster.History, accounts},
	outlastv1.JobService_CountJobs_FullMethodName:  {cluster.History, accounts},
	outlastv1.JobService_WatchJob_FullMethodName:   {cluster.History, accounts},
	outlastv1.JobService_ReadOutput_FullMethodName: {cluster.EventIngest, accounts},
	outlastv1.JobService_ListEvents_FullMethodName: {cluster.EventIngest, accounts},

	outlastv1.JobService_LaunchAdHocCommand_FullMethodName: {cluster.TaskManager, accounts},
	outlastv1.JobService_RelaunchJob_FullMethodName:        {cluster.TaskManager, accounts},
	outlastv1.JobService_UpdateProject_FullMethodName:      {cluster.TaskManager, accounts},
	outlastv1.JobService_UpdateInventory_FullMethodName:    {cluster.TaskManager, accounts},
	outlastv1.JobService_ApproveJob_FullMethodName:         {cluster.WorkflowManager, accounts},
	outlastv1.JobService_DenyJob_FullMethodName:            {cluster.WorkflowManager, accounts},
	outlastv1.JobService_ListHostResults_FullMethodName:    {cluster.History, accounts},

	outlastv1.QueueService_ExplainJob_FullMethodName:  {cluster.History, accounts},
	outlastv1.QueueService_GetQueue_FullMethodName:    {cluster.TaskManager, accounts},
	outlastv1.QueueService_PauseQueue_FullMethodName:  {cluster.TaskManager, superusers},
	outlastv1.QueueService_ResumeQueue_FullMethodName: {cluster.TaskManager, superusers},

	outlastv1.CatalogService_Apply_FullMethodName:            {cluster.Catalog, accounts},
	outlastv1.CatalogService_GetDefinition_FullMethodName:    {cluster.Catalog, accounts},
	outlastv1.CatalogService_GetManifest_FullMethodName:      {cluster.Catalog, accounts},
	outlastv1.CatalogService_ListDefinitions_FullMethodName:  {cluster.Catalog, accounts},
	outlastv1.CatalogService_DeleteDefinition_FullMethodName: {cluster.Catalog, accounts},
	outlastv1.CatalogService_UploadBlob_FullMethodName:       {cluster.Catalog, organizationAdmins | nodes | pods},
	outlastv1.CatalogService_FindBlob_FullMethodName:         {cluster.Catalog, organizationAdmins},

	outlastv1.NodeService_ListNodes_FullMethodName:       {cluster.Placement, auditors},
	outlastv1.NodeService_GetNode_FullMethodName:         {cluster.Placement, auditors},
	outlastv1.NodeService_DrainNode_FullMethodName:       {cluster.Placement, superusers},
	outlastv1.NodeService_ResumeNode_FullMethodName:      {cluster.Placement, superusers},
	outlastv1.NodeService_ReconfigureNode_FullMethodName: {cluster.Placement, superusers},
	outlastv1.NodeService_ForgetNode_FullMethodName:      {cluster.Placement, superusers},
	outlastv1.NodeService_RevokeNode_FullMethodName:      {cluster.Placement, superusers},
	outlastv1.JournalService_DumpJournal_FullMethodName:  {cluster.History, superusers},

	outlastv1.BackupService_TakeBackup_FullMethodName: {cluster.Reaper, superusers},

	outlastv1.JoinTokenService_CreateJoinToken_FullMethodName: {cluster.Placement, superusers},
	outlastv1.JoinTokenService_ListJoinTokens_FullMethodName:  {cluster.Placement, auditors},
	outlastv1.JoinTokenService_RevokeJoinToken_FullMethodName: {cluster.Placement, superusers},

	outlastv1.ReplicaService_ListReplicas_FullMethodName:   {cluster.Gateway, auditors},
	outlastv1.ReplicaService_PromoteReplica_FullMethodName: {cluster.Gateway, superusers},
	outlastv1.ReplicaService_WeighReplica_FullMethodName:   {cluster.Gateway, superusers},
	outlastv1.DoctorService_Examine_FullMethodName:         {cluster.Gateway, auditors},

	outlastv1.AccountService_BeginLogin_FullMethodName:      {cluster.Catalog, strangers},
	outlastv1.AccountService_Login_FullMethodName:           {cluster.Catalog, strangers},
	outlastv1.AccountService_CreateLoginLink_FullMethodName: {cluster.Catalog, superusers},
	outlastv1.AccountService_Logout_FullMethodName:          {cluster.Catalog, accounts},
	outlastv1.AccountService_ChangePassword_FullMethodName:  {cluster.Catalog, accounts},
	outlastv1.AccountService_CreateToken_FullMethodName:     {cluster.Catalog, accounts},
	outlastv1.AccountService_ListTokens_FullMethodName:      {cluster.Catalog, accounts},
	outlastv1.AccountService_RevokeToken_FullMethodName:     {cluster.Catalog, accounts},
	outlastv1.AccountService_ListOIDCUsers_FullMethodName:   {cluster.Catalog, auditors},
	outlastv1.AccountService_DisableOIDCUser_FullMethodName: {cluster.Catalog, superusers},
	outlastv1.AccountService_EnableOIDCUser_FullMethodName:  {cluster.Catalog, superusers},
	outlastv1.AccountService_DeleteOIDCUser_FullMethodName:  {cluster.Catalog, superusers},

	outlastv1.AccessService_GetCaller_FullMethodName:       {cluster.Catalog, accounts},
	outlastv1.KeyService_GetKey_FullMethodName:             {cluster.Catalog, auditors},
	outlastv1.KeyService_RotateKey_FullMethodName:          {cluster.Catalog, superusers},
	outlastv1.AuditService_ListAuditEntries_FullMethodName: {cluster.History, accounts},

	outlastv1.ScheduleService_ListSchedules_FullMethodName:         {cluster.Triggers, accounts},
	outlastv1.ScheduleService_GetSchedule_FullMethodName:           {cluster.Triggers, accounts},
	outlastv1.ScheduleService_PreviewSchedule_FullMethodName:       {cluster.Triggers, accounts},
	outlastv1.ScheduleService_DisableSchedule_FullMethodName:       {cluster.Triggers, accounts},
	outlastv1.ScheduleService_EnableSchedule_FullMethodName:        {cluster.Triggers, accounts},
	outlastv1.WebhookService_ListWebhooks_FullMethodName:           {cluster.Triggers, accounts},
	outlastv1.WebhookService_DeliverWebhook_FullMethodName:         {cluster.Triggers, strangers},
	outlastv1.NotificationService_TestNotification_FullMethodName:  {cluster.Notifier, accounts},
	outlastv1.NotificationService_ListNotifications_FullMethodName: {cluster.Notifier, accounts},

	clusterv1.AgentService_Enrol_FullMethodName:        {cluster.Placement, joinTokens},
	clusterv1.AgentService_Synchronize_FullMethodName:  {cluster.Placement, nodes | pods},
	clusterv1.AgentService_Claim_FullMethodName:        {cluster.TaskManager, nodes | pods},
	clusterv1.AgentService_AppendFrames_FullMethodName: {cluster.EventIngest, nodes | pods},
	clusterv1.AgentService_DownloadBlob_FullMethodName: {cluster.Catalog, nodes | pods},
	clusterv1.AgentService_OrderPod_FullMethodName:     {cluster.TaskManager, nodes},
	clusterv1.AgentService_ReportPod_FullMethodName:    {cluster.TaskManager, nodes},
	clusterv1.AgentService_CheckAttempt_FullMethodName: {cluster.TaskManager, nodes},
}

// router holds the connection for each method.
type router map[string]grpc.ClientConnInterface

func newRouter(network *rpc.Network) router {
	r := router{}
	for method, route := range routes {
		r[method] = network.Conn(route.owner)
	}
	return r
}

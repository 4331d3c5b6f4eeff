package test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Every name of the organization that the walk aims at has the word "walled", and nothing else does.
const walledManifest = `
{kind: Organization, name: walled}
---
{kind: InstanceGroup, name: walled-group, organization: walled}
---
{kind: Project, name: walled-git, organization: walled, scm_url: /walled/nowhere}
---
{kind: Project, name: walled-upload, organization: walled, path: site}
---
{kind: Inventory, name: walled-hosts, organization: walled, content: walled1}
---
{kind: Credential, name: walled-login, organization: walled, credential_type: Machine, inputs: {username: walled}}
---
{kind: NotificationTemplate, name: walled-hook, organization: walled, notification_type: webhook, notification_configuration: {url: "$URL/walled"}}
---
{kind: JobTemplate, name: walled-job, organization: walled, command: [echo, walled], notification_templates_success: [walled-hook],
 webhook_service: gitlab, webhook_key: walled-webhook-key-0123456789}
---
{kind: JobTemplate, name: walled-busy, organization: walled, project: walled-upload, command: [sleep, "600"]}
---
{kind: JobTemplate, name: walled-stuck, organization: walled, command: ["true"], instance_groups: [walled-group]}
---
{kind: WorkflowTemplate, name: walled-flow, organization: walled, nodes: [{id: walled-gate, approval: {}}]}
---
{kind: Schedule, name: walled-yearly, organization: walled, template: walled-job, cron: "0 3 29 2 *", enabled: false}
---
{kind: ServiceAccount, name: walled-reader, organization: walled}
---
{kind: ServiceAccount, name: walled-robot, organization: walled}
---
{kind: User, name: walled-user, organization: walled}
---
{kind: Team, name: walled-team, organization: walled, service_accounts: [walled-reader]}
---
{kind: RoleAssignment, name: walled-readers, organization: walled, role: read, teams: [walled-team], whole_organization: true}
---
{kind: ServiceAccount, name: outsider, organization: other}
---
{kind: RoleAssignment, name: admins, organization: other, role: admin, service_accounts: [outsider], whole_organization: true}
---
{kind: User, name: auditor, is_system_auditor: true}
---
{kind: Installation, name: default, allowed_hosts: ["$HOST"]}`

// answers has the code that each kind of caller gets: a reader of the whole organization, a system auditor, an admin of
// another organization, a node that is not the job's, a join token, and a caller with no token.
type answers struct{ reader, auditor, outsider, node, joining, nobody codes.Code }

const (
	answered, refused, absent = codes.OK, codes.PermissionDenied, codes.NotFound
	unknownCaller             = codes.Unauthenticated
)

func forAccounts(reader, auditor, outsider codes.Code) answers {
	return answers{reader, auditor, outsider, refused, refused, unknownCaller}
}

func forAll(code codes.Code) answers { return answers{code, code, code, code, code, code} }

func forNodes(node codes.Code) answers {
	return answers{refused, refused, refused, node, refused, unknownCaller}
}

var (
	isOwn     = forAccounts(answered, answered, answered)
	reads     = forAccounts(answered, answered, absent)
	acts      = forAccounts(refused, refused, absent)
	audits    = forAccounts(refused, answered, refused)
	isClosed  = forAccounts(refused, refused, refused)
	isInside  = forAll(codes.Unimplemented)
	localNode = `{"name": "local"}`
)

// A step is one RPC's case. If the auditor's answer is to have the word "walled", shows says so: that proves
// that the request finds something to keep from the others.
type step struct {
	request string
	answers
	shows bool
}

// walk has a case for every RPC. $JOB has succeeded and $BUSY runs, on the node `local`. $STUCK waits for a node,
// and $FLOW for the approval $GATE.
var walk = map[string]step{
	"JobService.LaunchJob":          {`{"template": "walled-job"}`, acts, true},
	"JobService.LaunchAdHocCommand": {`{"inventory": "walled-hosts", "module_name": "ping"}`, acts, true},
	"JobService.RelaunchJob":        {`{"id": $JOB}`, acts, true},
	"JobService.UpdateProject":      {`{"name": "walled-git"}`, acts, true},
	"JobService.UpdateInventory":    {`{"name": "walled-hosts"}`, acts, true},
	"JobService.ApproveJob":         {`{"id": $FLOW}`, acts, true},
	"JobService.DenyJob":            {`{"id": $GATE}`, acts, true},
	"JobService.CancelJob":          {`{"id": $STUCK}`, acts, true},
	"JobService.GetJob":             {`{"id": $FLOW}`, reads, true},
	"JobService.ListJobs":           {`{}`, isOwn, true},
	"JobService.CountJobs":          {`{}`, isOwn, false},
	"JobService.WatchJob":           {`{"id": $JOB}`, reads, true},
	"JobService.ReadOutput":         {`{"id": $JOB}`, reads, false},
	"JobService.ListEvents":         {`{"id": $JOB}`, reads, true},
	"JobService.ListHostResults":    {`{"id": $JOB}`, reads, false},

	"QueueService.ExplainJob":  {`{"id": $STUCK}`, reads, true},
	"QueueService.GetQueue":    {`{}`, isOwn, false},
	"QueueService.PauseQueue":  {`{}`, isClosed, false},
	"QueueService.ResumeQueue": {`{}`, isClosed, false},

	"CatalogService.Apply": {
		`{"documents": [{"definition": {"name": "walled-job", "organization": "walled", "job_template": {"command": ["id"]}}}]}`, isClosed, true,
	},
	"CatalogService.GetDefinition":    {`{"kind": "credential", "name": "walled-login"}`, reads, true},
	"CatalogService.GetManifest":      {`{"kind": "credential", "name": "walled-login"}`, reads, true},
	"CatalogService.ListDefinitions":  {`{}`, isOwn, true},
	"CatalogService.DeleteDefinition": {`{"kind": "job_template", "name": "walled-stuck"}`, acts, true},
	"CatalogService.FindBlob":         {`{"digest": "$DIGEST"}`, forAccounts(refused, refused, answered), false},
	"CatalogService.UploadBlob":       {`{"data": "AAAA"}`, answers{refused, refused, answered, answered, refused, unknownCaller}, false},

	"NodeService.ListNodes":       {`{}`, audits, false},
	"NodeService.GetNode":         {localNode, audits, false},
	"NodeService.DrainNode":       {localNode, isClosed, false},
	"NodeService.ResumeNode":      {localNode, isClosed, false},
	"NodeService.ReconfigureNode": {localNode, isClosed, false},
	"NodeService.RevokeNode":      {localNode, isClosed, false},
	"NodeService.ForgetNode":      {localNode, isClosed, false},

	"JoinTokenService.CreateJoinToken": {`{"name": "more"}`, isClosed, false},
	"JoinTokenService.ListJoinTokens":  {`{}`, audits, false},
	"JoinTokenService.RevokeJoinToken": {`{"name": "rack"}`, isClosed, false},
	"JournalService.DumpJournal":       {`{}`, isClosed, false},
	"BackupService.TakeBackup":         {`{}`, isClosed, false},
	"ReplicaService.ListReplicas":      {`{}`, audits, false},
	"ReplicaService.PromoteReplica":    {`{"name": "$REPLICA"}`, isClosed, false},
	"ReplicaService.WeighReplica":      {`{"name": "$REPLICA", "weight": "1"}`, isClosed, false},
	"DoctorService.Examine":            {`{}`, audits, false},
	"KeyService.GetKey":                {`{}`, audits, false},
	"KeyService.RotateKey":             {`{}`, isClosed, false},
	"AuditService.ListAuditEntries":    {`{}`, forAccounts(refused, answered, answered), true},
	"AccessService.GetCaller":          {`{}`, isOwn, false},

	"AccountService.BeginLogin":      {`{}`, forAll(answered), false},
	"AccountService.Login":           {`{"username": "walled-user"}`, forAll(codes.InvalidArgument), false},
	"AccountService.CreateLoginLink": {`{}`, isClosed, false},
	"AccountService.Logout":          {`{}`, isOwn, false},
	"AccountService.ChangePassword":  {`{}`, forAccounts(codes.InvalidArgument, codes.InvalidArgument, codes.InvalidArgument), false},
	"AccountService.CreateToken":     {`{"account": "walled/walled-robot"}`, isClosed, true},
	"AccountService.ListTokens":      {`{}`, isOwn, true},
	"AccountService.RevokeToken":     {`{"id": "$TOKEN"}`, forAccounts(absent, absent, absent), false},
	"AccountService.ListOIDCUsers":   {`{}`, audits, false},
	"AccountService.DisableOIDCUser": {`{"name": "oidc:someone"}`, isClosed, false},
	"AccountService.EnableOIDCUser":  {`{"name": "oidc:someone"}`, isClosed, false},
	"AccountService.DeleteOIDCUser":  {`{"name": "oidc:someone"}`, isClosed, false},

	"ScheduleService.ListSchedules":   {`{}`, isOwn, true},
	"ScheduleService.GetSchedule":     {`{"name": "walled-yearly"}`, reads, true},
	"ScheduleService.PreviewSchedule": {`{"cron": "@daily"}`, isOwn, false},
	"ScheduleService.DisableSchedule": {`{"name": "walled-yearly"}`, acts, true},
	"ScheduleService.EnableSchedule":  {`{"name": "walled-yearly"}`, acts, true},
	"WebhookService.ListWebhooks":     {`{}`, isOwn, true},
	"WebhookService.DeliverWebhook": {
		`{"organization": "walled", "kind": "job_template", "template": "walled-job", "headers": {"x-gitlab-token": "guess"}}`, forAll(refused), false,
	},
	"NotificationService.TestNotification":  {`{"name": "walled-hook"}`, acts, true},
	"NotificationService.ListNotifications": {`{}`, isOwn, true},

	"AgentService.Enrol": {
		`{"node": "newcomer", "token_hash": "` + strings.Repeat("A", 43) + `="}`, answers{refused, refused, refused, refused, answered, unknownCaller}, false,
	},
	"AgentService.Synchronize":  {`{"hello": {"node": "local", "data_id": "d", "capacity": 1}}`, forNodes(refused), false},
	"AgentService.Claim":        {`{"node": "local", "job_id": $BUSY, "attempt_id": "$ATTEMPT", "claim": {"nonce": "guess"}}`, forNodes(refused), false},
	"AgentService.AppendFrames": {`{"job_id": $BUSY, "attempt_id": "$ATTEMPT", "first": 1}`, forNodes(refused), false},
	"AgentService.DownloadBlob": {`{"job_id": $BUSY, "digest": "$DIGEST"}`, forNodes(codes.FailedPrecondition), false},
	"AgentService.OrderPod":     {`{"job_id": $BUSY, "attempt_id": "$ATTEMPT"}`, forNodes(codes.FailedPrecondition), false},
	"AgentService.ReportPod":    {`{"job_id": $BUSY, "attempt_id": "$ATTEMPT", "lost": "gone"}`, forNodes(refused), false},
	"AgentService.CheckAttempt": {`{"job_id": $BUSY, "attempt_id": "$ATTEMPT"}`, forNodes(answered), false},

	"HistoryService.Recall":     {`{"job_id": $JOB}`, isInside, false},
	"LeaderService.Explain":     {`{"job_ids": [$STUCK]}`, isInside, false},
	"LeaderService.CountWaits":  {`{}`, isInside, false},
	"LeaderService.Measure":     {`{}`, isInside, false},
	"PlacementService.Reserve":  {`{}`, isInside, false},
	"PlacementService.Diagnose": {`{}`, isInside, false},
}

func everyRPC() (methods []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		for i := 0; strings.HasPrefix(string(file.Package()), "outlast.") && i < file.Services().Len(); i++ {
			for service, m := file.Services().Get(i), 0; m < service.Methods().Len(); m++ {
				methods = append(methods, service.Methods().Get(m))
			}
		}
		return true
	})
	return methods
}

// call sends one request, and returns the code and all that was said.
func (o *installation) call(token string, method protoreflect.MethodDescriptor, text string) (codes.Code, string) {
	o.t.Helper()
	request := dynamicpb.NewMessage(method.Input())
	require.NoError(o.t, protojson.Unmarshal([]byte(text), request), method.FullName())
	ctx, cancel := context.WithCancel(o.contextOf(token))
	defer cancel()
	stream, err := o.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()))
	require.NoError(o.t, err)
	// If sending fails, the answer says why.
	_, _ = stream.SendMsg(request), stream.CloseSend()
	said := ""
	for {
		response := dynamicpb.NewMessage(method.Output())
		if err := stream.RecvMsg(response); errors.Is(err, io.EOF) {
			return codes.OK, said
		} else if err != nil {
			return status.Code(err), said + status.Convert(err).Message()
		}
		said += protojson.Format(response)
	}
}

// contextOf carries a token, or none.
func (o *installation) contextOf(token string) context.Context {
	if token == "" {
		return metadata.NewOutgoingContext(o.ctx, nil)
	}
	return metadata.NewOutgoingContext(o.ctx, metadata.Pairs("authorization", "Bearer "+token))
}

func (o *installation) newToken(account string) *outlastv1.CreateTokenResponse {
	o.t.Helper()
	made, err := outlastv1.NewAccountServiceClient(o.conn).CreateToken(o.ctx, &outlastv1.CreateTokenRequest{Account: account})
	require.NoError(o.t, err)
	return made
}

// buildWalled returns what fills a request in so that it aims at things that exist, and at things that do not.
func buildWalled(o *installation) (existing, missing *strings.Replacer) {
	t := o.t
	o.write("site/walled.yml", "[]")
	o.apply(strings.NewReplacer("$URL", o.url, "$HOST", strings.TrimPrefix(o.url, "http://")).Replace(walledManifest))
	done, busy, stuck, flow := o.launch("walled-job"), o.launch("walled-busy"), o.launch("walled-stuck"), o.launch("walled-flow")
	o.succeeds(done)
	o.becomes(busy, outlastv1.JobStatus_running)
	gate := o.awaitJob(flow, func(j *outlastv1.Job) bool { return len(j.Nodes) > 0 && j.Nodes[0].JobId != 0 }).Nodes[0].JobId
	await(t, "a notification", func() bool { return strings.Contains(o.rest("GET", "/v1/notifications", "").body, "walled") })
	uploaded, err := outlastv1.NewCatalogServiceClient(o.conn).GetDefinition(o.ctx, &outlastv1.GetDefinitionRequest{Kind: outlastv1.DefinitionKind_project, Name: "walled-upload"})
	require.NoError(t, err)
	replicas, err := outlastv1.NewReplicaServiceClient(o.conn).ListReplicas(o.ctx, &outlastv1.ListReplicasRequest{})
	require.NoError(t, err)
	same := []string{"$ATTEMPT", o.attemptOf(busy), "$BUSY", fmt.Sprint(busy), "$REPLICA", replicas.Replicas[0].Name}
	existing = strings.NewReplacer(append(same, "$JOB", fmt.Sprint(done), "$STUCK", fmt.Sprint(stuck), "$FLOW", fmt.Sprint(flow), "$GATE", fmt.Sprint(gate),
		"$DIGEST", uploaded.Definition.GetProject().Archive, "$TOKEN", o.newToken("walled/walled-robot").Token.Id)...)
	missing = strings.NewReplacer(append(same, "$JOB", "9001", "$STUCK", "9001", "$FLOW", "9001", "$GATE", "9001",
		"$DIGEST", "sha256:0", "$TOKEN", "none", "walled", "absent")...)
	return existing, missing
}

func TestEveryRPCHasAnAccessRule(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	existing, missing := buildWalled(o)
	joining, node := o.joinToken("rack"), fmt.Sprintf("outlast_node_%x_0123456789", "bystander")
	hash := sha256.Sum256([]byte(node))
	_, err := clusterv1.NewAgentServiceClient(o.conn).Enrol(o.contextOf(joining), &clusterv1.EnrolRequest{Node: "bystander", TokenHash: hash[:]})
	require.NoError(t, err)
	var reader, auditor, outsider string
	logIn := func() {
		reader, auditor, outsider = o.newToken("walled/walled-reader").Secret, o.newToken("auditor").Secret, o.newToken("other/outsider").Secret
	}
	logIn()
	state := func() string {
		return o.rest("GET", "/v1/definitions", "").body + o.rest("GET", "/v1/queue", "").body + fmt.Sprint(o.jobStatuses())
	}
	before := state()

	methods := everyRPC()
	require.Len(t, walk, len(methods), "each RPC needs a case in the walk, and each case an RPC")
	for _, method := range methods {
		name := fmt.Sprintf("%s.%s", method.Parent().Name(), method.Name())
		s, known := walk[name]
		require.True(t, known, "%s has no case in the walk; add one, and its rule to the gateway's routes", name)
		for _, c := range []struct {
			who, token string
			want       codes.Code
		}{
			{"the reader", reader, s.reader}, {"the auditor", auditor, s.auditor}, {"the outsider", outsider, s.outsider},
			{"a node", node, s.node}, {"a join token", joining, s.joining}, {"nobody", "", s.nobody},
		} {
			send := func(fill *strings.Replacer) (codes.Code, string) {
				return o.call(c.token, method, fill.Replace(s.request))
			}
			code, said := send(existing)
			assert.Equal(t, c.want, code, "%s as %s: %s", name, c.who, said)
			switch {
			case c.who == "the auditor" && s.shows:
				assert.Contains(t, said, "walled", "%s as %s", name, c.who)
			case c.who == "the auditor" || c.who == "the reader":
			case code == codes.OK:
				assert.NotContains(t, said, "walled", "%s as %s", name, c.who)
				assert.NotContains(t, said, `"found"`, "%s as %s", name, c.who)
			default:
				// An error may repeat the request, and must say no more than it would if none of that existed.
				codeIfMissing, saidIfMissing := send(missing)
				assert.Equal(t, codeIfMissing, code, "%s as %s", name, c.who)
				assert.Equal(t, withoutIDs(strings.ReplaceAll(saidIfMissing, "absent", "walled")), withoutIDs(said), "%s as %s", name, c.who)
				assert.NotContains(t, saidIfMissing, "walled", "%s as %s", name, c.who)
			}
		}
		if name == "AccountService.Logout" {
			logIn()
		}
	}
	assert.Equal(t, before, state(), "a refused call has changed something")

	for route, want := range map[string][5]int{
		"GET /metrics":               {403, 200, 403, 403, 401},
		"GET /debug/pprof/":          {403, 200, 403, 403, 401},
		"GET /v1/nodes":              {403, 200, 403, 403, 401},
		"GET /v1/jobs/$JOB":          {200, 200, 404, 403, 401},
		"GET /v1/jobs/$JOB/stdout":   {200, 200, 404, 403, 401},
		"POST /v1/jobs/$FLOW:cancel": {403, 403, 404, 403, 401},
		"POST /v1/queue:pause":       {403, 403, 403, 403, 401},
	} {
		verb, path, _ := strings.Cut(existing.Replace(route), " ")
		for i, token := range []string{reader, auditor, outsider, node, ""} {
			assert.Equal(t, http.StatusText(want[i]), http.StatusText(o.restAs(token, verb, path, "").status), "%s as caller %d", route, i)
		}
	}
}

func withoutIDs(text string) string {
	return strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' {
			return -1
		}
		return r
	}, text)
}

func (o *installation) jobStatuses() map[int64]outlastv1.JobStatus {
	listed, err := o.jobs.ListJobs(o.ctx, &outlastv1.ListJobsRequest{})
	require.NoError(o.t, err)
	statuses := map[int64]outlastv1.JobStatus{}
	for _, j := range listed.Jobs {
		statuses[j.Id] = j.Status
	}
	return statuses
}

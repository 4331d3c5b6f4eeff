package gateway

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/pkg/cluster"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/rpc"
)

// services are those that the gateway offers.
var services = []*grpc.ServiceDesc{
	&outlastv1.JobService_ServiceDesc,
	&outlastv1.QueueService_ServiceDesc,
	&outlastv1.CatalogService_ServiceDesc,
	&outlastv1.NodeService_ServiceDesc,
	&outlastv1.JournalService_ServiceDesc,
	&clusterv1.AgentService_ServiceDesc,
}

// owners says which service answers each of their methods.
var owners = map[string]cluster.Service{
	outlastv1.JobService_LaunchJob_FullMethodName:  cluster.TaskManager,
	outlastv1.JobService_CancelJob_FullMethodName:  cluster.TaskManager,
	outlastv1.JobService_GetJob_FullMethodName:     cluster.History,
	outlastv1.JobService_ListJobs_FullMethodName:   cluster.History,
	outlastv1.JobService_WatchJob_FullMethodName:   cluster.History,
	outlastv1.JobService_ReadOutput_FullMethodName: cluster.EventIngest,
	outlastv1.JobService_ListEvents_FullMethodName: cluster.EventIngest,

	outlastv1.JobService_LaunchAdHocCommand_FullMethodName: cluster.TaskManager,
	outlastv1.JobService_RelaunchJob_FullMethodName:        cluster.TaskManager,
	outlastv1.JobService_UpdateProject_FullMethodName:      cluster.TaskManager,
	outlastv1.JobService_UpdateInventory_FullMethodName:    cluster.TaskManager,
	outlastv1.JobService_ApproveJob_FullMethodName:         cluster.WorkflowManager,
	outlastv1.JobService_DenyJob_FullMethodName:            cluster.WorkflowManager,
	outlastv1.JobService_ListHostResults_FullMethodName:    cluster.History,

	outlastv1.QueueService_ExplainJob_FullMethodName:  cluster.History,
	outlastv1.QueueService_GetQueue_FullMethodName:    cluster.TaskManager,
	outlastv1.QueueService_PauseQueue_FullMethodName:  cluster.TaskManager,
	outlastv1.QueueService_ResumeQueue_FullMethodName: cluster.TaskManager,

	outlastv1.CatalogService_Apply_FullMethodName:            cluster.Catalog,
	outlastv1.CatalogService_GetDefinition_FullMethodName:    cluster.Catalog,
	outlastv1.CatalogService_ListDefinitions_FullMethodName:  cluster.Catalog,
	outlastv1.CatalogService_DeleteDefinition_FullMethodName: cluster.Catalog,
	outlastv1.CatalogService_UploadBlob_FullMethodName:       cluster.Catalog,
	outlastv1.CatalogService_FindBlob_FullMethodName:         cluster.Catalog,

	outlastv1.NodeService_ListNodes_FullMethodName:       cluster.Placement,
	outlastv1.NodeService_GetNode_FullMethodName:         cluster.Placement,
	outlastv1.NodeService_DrainNode_FullMethodName:       cluster.Placement,
	outlastv1.NodeService_ResumeNode_FullMethodName:      cluster.Placement,
	outlastv1.NodeService_ReconfigureNode_FullMethodName: cluster.Placement,
	outlastv1.NodeService_ForgetNode_FullMethodName:      cluster.Placement,
	outlastv1.JournalService_DumpJournal_FullMethodName:  cluster.History,

	clusterv1.AgentService_Synchronize_FullMethodName:  cluster.Placement,
	clusterv1.AgentService_Claim_FullMethodName:        cluster.TaskManager,
	clusterv1.AgentService_AppendFrames_FullMethodName: cluster.EventIngest,
	clusterv1.AgentService_DownloadBlob_FullMethodName: cluster.Catalog,
	clusterv1.AgentService_OrderPod_FullMethodName:     cluster.TaskManager,
	clusterv1.AgentService_ReportPod_FullMethodName:    cluster.TaskManager,
	clusterv1.AgentService_CheckAttempt_FullMethodName: cluster.TaskManager,
}

// forPods are the methods that a pod may call. Their owners keep it to its own attempt.
var forPods = []string{
	clusterv1.AgentService_Synchronize_FullMethodName,
	clusterv1.AgentService_Claim_FullMethodName,
	clusterv1.AgentService_AppendFrames_FullMethodName,
	clusterv1.AgentService_DownloadBlob_FullMethodName,
	outlastv1.CatalogService_UploadBlob_FullMethodName,
}

// router holds the connection for each method.
type router map[string]grpc.ClientConnInterface

func newRouter(network *rpc.Network) router {
	r := router{}
	for method, owner := range owners {
		r[method] = network.Conn(owner)
	}
	return r
}

// passage is a way to the services, for whomever identify names.
type passage struct {
	router   router
	metrics  *metrics
	identify func(context.Context) (identity, error)
}

func (p passage) enter(ctx context.Context, method string) (context.Context, grpc.ClientConnInterface, error) {
	conn := p.router[method]
	if conn == nil {
		return nil, nil, status.Errorf(codes.Unimplemented, "this gateway does not know %s", method)
	}
	who, err := p.identify(ctx)
	// This replaces the caller's own metadata, so its token goes no further.
	ctx = rpc.WithCaller(ctx, who.name)
	switch {
	case who.pod == nil:
		return ctx, conn, err
	case !slices.Contains(forPods, method):
		return nil, nil, rpc.ErrBeyondPod
	}
	return rpc.WithPod(ctx, *who.pod), conn, nil
}

func (p passage) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	done := p.metrics.begin(method)
	ctx, conn, err := p.enter(ctx, method)
	if err == nil {
		err = conn.Invoke(ctx, method, request, response, options...)
	}
	done(err)
	return err
}

func (p passage) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	ctx, conn, err := p.enter(ctx, method)
	if err != nil {
		return nil, err
	}
	return conn.NewStream(ctx, desc, method, options...)
}

// Inside is the gateway for an agent in its own process, which needs no token.
type Inside struct{ grpc.ClientConnInterface }

func newInside(r router, m *metrics) Inside {
	return Inside{passage{r, m, func(context.Context) (identity, error) { return identity{name: "agent"}, nil }}}
}

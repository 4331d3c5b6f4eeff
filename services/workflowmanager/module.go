package workflowmanager

import (
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Module is the workflow-manager service.
var Module = service.Module(cluster.WorkflowManager, launch.Reads(record.Runs, record.Steps, record.Guards),
	fx.Provide(fx.Private, newManager, newPlanner, newApprovalServer),
	fx.Invoke(func(network *rpc.Network, loops *service.Loops, m *manager, approvals *approvalServer) {
		outlastv1.RegisterJobServiceServer(network.Server(cluster.WorkflowManager), approvals)
		loops.AddShared(cluster.WorkflowManager, m.run)
	}),
)

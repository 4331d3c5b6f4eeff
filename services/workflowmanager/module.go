package workflowmanager

import (
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/pkg/cluster"
	"github.com/outlast-run/outlast/pkg/launch"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/service"
)

// Module is the workflow-manager service.
var Module = service.Module(cluster.WorkflowManager, launch.Reads(record.Runs, record.Steps),
	fx.Provide(fx.Private, newManager),
	fx.Invoke(func(loops *service.Loops, m *manager) { loops.Add(m.run) }),
)

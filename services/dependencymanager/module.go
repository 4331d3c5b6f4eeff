package dependencymanager

import (
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/service"
)

// Module is the dependency-manager service.
var Module = service.Module(cluster.DependencyManager, launch.Reads(),
	fx.Provide(fx.Private, newManager),
	fx.Invoke(func(loops *service.Loops, m *manager) { loops.AddShared(cluster.DependencyManager, m.run) }),
)

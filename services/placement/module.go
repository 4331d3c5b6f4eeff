package placement

import (
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/pkg/cluster"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/rpc"
	"github.com/outlast-run/outlast/pkg/service"
	"github.com/outlast-run/outlast/services/internal/ledger"
)

// Module is the placement service.
var Module = service.Module(cluster.Placement, []journal.Kind{record.Jobs, record.Nodes, record.Definitions, record.Leaders},
	fx.Provide(fx.Private, newView, newAgentServer, fx.Annotate(ledger.NewMemory, fx.As(new(ledger.Ledger)))),
	fx.Invoke(func(network *rpc.Network, loops *service.Loops, view *view, agents *agentServer) {
		server := network.Server(cluster.Placement)
		clusterv1.RegisterPlacementServiceServer(server, &reserveServer{view: view})
		clusterv1.RegisterAgentServiceServer(server, agents)
		outlastv1.RegisterNodeServiceServer(server, &nodeServer{view: view})
		loops.Add(view.follow)
	}),
)

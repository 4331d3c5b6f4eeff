package placement

import (
	"fmt"

	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/ledger"
)

// Config is what the module needs.
type Config struct {
	// Redis is the URL of the ledger that replicas share. With none, each has its own, and the leader turns down
	// the room that two of them offer.
	Redis string
}

// Module is the placement service.
var Module = service.Module(cluster.Placement, []journal.Kind{record.Jobs, record.Nodes, record.Definitions, record.Leaders, record.Identities, record.JoinTokens},
	fx.Provide(fx.Private, newView, newAgentServer, openLedger),
	fx.Invoke(func(network *rpc.Network, loops *service.Loops, view *view, agents *agentServer, l ledger.Ledger, replica service.Replica) {
		server := network.Server(cluster.Placement)
		clusterv1.RegisterPlacementServiceServer(server, &reserveServer{view: view, ledger: l, version: replica.Version})
		clusterv1.RegisterAgentServiceServer(server, agents)
		outlastv1.RegisterNodeServiceServer(server, &nodeServer{view: view})
		outlastv1.RegisterJoinTokenServiceServer(server, &joinTokenServer{journal: view.journal})
		loops.Add(view.follow)
		loops.Add(view.keepDeadlines)
	}, (*view).hearContent, reportRedis),
)

func openLedger(config Config, replica service.Replica, j *journal.Journal, lifecycle fx.Lifecycle) (ledger.Ledger, error) {
	if config.Redis == "" {
		return ledger.NewMemory(), nil
	}
	shared, err := ledger.NewRedis(config.Redis, j.ID(), replica.Identity.ForStores())
	if err != nil {
		return nil, fmt.Errorf("--redis cannot be used: %w; give one such as redis://HOST:6379", err)
	}
	lifecycle.Append(fx.StopHook(shared.Close))
	return shared, nil
}

package gateway

import (
	"net"

	"go.uber.org/fx"

	"github.com/outlast-run/outlast/pkg/cluster"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/service"
)

// Config is what the module needs.
type Config struct {
	Listener net.Listener
	// AdminTokenFile, if set, holds a token that is to be the admin's. If it is missing, it is made.
	AdminTokenFile string
}

// Module is the gateway. It provides Inside.
var Module = service.Module(cluster.Gateway, []journal.Kind{record.Tokens, record.Passes},
	fx.Provide(fx.Private, newLeaderClient, newMetrics, newRouter, newDoor, newServer),
	fx.Provide(newInside),
	fx.Invoke(registerAdminToken, func(loops *service.Loops, s *server) { loops.Add(s.serve) }),
)

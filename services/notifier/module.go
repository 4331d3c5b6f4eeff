package notifier

import (
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Module is the notifier service.
var Module = service.Module(cluster.Notifier, []journal.Kind{record.Jobs, record.Specs, record.Definitions, record.Names, record.Notices, record.Outboxes},
	fx.Provide(fx.Private, newCourier, newDispatcher, newServer),
	fx.Invoke(func(network *rpc.Network, loops *service.Loops, registry *metrics.Registry, d *dispatcher, s *server) {
		outlastv1.RegisterNotificationServiceServer(network.Server(cluster.Notifier), s)
		registry.OnScrape(d.measure)
		loops.AddShared(cluster.Notifier, d.run)
	}),
)

package triggers

import (
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Module is the triggers service.
var Module = service.Module(cluster.Triggers, launch.Reads(record.Names, record.Timetables, record.Requests),
	fx.Provide(fx.Private, newScheduler, newScheduleServer, newWebhookServer),
	fx.Invoke(func(network *rpc.Network, loops *service.Loops, s *scheduler, schedules *scheduleServer, webhooks *webhookServer) {
		outlastv1.RegisterScheduleServiceServer(network.Server(cluster.Triggers), schedules)
		outlastv1.RegisterWebhookServiceServer(network.Server(cluster.Triggers), webhooks)
		loops.AddShared(cluster.Triggers, s.run)
	}, showOccurrences),
)

package eventingest

import (
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// Module is the event-ingest service.
var Module = service.Module(cluster.EventIngest, []journal.Kind{record.Jobs, record.Outputs, record.Facts, record.Definitions, record.Retention},
	fx.Provide(fx.Private, chunks.OpenAtStart, newAppendServer, newReadServer, newProcessor),
	fx.Invoke(func(network *rpc.Network, loops *service.Loops, appends *appendServer, reads *readServer, processor *processor) {
		server := network.Server(cluster.EventIngest)
		clusterv1.RegisterAgentServiceServer(server, appends)
		outlastv1.RegisterJobServiceServer(server, reads)
		loops.AddShared(cluster.EventIngest, processor.run)
	}),
)

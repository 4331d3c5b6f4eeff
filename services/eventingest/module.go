package eventingest

import (
	"context"

	"go.uber.org/fx"

	"github.com/outlast-run/outlast/pkg/bus"
	"github.com/outlast-run/outlast/pkg/cluster"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/rpc"
	"github.com/outlast-run/outlast/pkg/service"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// Module is the event-ingest service.
var Module = service.Module(cluster.EventIngest, []journal.Kind{record.Jobs, record.Outputs, record.Facts, record.Definitions},
	fx.Provide(fx.Private, openStream, newAppendServer, newReadServer, newProcessor),
	fx.Invoke(func(network *rpc.Network, loops *service.Loops, appends *appendServer, reads *readServer, processor *processor) {
		server := network.Server(cluster.EventIngest)
		clusterv1.RegisterAgentServiceServer(server, appends)
		outlastv1.RegisterJobServiceServer(server, reads)
		loops.Add(processor.run)
	}),
)

func openStream(b *bus.Bus) (*chunks.Stream, error) {
	ctx, cancel := context.WithTimeout(context.Background(), service.OpenTimeout)
	defer cancel()
	return chunks.Open(ctx, b)
}

package history

import (
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/history/internal/store"
)

// Config is what the module needs.
type Config struct {
	// DataDir holds the SQLite file. No other replica may use it.
	DataDir string
}

// Module is the history service.
var Module = service.Module(cluster.History, []journal.Kind{record.Jobs, record.Specs, record.Steps, record.Pins, record.Outputs, record.Nodes, record.Retention},
	fx.Provide(fx.Private, openStore, newProjection, newJobServer),
	fx.Invoke(func(network *rpc.Network, loops *service.Loops, j *journal.Journal, projection *projection, jobs *jobServer) {
		server := network.Server(cluster.History)
		outlastv1.RegisterJobServiceServer(server, jobs)
		outlastv1.RegisterQueueServiceServer(server, &queueServer{jobs: jobs})
		outlastv1.RegisterJournalServiceServer(server, &dumpServer{journal: j})
		outlastv1.RegisterAuditServiceServer(server, &auditServer{projection: projection})
		clusterv1.RegisterHistoryServiceServer(server, &recallServer{projection: projection})
		loops.Add(projection.run)
	}, reportProgress),
)

func openStore(lifecycle fx.Lifecycle, config Config, j *journal.Journal) (*store.Store, error) {
	opened, err := store.Open(config.DataDir, j.ID())
	if err == nil {
		lifecycle.Append(fx.StopHook(opened.Close))
	}
	return opened, err
}

package reaper

import (
	"time"

	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/chunks"
	"github.com/outlast-run/outlast/services/reaper/internal/retention"
)

// Module is the reaper service. It reads every table, as a snapshot holds them all.
var Module = service.Module(cluster.Reaper, nil,
	fx.Provide(fx.Private, newReconciler, newRetirer, newSnapshotter, chunks.OpenAtStart, retention.NewKeeper, newBackupServer),
	fx.Supply(firstSweep(time.Minute)),
	fx.Invoke(func(network *rpc.Network, loops *service.Loops, reconciler *reconciler, retirer *retirer, snapshotter *snapshotter, keeper *retention.Keeper, backups *backupServer) {
		outlastv1.RegisterBackupServiceServer(network.Server(cluster.Reaper), backups)
		loops.Add(reconciler.run)
		loops.AddShared(cluster.Reaper, retirer.run)
		loops.AddOwned(cluster.Reaper, "requests", retirer.sweepRequests)
		loops.AddOwned(cluster.Reaper, "snapshots", snapshotter.run)
		loops.AddOwned(cluster.Reaper, "retention", keeper.Run)
	}),
)

package reaper

import (
	"context"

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
	fx.Invoke(func(loops *service.Loops, reconciler *reconciler, retirer *retirer, snapshotter *snapshotter) {
		loops.Add(reconciler.run)
		loops.Add(retirer.run)
		loops.Add(retirer.sweepRequests)
		loops.Add(snapshotter.run)
	}),
	fx.Invoke(func(network *rpc.Network, loops *service.Loops, members *cluster.Membership, keeper *retention.Keeper, backups *backupServer) {
		outlastv1.RegisterBackupServiceServer(network.Server(cluster.Reaper), backups)
		loops.Add(func(ctx context.Context) error {
			members.WithShare(ctx, cluster.Reaper, func(ctx context.Context, share cluster.Share) {
				if share.Owns("retention") {
					keeper.Run(ctx)
				}
			})
			return nil
		})
	}),
)

package reaper

import (
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/pkg/cluster"
	"github.com/outlast-run/outlast/pkg/service"
)

// Module is the reaper service. It reads every table, as a snapshot holds them all.
var Module = service.Module(cluster.Reaper, nil,
	fx.Provide(fx.Private, newReconciler, newRetirer, newSnapshotter),
	fx.Invoke(func(loops *service.Loops, reconciler *reconciler, retirer *retirer, snapshotter *snapshotter) {
		loops.Add(reconciler.run)
		loops.Add(retirer.run)
		loops.Add(snapshotter.run)
	}),
)

package placement

import (
	"context"
	"time"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/internal/service"
	"github.com/outlast-run/outlast/services/internal/ledger"
)

// reportRedis leaves readiness alone: without Redis, placement must still serve the agents.
func reportRedis(config Config, l ledger.Ledger, checkups *service.Checkups, registry *metrics.Registry) {
	if config.Redis == "" {
		return
	}
	try := func(ctx context.Context) error {
		_, err := l.Exchange(ctx, ledger.Change{Probe: true}, time.Now())
		return err
	}
	checkups.Add(func(ctx context.Context, checkup *clusterv1.Checkup) {
		checkup.HasRedis = true
		if err := try(ctx); err != nil {
			checkup.RedisError = err.Error()
		}
	})
	registry.OnScrape(func(ctx context.Context, s metrics.Scrape) {
		s.Flag(metrics.RedisUp, try(ctx) == nil)
	})
}

package history

import (
	"context"
	"fmt"
	"time"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/internal/service"
)

// caughtUpWithin is how long a question may have to wait for a replica that counts as rebuilt.
const caughtUpWithin = time.Second

// reportProgress keeps calls from this replica until it has caught up, and shows how far behind it is.
func reportProgress(p *projection, members *cluster.Membership, loops *service.Loops, readiness *service.Readiness, registry *metrics.Registry) {
	caughtUp := members.CatchUp()
	loops.Add(func(ctx context.Context) error {
		if p.awaitPresent(ctx); ctx.Err() == nil {
			caughtUp()
		}
		return nil
	})
	readiness.Add(func(context.Context) error {
		if members.Own().CatchingUp {
			return fmt.Errorf("rebuilding history: %d messages of the journal to go", p.lag())
		}
		return nil
	})
	registry.OnScrape(func(_ context.Context, s metrics.Scrape) {
		s.Gauge(metrics.HistoryLag, float64(p.lag()))
	})
}

// awaitPresent goes round again after a long wait, in which the journal has grown.
func (p *projection) awaitPresent(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		_, _ = p.current(ctx) // The projection itself warns of a file that it cannot write.
		if time.Since(began) < caughtUpWithin {
			return
		}
	}
}

func (p *projection) lag() uint64 {
	end := p.journal.Position()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.gathered.Reached.Behind(end)
}

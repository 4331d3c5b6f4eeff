package taskmanager

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

const maxPending = 1_000_000

// backlog counts pending jobs, to refuse launches before memory runs out. The limit can be passed by the
// launches of a second.
type backlog struct {
	journal *journal.Journal
	count   atomic.Int64
}

func newBacklog(j *journal.Journal) *backlog { return &backlog{journal: j} }

func (b *backlog) follow(ctx context.Context) error {
	pending := map[int64]struct{}{}
	b.journal.Watch(record.Jobs).Each(ctx, func(changes journal.Changes) {
		for change := range record.Jobs.In(changes) {
			if change.Value.GetStatus() == job.Pending {
				pending[change.Key] = struct{}{}
			} else {
				delete(pending, change.Key)
			}
		}
		b.count.Store(int64(len(pending)))
		// Most jobs have started by then, and are never counted.
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	})
	return nil
}

func (b *backlog) checkRoom() error {
	if b.count.Load() >= maxPending {
		return status.Errorf(codes.ResourceExhausted, "the queue is at its limit of %d pending jobs; wait, cancel some, or add nodes", maxPending)
	}
	return nil
}

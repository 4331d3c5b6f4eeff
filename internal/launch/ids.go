package launch

import (
	"context"
	"sync"
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

const (
	jobCounter = "job"
	maxBlock   = 1024
	// minBlock bounds the ids that a quiet process skips when it stops.
	minBlock = 8
)

// ids hands out job ids from blocks, so that launches do not conflict over one counter.
type ids struct {
	journal *journal.Journal

	mu        sync.Mutex
	last, end int64
	block     int64
	taken     time.Time
}

func (i *ids) next(ctx context.Context) (int64, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.last == i.end {
		if err := i.takeBlock(ctx); err != nil {
			return 0, err
		}
	}
	i.last++
	return i.last, nil
}

func (i *ids) takeBlock(ctx context.Context) error {
	i.block = min(2*i.block, maxBlock)
	if time.Since(i.taken) > time.Second {
		i.block = minBlock
	}
	var counter *storev1.Counter
	err := i.journal.Update(ctx, func(tx *journal.Tx) error {
		if counter = record.Counters.Edit(tx, jobCounter); counter == nil {
			counter = &storev1.Counter{}
		}
		counter.Taken += i.block
		record.Counters.Put(tx, jobCounter, counter)
		return nil
	})
	if err == nil {
		i.last, i.end, i.taken = counter.Taken-i.block, counter.Taken, time.Now()
	}
	return err
}

// Package reconcile runs a service's reaction to each record that needs one.
package reconcile

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// MaxItems bounds one call, and so the transaction that it writes.
	MaxItems = 256
	// maxConcurrent is high because a reaction mostly waits for a commit that it shares with the others.
	maxConcurrent = 256
	firstRetry    = 50 * time.Millisecond
	lastRetry     = 5 * time.Second
)

// Queue calls a function for each key that is added, with the items added under it, and never twice
// at once for one key. A key that is added during its call gets another. A call that fails is made
// again, without holding up other keys.
type Queue[K comparable, V any] struct {
	ctx     context.Context
	log     *slog.Logger
	react   func(context.Context, K, []V) error
	workers sync.WaitGroup

	mu      sync.Mutex
	running int
	waiting []K
	keys    map[K]*keyState[V]
}

type keyState[V any] struct {
	items []V
	// again is set by an Add since the key's call began.
	again bool
	delay time.Duration
}

// NewQueue returns a queue that works until ctx ends.
func NewQueue[K comparable, V any](ctx context.Context, log *slog.Logger, react func(context.Context, K, []V) error) *Queue[K, V] {
	return &Queue[K, V]{ctx: ctx, log: log, react: react, keys: map[K]*keyState[V]{}}
}

// Add asks for a call that starts after now.
func (q *Queue[K, V]) Add(key K, items ...V) {
	q.mu.Lock()
	defer q.mu.Unlock()
	state := q.keys[key]
	if state == nil {
		state = &keyState[V]{}
		q.keys[key] = state
		q.schedule(key)
	}
	state.items, state.again = append(state.items, items...), true
}

// Wait returns once ctx has ended and no call is running.
func (q *Queue[K, V]) Wait() {
	<-q.ctx.Done()
	// Whoever holds the lock may still start a worker; after it, none does.
	q.mu.Lock()
	q.waiting = nil
	q.mu.Unlock()
	q.workers.Wait()
}

func (q *Queue[K, V]) schedule(key K) {
	if q.ctx.Err() != nil {
		return
	}
	q.waiting = append(q.waiting, key)
	if q.running < maxConcurrent {
		q.running++
		q.workers.Go(q.work)
	}
}

func (q *Queue[K, V]) work() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		key := q.waiting[0]
		q.waiting = q.waiting[1:]
		state := q.keys[key]
		count := min(len(state.items), MaxItems)
		items := state.items[:count:count]
		state.again = false

		q.mu.Unlock()
		err := q.react(q.ctx, key, items)
		q.mu.Lock()

		switch {
		case q.ctx.Err() != nil:
			q.waiting = nil
		case err != nil:
			q.retry(key, state, err)
		case state.again || len(state.items) > count:
			state.items, state.delay = state.items[count:], 0
			q.waiting = append(q.waiting, key)
		default:
			delete(q.keys, key)
		}
	}
	q.running--
}

func (q *Queue[K, V]) retry(key K, state *keyState[V], err error) {
	state.delay = min(max(2*state.delay, firstRetry), lastRetry)
	q.log.Warn("will try again", "record", key, "in", state.delay, "error", err)
	time.AfterFunc(state.delay, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.schedule(key)
	})
}

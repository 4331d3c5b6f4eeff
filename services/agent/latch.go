//go:build linux

package agent

import "context"

// A latch is set once and for all.
type latch struct {
	context.Context
	set context.CancelFunc
}

func newLatch() latch {
	ctx, set := context.WithCancel(context.Background())
	return latch{ctx, set}
}

func (l latch) isSet() bool { return l.Err() != nil }

func (l latch) await(ctx context.Context) error {
	select {
	case <-l.Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// cuts returns a context that also ends when the latch is set.
func (l latch) cuts(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(l, cancel)
	return ctx, func() { stop(); cancel() }
}

// A nudge says that something has happened at least once since it was last received.
type nudge chan struct{}

func (n nudge) raise() {
	select {
	case n <- struct{}{}:
	default:
	}
}

// Package inbox runs real HTTP and SMTP servers on loopback, for tests of notifications.
package inbox

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience is how long a test waits. Only a failing one takes that long.
const patience = 2 * time.Minute

// Pile is what a server has got, oldest first.
type Pile[T any] struct {
	t     testing.TB
	mu    sync.Mutex
	items []T
}

func (p *Pile[T]) add(item T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.items = append(p.items, item)
}

// All returns what is there now.
func (p *Pile[T]) All() []T {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.items)
}

// Await returns all, once there are at least so many.
func (p *Pile[T]) Await(count int) []T {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return len(p.All()) >= count }, patience, 5*time.Millisecond, "waiting for %d messages", count)
	return p.All()
}

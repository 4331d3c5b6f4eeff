package ledger

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/outlast-run/outlast/internal/journal"
)

// Memory is the ledger of one process.
type Memory struct {
	mu       sync.Mutex
	position journal.Position
	open     map[string]Reservation
}

// NewMemory returns an empty ledger.
func NewMemory() *Memory { return &Memory{open: map[string]Reservation{}} }

// Exchange implements Ledger, as exchange.lua does.
func (m *Memory) Exchange(_ context.Context, change Change, now time.Time) (Book, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.open, func(_ string, r Reservation) bool { return !now.Before(r.Lapses) })
	for _, attempt := range change.Settled {
		delete(m.open, attempt)
		m.position = max(m.position, change.Position)
	}
	reserved := len(change.Reserve) > 0 && change.Position >= m.position && m.fits(change)
	if reserved {
		for _, r := range change.Reserve {
			r.Lapses = now.Add(lifetime)
			m.open[r.Attempt] = r
		}
	}
	return Book{reserved, m.position, slices.Collect(maps.Values(m.open))}, nil
}

func (m *Memory) fits(change Change) bool {
	loads := map[string]int64{}
	for _, r := range m.open {
		for _, charge := range r.Charges {
			loads[charge.Counter] += charge.Amount
		}
	}
	for _, r := range change.Reserve {
		if _, repeat := m.open[r.Attempt]; repeat {
			continue
		}
		for _, charge := range r.Charges {
			loads[charge.Counter] += charge.Amount
			if charge.Limit > 0 && change.Placed[charge.Counter]+loads[charge.Counter] > charge.Limit {
				return false
			}
		}
	}
	return true
}

package ledger

import (
	"context"
	"slices"
	"sync"
	"time"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
)

// Memory is the ledger of one process.
type Memory struct {
	mu       sync.Mutex
	loads    map[string]int64
	attempts map[string]*holding
	// reserved lists reservations in the order in which they lapse. Some are no longer open.
	reserved []*holding
}

type holding struct {
	attempt string
	charges []*storev1.Charge
	lapses  time.Time
}

// NewMemory returns an empty ledger.
func NewMemory() *Memory {
	return &Memory{loads: map[string]int64{}, attempts: map[string]*holding{}}
}

// Reserve implements Ledger.
func (m *Memory) Reserve(_ context.Context, attempt string, charges []*storev1.Charge, now time.Time) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lapse(now)
	if m.attempts[attempt] != nil {
		return true, nil
	}
	if slices.ContainsFunc(charges, func(c *storev1.Charge) bool { return c.Limit > 0 && m.loads[c.Counter]+c.Amount > c.Limit }) {
		return false, nil
	}
	reservation := &holding{attempt, charges, now.Add(Lifetime)}
	m.hold(reservation)
	m.reserved = append(m.reserved, reservation)
	return true, nil
}

// Confirm implements Ledger.
func (m *Memory) Confirm(_ context.Context, attempt string, charges []*storev1.Charge) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.release(attempt)
	m.hold(&holding{attempt: attempt, charges: charges})
	return nil
}

// Release implements Ledger.
func (m *Memory) Release(_ context.Context, attempt string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.release(attempt)
	return nil
}

// ReleaseUnconfirmed implements Ledger.
func (m *Memory) ReleaseUnconfirmed(context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, reservation := range m.reserved {
		if m.attempts[reservation.attempt] == reservation {
			m.release(reservation.attempt)
		}
	}
	m.reserved = nil
	return nil
}

// Loads implements Ledger.
func (m *Memory) Loads(_ context.Context, counters []string, now time.Time) (loads []int64, nextLapse time.Time, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lapse(now)
	loads = make([]int64, len(counters))
	for i, counter := range counters {
		loads[i] = m.loads[counter]
	}
	if len(m.reserved) > 0 {
		nextLapse = m.reserved[0].lapses
	}
	return loads, nextLapse, nil
}

func (m *Memory) hold(h *holding) {
	m.attempts[h.attempt] = h
	for _, charge := range h.charges {
		m.loads[charge.Counter] += charge.Amount
	}
}

func (m *Memory) release(attempt string) {
	h := m.attempts[attempt]
	if h == nil {
		return
	}
	delete(m.attempts, attempt)
	for _, charge := range h.charges {
		if m.loads[charge.Counter] -= charge.Amount; m.loads[charge.Counter] == 0 {
			delete(m.loads, charge.Counter)
		}
	}
}

// lapse leaves an open reservation at the front of the list, or none.
func (m *Memory) lapse(now time.Time) {
	for ; len(m.reserved) > 0; m.reserved = m.reserved[1:] {
		if first := m.reserved[0]; m.attempts[first.attempt] == first {
			if now.Before(first.lapses) {
				return
			}
			m.release(first.attempt)
		}
	}
}

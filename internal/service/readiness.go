package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/journal"
)

const (
	// readinessPatience is within the time that a probe usually gives.
	readinessPatience = 2 * time.Second
	// journalPatience is how long a write or a read may take. It outlasts the election of a new NATS leader.
	journalPatience = 10 * time.Second
	// leastRoom is about one batch of the journal.
	leastRoom = 4 << 10
)

// Readiness says whether this process can do its work. It says nothing of the other services, and writes nothing.
type Readiness struct{ checks []func(context.Context) error }

func newReadiness(b *bus.Bus, j *journal.Journal, members *cluster.Membership) *Readiness {
	r := &Readiness{}
	r.Add(func(context.Context) error {
		switch {
		case members.Own().Stopping:
			return errors.New("stopping")
		case !b.Conn.IsConnected():
			return errors.New("waiting for NATS")
		}
		return nil
	})
	var reading pace
	r.Add(func(ctx context.Context) error {
		end, err := j.Probe(ctx)
		if err != nil {
			return errors.New("waiting for NATS: no server leads the journal, as happens without a quorum")
		}
		if err := b.CheckWritable(); err != nil {
			return err
		}
		if room, err := b.MeasureRoom(ctx); err == nil && room.Free < leastRoom {
			return bus.ErrNoRoom
		}
		if at := j.Position(); !reading.keptUp(at, end, time.Now()) {
			return fmt.Errorf("reading the journal: %d messages behind", at.Behind(end))
		}
		if j.Unconfirmed() > journalPatience {
			return fmt.Errorf("waiting for NATS: a write to the journal has been on its way for over %s", journalPatience)
		}
		return nil
	})
	return r
}

// Add registers a check, before the process starts. Its error is shown to anyone who asks.
func (r *Readiness) Add(check func(context.Context) error) { r.checks = append(r.checks, check) }

// Check returns the first reason not to be ready.
func (r *Readiness) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readinessPatience)
	defer cancel()
	for _, check := range r.checks {
		if err := check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// pace judges a reader by time, as a count of messages that is nothing under load is far behind when idle.
type pace struct {
	mu sync.Mutex
	// goals are where the journal ended at earlier probes, oldest first, as far as the reader has yet to get there.
	goals []goal
}

type goal struct {
	end  journal.Position
	seen time.Time
}

func (p *pace) keptUp(at, end journal.Position, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Goals further apart as they pile up keep the list short, however long the reader is stuck.
	if n := len(p.goals); n == 0 || now.Sub(p.goals[n-1].seen) >= time.Duration(n)*time.Second {
		p.goals = append(p.goals, goal{end, now})
	}
	for len(p.goals) > 0 && p.goals[0].end <= at {
		p.goals = p.goals[1:]
	}
	return len(p.goals) == 0 || now.Sub(p.goals[0].seen) <= journalPatience
}

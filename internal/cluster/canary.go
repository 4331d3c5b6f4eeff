package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/outlast-run/outlast/internal/journal"
)

const (
	// CanaryPatience is how long a canary may leave work undone.
	CanaryPatience = 10 * time.Second
	// It is then set aside, each time for twice as long.
	firstDoubt, longestDoubt = time.Minute, time.Hour
)

// doubt is what this replica holds against a canary.
type doubt struct {
	until  time.Time
	length time.Duration
}

// doubt announces that a canary makes no progress, until the doubt lapses.
func (m *Membership) doubt(replica, seen string) {
	m.change(func(self Member) bool {
		if self.Doubts[replica] != "" {
			return false
		}
		length := min(max(2*m.doubts[replica].length, firstDoubt), longestDoubt)
		m.doubts[replica] = doubt{time.Now().Add(length), length}
		if self.Doubts == nil {
			self.Doubts = map[string]string{}
		}
		self.Doubts[replica] = seen
		return true
	})
}

func (m *Membership) lapseDoubts(now time.Time) {
	m.change(func(self Member) bool {
		held := len(self.Doubts)
		maps.DeleteFunc(self.Doubts, func(replica, _ string) bool { return now.After(m.doubts[replica].until) })
		return len(self.Doubts) < held
	})
}

// MindProgress tells the others how far this replica has read, until ctx ends. If it is a canary, it gives its work
// up when it stops reading the journal, or a loop stops taking changes. Heartbeats would go on through both.
func (m *Membership) MindProgress(ctx context.Context, j *journal.Journal) {
	if m.bus.Exclusive {
		return
	}
	kept := time.Now()
	for ticks := time.Tick(heartbeatInterval); ; {
		position := j.Position()
		if before := m.position.Swap(uint64(position)); before != uint64(position) || m.Furthest() <= position {
			kept = time.Now()
		}
		if time.Since(kept) > CanaryPatience {
			m.doubtSelf("it stopped reading the journal")
		} else if j.Neglect() > CanaryPatience {
			m.doubtSelf("it stopped reacting to the journal")
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (m *Membership) doubtSelf(seen string) {
	for _, service := range m.Own().Services {
		if members, _ := m.Of(Service(service)); standingOf(Standings(members), m.name).Canary {
			m.doubt(m.name, seen)
		}
	}
}

// oversight is one replica's check on its service's canaries, for as long as their shares stand.
type oversight struct {
	ctx        context.Context
	membership *Membership
	others     []Standing

	mu     sync.Mutex
	checks map[string]*time.Timer
}

func (m *Membership) newOversight(ctx context.Context, standings []Standing) *oversight {
	if standingOf(standings, m.name).Canary || !slices.ContainsFunc(standings, func(s Standing) bool { return s.Canary && s.Share > 0 }) {
		return nil
	}
	return &oversight{ctx: ctx, membership: m, others: withoutCanaries(standings), checks: map[string]*time.Timer{}}
}

// Oversees reports whether the work with this key is a canary's, and would otherwise be this replica's.
func (s Share) Oversees(key string) bool {
	return s.oversight != nil && owner(s.standings, key).Canary && owner(s.oversight.others, key).Replica == s.self
}

// Doubt sets aside the canary that owns a key, which this replica must oversee.
func (s Share) Doubt(key, seen string) {
	s.oversight.membership.doubt(owner(s.standings, key).Replica, seen)
}

// Check asks, once a canary has had its time, whether it has left a task undone, and if so sets it aside. This
// replica must oversee the key. News of the same task starts that time again.
func (s Share) Check(key, task string, undone func() bool) {
	o := s.oversight
	o.mu.Lock()
	defer o.mu.Unlock()
	if check := o.checks[task]; check != nil {
		check.Reset(CanaryPatience)
		return
	}
	o.checks[task] = time.AfterFunc(CanaryPatience, func() {
		o.mu.Lock()
		delete(o.checks, task)
		o.mu.Unlock()
		if o.ctx.Err() == nil && undone() {
			s.Doubt(key, fmt.Sprintf("it left %s undone for %s", task, CanaryPatience))
		}
	})
}

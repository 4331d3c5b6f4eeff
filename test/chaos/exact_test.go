package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var limitedJobs = flag.Int("limited", 100, "the jobs in each half of TestExactLimits")

// ledgerFaults come five times a second.
var ledgerFaults = []fault{
	{"flush Redis", 20, 0, 0, flushRedis},
	{"kill a placement replica", 5, 0, 1, onPart(func(b *blow) *part { return oneOf(b, b.of("placement")) }, kill)},
	{"restart Redis from an old dump", 1, 0, 0.5, rewindRedis},
}

// TestExactLimits keeps a queue before nodes that may each run two tasks.
func TestExactLimits(t *testing.T) {
	for _, half := range []struct {
		name   string
		faults []fault
	}{{"undisturbed", nil}, {"while Redis is flushed and replicas are killed", ledgerFaults}} {
		t.Run(half.name, func(t *testing.T) {
			s := newSite(t)
			s.tasksPerNode = 2
			s.apply(fmt.Sprintf("{kind: Installation, strategies: [{name: limit-active-tasks, limit: %d}]}", s.tasksPerNode))
			var launched atomic.Bool
			var inflicting sync.WaitGroup
			if half.faults != nil {
				inflicting.Go(func() {
					t.Log(tally("faults", s.inflict(half.faults, rand.New(rand.NewPCG(1, 2)), 200*time.Millisecond, func(int) bool { return launched.Load() })))
				})
			}
			backlog := make(chan struct{}, 40)
			for i := 0; i < *limitedJobs && !s.hasProblems(); i++ {
				select {
				case backlog <- struct{}{}:
					s.begin(&launch{load: load{template: "brief"}}, func() { <-backlog })
				case <-time.After(patience):
					s.problem("stuck", "no launch has ended for %v", patience)
				}
			}
			launched.Store(true)
			inflicting.Wait()
			s.awaitHealth()
			s.settle()

			a := s.audit()
			assert.Len(t, a.traces, *limitedJobs)
			most := mostAtOnce(a.traces)
			assert.Equal(t, s.tasksPerNode, most, "the limit must have been reached, and never passed")
			t.Logf("%d jobs ran, and at most %d at once on one node", len(a.traces), most)
		})
	}
}

// mostAtOnce takes traces in the order of their starts.
func mostAtOnce(traces []trace) (most int) {
	for i, t := range traces {
		running := 0
		for _, earlier := range traces[:i+1] {
			if earlier.node == t.node && earlier.last >= t.first {
				running++
			}
		}
		most = max(most, running)
	}
	return most
}

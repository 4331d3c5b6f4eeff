package queue

import (
	"time"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/pkg/job"
)

// Crowd is some pending jobs that wait for the same reason.
type Crowd struct {
	Explanation
	// First is the one that the explanation is of. All have its kind, organization, groups and impact.
	First *storev1.Job
	Size  int
	// Since is when the one that has waited longest began to.
	Since time.Time
}

// Census accounts for every pending job. Unlike a decision, it takes time for each.
func (q *Queue) Census(now time.Time) (crowds []*Crowd) {
	type likeness struct {
		*cohort
		phase
	}
	found := map[likeness]*Crowd{}
	q.pending.Scan(func(e *entry) bool {
		crowd := found[likeness{e.cohort, e.phase}]
		if crowd == nil {
			crowd = &Crowd{Explanation: q.explainPending(e, now), First: e.Record, Since: now}
			found[likeness{e.cohort, e.phase}], crowds = crowd, append(crowds, crowd)
		}
		if crowd.Size++; job.QueuedSince(e.Record).Before(crowd.Since) {
			crowd.Since = job.QueuedSince(e.Record)
		}
		return true
	})
	return crowds
}

// Unnoted returns up to so many jobs that wait for a node, and whose records do not say so yet. Those that are
// alike share one explanation.
func (q *Queue) Unnoted(now time.Time, limit int) map[int64]Explanation {
	found := map[int64]Explanation{}
	for c := range q.unnoted {
		if c.stoppedAt != nil || !c.class.parked {
			continue
		}
		x := q.explainPending(c.head, now)
		for e := range c.unnoted {
			if x.Demand == nil || len(found) == limit {
				break
			}
			found[e.Record.Id] = x
		}
	}
	return found
}

// setUnnoted is for a job that joins or leaves its cohort's queue.
func (q *Queue) setUnnoted(e *entry, queued bool) {
	c := e.cohort
	if queued && !e.Record.WaitedForWorker && job.NeedsNode(e.Record) {
		c.unnoted[e], q.unnoted[c] = struct{}{}, struct{}{}
	} else if delete(c.unnoted, e); len(c.unnoted) == 0 {
		delete(q.unnoted, c)
	}
}

package queue

import (
	"slices"
	"time"

	"github.com/outlast-run/outlast/internal/job"
)

// Unnoted is some jobs that wait alike for a node, and whose records do not say so yet.
type Unnoted struct {
	Explanation
	IDs []int64
}

// Unnoted returns up to so many jobs. They are the newest of their cohorts, which take turns by their last waits.
func (q *Queue) Unnoted(now time.Time, limit int) (found []Unnoted) {
	var waiting []*cohort
	for c := range q.unnoted {
		if c.stoppedAt == nil && c.class.parked {
			waiting = append(waiting, c)
		}
	}
	slices.SortFunc(waiting, func(a, b *cohort) int { return a.lastWait.At.Compare(b.lastWait.At) })
	for _, c := range waiting {
		if len(found) == limit {
			break
		}
		alike := Unnoted{Explanation: q.explainPending(c.head, now)}
		if alike.Demand == nil {
			continue
		}
		c.unnoted.Reverse(func(e *entry) bool {
			alike.IDs = append(alike.IDs, e.Record.Id)
			return len(alike.IDs) < limit/len(waiting)
		})
		found = append(found, alike)
	}
	return found
}

// setUnnoted is for a job that joins or leaves its cohort's queue.
func (q *Queue) setUnnoted(e *entry, queued bool) {
	c := e.cohort
	if queued && !e.Record.WaitedForWorker && job.NeedsNode(e.Record) {
		if c.unnoted.Set(e); c.unnoted.Len() == 1 {
			q.unnoted[c] = struct{}{}
		}
	} else if c.unnoted.Delete(e); c.unnoted.Len() == 0 {
		delete(q.unnoted, c)
	}
}

// Wait is why a cohort found no node at one time.
type Wait struct {
	Diagnosis string
	At        time.Time
}

// RecordWait takes a job that may have ended, and keeps the wait for all those like it.
func (q *Queue) RecordWait(id int64, wait Wait) {
	if e := q.jobs[id]; e != nil {
		e.cohort.lastWait = wait
	}
}

// LastWait returns the last that was recorded for the jobs like this one. It is zero if there is none, or if
// this one was not yet among them.
func (q *Queue) LastWait(id int64) Wait {
	if e := q.jobs[id]; e.since.Before(e.cohort.lastWait.At) {
		return e.cohort.lastWait
	}
	return Wait{}
}

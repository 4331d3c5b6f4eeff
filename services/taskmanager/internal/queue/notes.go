package queue

import (
	"time"

	"github.com/outlast-run/outlast/pkg/job"
)

// Unnoted is some jobs that wait alike for a node, and whose records do not say so yet.
type Unnoted struct {
	Explanation
	IDs []int64
}

// Unnoted returns the newest few of each cohort, from up to so many cohorts.
func (q *Queue) Unnoted(now time.Time, cohorts, few int) (found []Unnoted) {
	for c := range q.unnoted {
		if len(found) == cohorts {
			break
		}
		if c.stoppedAt != nil || !c.class.parked {
			continue
		}
		if alike := (Unnoted{Explanation: q.explainPending(c.head, now)}); alike.Demand != nil {
			c.unnoted.Reverse(func(e *entry) bool {
				alike.IDs = append(alike.IDs, e.Record.Id)
				return len(alike.IDs) < few
			})
			found = append(found, alike)
		}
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
		e.cohort.lastWait = &wait
	}
}

// LastWait returns the last that was recorded for the jobs like this one, or nil.
func (q *Queue) LastWait(id int64) *Wait { return q.jobs[id].cohort.lastWait }

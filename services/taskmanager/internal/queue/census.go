package queue

import (
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
)

// Crowd is some pending jobs that wait for the same reason.
type Crowd struct {
	Explanation
	// First is the one that the explanation is of. All have its kind, organization, template, groups and impact.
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
		template string
		sliced   bool
	}
	found := map[likeness]*Crowd{}
	q.pending.Scan(func(e *entry) bool {
		alike := likeness{e.cohort, e.phase, e.Record.Template, e.Record.SliceCount > 0}
		crowd := found[alike]
		if crowd == nil {
			crowd = &Crowd{Explanation: q.explainPending(e, now), First: e.Record, Since: now}
			found[alike], crowds = crowd, append(crowds, crowd)
		}
		if crowd.Size++; job.QueuedSince(e.Record).Before(crowd.Since) {
			crowd.Since = job.QueuedSince(e.Record)
		}
		return true
	})
	return crowds
}

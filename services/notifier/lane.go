package notifier

import (
	"cmp"
	"time"

	"github.com/tidwall/btree"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/internal/notice"
)

// maxAtOnce bounds the tries on their way to one target, and so the repeats that a crash causes.
const maxAtOnce = 4

// lane orders the messages for one target. It has at most one of each job, so that a job's arrive in order.
type lane struct {
	waiting *btree.BTreeG[queued]
	byJob   map[int64]queued
	// underWay has the jobs whose message is being tried, or its result recorded.
	underWay map[int64]bool
}

type queued struct {
	notice.Message
	due time.Time
}

func newLane() *lane {
	sooner := func(a, b queued) bool { return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.Job.Id, b.Job.Id)) < 0 }
	return &lane{btree.NewBTreeG(sooner), map[int64]queued{}, map[int64]bool{}}
}

// offer ignores a message whose job already has one here. One with a next try goes behind those that come until then.
func (l *lane) offer(m notice.Message, nextTry, now time.Time) {
	if _, waits := l.byJob[m.Job.Id]; waits || l.underWay[m.Job.Id] {
		return
	}
	q := queued{m, m.At}
	if !nextTry.IsZero() {
		q.due = nextTry
	} else if m.At.After(now) { // A node's clock is ahead.
		q.due = now.Round(0)
	}
	l.byJob[m.Job.Id] = q
	l.waiting.Set(q)
}

func (l *lane) withdraw(job int64) {
	if q, waits := l.byJob[job]; waits {
		l.waiting.Delete(q)
		delete(l.byJob, job)
	}
}

// take returns the messages to try now, and when to ask again if nothing else happens. outage may be nil. While there is
// one, a single message finds out for all whether it is over.
func (l *lane) take(outage *storev1.Outage, now time.Time) (due []notice.Message, again time.Time) {
	atOnce := maxAtOnce
	if outage != nil {
		atOnce = 1
	}
	for q, ok := l.waiting.Min(); ok && len(l.underWay) < atOnce; q, ok = l.waiting.Min() {
		if until := outage.GetPausedUntil().AsTime(); now.Before(until) {
			return due, until
		} else if now.Before(q.due) {
			return due, q.due
		}
		l.withdraw(q.Job.Id)
		l.underWay[q.Job.Id], due = true, append(due, q.Message)
	}
	return due, time.Time{}
}

func (l *lane) empty() bool { return len(l.byJob)+len(l.underWay) == 0 }

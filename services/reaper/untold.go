package reaper

import (
	"fmt"
	"time"

	"github.com/tidwall/btree"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/services/internal/notice"
)

// maxUntold bounds every process's memory while a target is down, or no notifier runs.
const maxUntold = 20_000

// untold indexes the finished jobs that stay for their notifications. Each has a deadline among the retirements too.
type untold struct {
	limit    int
	byExpiry *btree.BTreeG[deadline]
	byJob    map[int64]deadline
	// crowdedOut are those that had waited longest when there were too many.
	crowdedOut map[int64]bool
}

func newUntold(limit int) untold {
	return untold{limit, btree.NewBTreeG(deadline.before), map[int64]deadline{}, map[int64]bool{}}
}

// owedBy takes nil. A finished job never comes to owe more, so the answer need not be part of a transaction.
func owedBy(from journal.Reader, j *storev1.Job) []notice.Message {
	if j.GetAudience() == nil {
		return nil
	}
	return notice.Owed(j, record.Notices.Get(from, j.Id))
}

// judge returns until when a job stays or, if it may go, the results for the messages that are lost with it.
func (u untold) judge(from journal.Reader, j *storev1.Job, now time.Time) (until time.Time, lost []notice.Result) {
	for _, m := range owedBy(from, j) {
		result := notice.Overdue(m, now)
		if u.crowdedOut[j.Id] {
			result.Explanation = fmt.Sprintf("more than %d finished jobs had messages waiting, and this one had waited longest", u.limit)
		} else if m.Expires().After(now) {
			until = m.Expires()
		}
		lost = append(lost, result)
	}
	if !until.IsZero() {
		return until, nil
	}
	return until, lost
}

func (s *retirements) holdUntold(now time.Time, expiries ...deadline) {
	for _, d := range expiries {
		s.release(d.job)
		s.untold.byJob[d.job] = d
		s.untold.byExpiry.Set(d)
		s.deadlines.Set(d)
	}
	for s.untold.byExpiry.Len() > s.untold.limit {
		oldest, _ := s.untold.byExpiry.Min()
		s.release(oldest.job)
		s.untold.crowdedOut[oldest.job] = true
		s.deadlines.Set(deadline{now.UnixNano(), oldest.job})
	}
}

func (s *retirements) releaseTold(from journal.Reader, changes journal.Changes) {
	for change := range record.Notices.In(changes) {
		if _, held := s.untold.byJob[change.Key]; held && len(owedBy(from, record.Jobs.Get(from, change.Key))) == 0 {
			s.release(change.Key)
			s.deadlines.Set(deadline{job: change.Key})
		}
	}
}

func (s *retirements) release(id int64) {
	if d, held := s.untold.byJob[id]; held {
		delete(s.untold.byJob, id)
		s.untold.byExpiry.Delete(d)
		s.deadlines.Delete(d)
	}
}

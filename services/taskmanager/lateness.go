package taskmanager

import (
	"context"
	"slices"
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/reconcile"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/services/internal/lateness"
	"github.com/outlast-run/outlast/services/taskmanager/internal/queue"
)

// latecomers stops the scheduled jobs that have not started in time. Unlike max_wait, it spares none for an outage.
type latecomers struct {
	alarms reconcile.Alarms[int64]
	due    *reconcile.Queue[int64, struct{}]
}

func newLatecomers(ctx context.Context, c *candidate) *latecomers {
	return &latecomers{reconcile.Alarms[int64]{}, reconcile.NewQueue(ctx, c.log, func(ctx context.Context, id int64, _ []struct{}) error {
		return c.journal.React(ctx, func(tx *journal.Tx) error {
			if j, now := record.Jobs.Edit(tx, id), time.Now(); lateness.Missed(j, now) {
				return lateness.Stop(tx, j, now)
			}
			return nil
		})
	})}
}

// see takes nil for a job that has retired.
func (l *latecomers) see(ctx context.Context, id int64, j *storev1.Job) {
	if lateness.Binds(j) {
		l.alarms.Set(ctx, id, j.StartBy.AsTime(), func() { l.due.Add(id) })
	} else {
		l.alarms.Clear(id)
	}
}

// dropLate takes the jobs that are about to be stopped out of the queue, as after an outage their turn may come first.
func (l *leader) dropLate(offers []queue.Offer, now time.Time) []queue.Offer {
	return slices.DeleteFunc(offers, func(offer queue.Offer) bool {
		j := l.books.jobs[offer.ID].stored
		late := j.Status == job.Pending && lateness.Missed(j, now)
		if late {
			l.books.replace(j.Id, nil)
		}
		return late
	})
}

// startInTime records a claim, unless the job or its workflow is too late, in which case it ends the job. The caller writes it.
func (s *claimServer) startInTime(tx *journal.Tx, j *storev1.Job, claim *storev1.Claim, now time.Time) (started bool, err error) {
	late := lateness.Lift(tx, s.journal, j, now)
	if late == nil {
		return true, job.Start(j, claim, now)
	}
	if lateness.Missed(late, now) {
		err = lateness.Stop(tx, late, now)
	}
	if late != j {
		job.Cancel(j, late.CanceledBy, now)
	}
	return false, err
}

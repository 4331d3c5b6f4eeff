package taskmanager

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outlast-run/outlast/internal/cluster"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/reconcile"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/taskmanager/internal/queue"
)

const (
	// noteDelay spares a write for most jobs that wait only a moment.
	noteDelay = 250 * time.Millisecond
	// notesPerRound keeps a flood of waiting jobs from slowing those that run. A job that starts before its turn gets
	// its note with its assignment, which costs no write.
	notesPerRound = 16
	// homecoming lets the nodes connect again after an outage, before a job that sat it out fails for want of one.
	homecoming = 15 * time.Second
)

// waits writes what follows from waiting, beside the leader's decisions: the note in a job's timeline, and its
// failure at max_wait.
type waits struct {
	*candidate
	began time.Time
	// away is when a service that jobs need in order to start was last found missing.
	away    atomic.Pointer[time.Time]
	stirred chan struct{}
	alarms  reconcile.Alarms[int64]
	overdue *reconcile.Queue[int64, struct{}]
}

func newWaits(ctx context.Context, c *candidate) *waits {
	w := &waits{candidate: c, began: time.Now(), stirred: make(chan struct{}, 1), alarms: reconcile.Alarms[int64]{}}
	w.overdue = reconcile.NewQueue(ctx, c.log, w.expire)
	return w
}

// stir says that a job may have begun to wait for a node.
func (w *waits) stir() {
	select {
	case w.stirred <- struct{}{}:
	default:
	}
}

func (w *waits) run(ctx context.Context) {
	defer w.overdue.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.stirred:
		}
		select {
		case <-ctx.Done():
		case <-time.After(noteDelay):
			w.note(ctx)
		}
	}
}

// note tries each job once. Whatever is in the way also stirs it again.
func (w *waits) note(ctx context.Context) {
	began := time.Now()
	unnoted, err := ask(ctx, w.candidate, func(l *leader) []queue.Unnoted { return l.books.queue.Unnoted(began, notesPerRound) })
	if err != nil {
		w.stir()
	}
	if len(unnoted) == 0 {
		return
	}
	var explained []queue.Explanation
	for _, alike := range unnoted {
		explained = append(explained, alike.Explanation)
	}
	w.addDiagnoses(ctx, explained)
	unnoted = slices.DeleteFunc(unnoted, func(alike queue.Unnoted) bool { return alike.Wait.Reason == outlastv1.Wait_starting })

	var commits sync.WaitGroup
	defer commits.Wait()
	for _, alike := range unnoted {
		for _, id := range alike.IDs {
			tx := w.journal.Begin()
			if j := record.Jobs.Edit(tx, id); j.GetStatus() == job.Pending && !j.WaitedForWorker {
				noteWait(j, alike.Diagnosis(), time.Now())
				record.Jobs.Put(tx, id, j)
				commits.Go(func() { _, _ = tx.Commit(ctx) })
			}
		}
	}
	_, _ = ask(ctx, w.candidate, func(l *leader) (none struct{}) {
		for _, alike := range unnoted {
			l.books.queue.RecordWait(alike.IDs[0], queue.Wait{Diagnosis: alike.Diagnosis(), At: began})
		}
		return none
	})
}

func noteWait(j *storev1.Job, diagnosis string, at time.Time) {
	j.WaitedForWorker = true
	job.Note(j, job.EventWaitingForWorker, diagnosis, at)
}

// noteMissedWait is for a job that is about to be assigned.
func noteMissedWait(j *storev1.Job, wait queue.Wait) {
	if !j.WaitedForWorker && len(j.Timeline) > 0 && j.Timeline[len(j.Timeline)-1].Time.AsTime().Before(wait.At) {
		noteWait(j, wait.Diagnosis, wait.At)
	}
}

func maxWaitOf(j *storev1.Job) time.Duration { return time.Duration(j.MaxWait) * time.Second }

func mayExpire(j *storev1.Job) bool { return j.GetStatus() == job.Pending || job.Stalled(j) }

// see takes nil for a job that has retired.
func (w *waits) see(ctx context.Context, id int64, j *storev1.Job) {
	if !mayExpire(j) || j.MaxWait == 0 {
		w.alarms.Clear(id)
		return
	}
	at := job.QueuedSince(j).Add(maxWaitOf(j))
	if earliest := w.began.Add(homecoming); job.QueuedSince(j).Before(w.began) && at.Before(earliest) {
		at = earliest
	}
	w.alarms.Set(ctx, id, at, func() { w.overdue.Add(id) })
}

func (w *waits) noteOutage() { w.away.Store(new(time.Now())) }

// expire spares a job that is about to start, or may be waiting because a part of Outlast is away. Its alarm rings again.
func (w *waits) expire(ctx context.Context, id int64, _ []struct{}) error {
	if gateways, _ := w.members.Of(cluster.Gateway); len(gateways) == 0 {
		w.noteOutage()
	}
	if away := w.away.Load(); away != nil && time.Since(*away) < homecoming {
		return nil
	}
	explained, err := w.explain(ctx, []int64{id})
	wait := explained[id]
	if wait == nil || wait.Reason == outlastv1.Wait_starting || wait.Reason == outlastv1.Wait_unavailable {
		return err
	}
	return w.journal.React(ctx, func(tx *journal.Tx) error {
		j, now := record.Jobs.Edit(tx, id), time.Now()
		if !mayExpire(j) || now.Sub(job.QueuedSince(j)) < maxWaitOf(j) {
			return nil
		}
		err := job.End(j, job.Failed, fmt.Sprintf("it did not start within its max_wait of %s: %s", maxWaitOf(j), wait.Message), now)
		record.Jobs.Put(tx, id, j)
		return err
	})
}

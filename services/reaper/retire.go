package reaper

import (
	"context"
	"log/slog"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/cluster"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/notice"
)

const (
	// retireAfter lets those who wait for a job read its result from memory.
	retireAfter = 5 * time.Second
	// lateOutputWait is how long a job that was given up stays, for its node to return. Output that
	// comes later can still be read, but has no receipt.
	lateOutputWait = 7 * 24 * time.Hour
	// retireGrain is the least time between two looks, so that one transaction serves many jobs.
	retireGrain = time.Second
	// retireBatch bounds the jobs of one transaction, and also its workflow steps.
	retireBatch = 500
)

// retirer deletes the records of finished jobs. History has read them from the journal, or will.
type retirer struct {
	journal    *journal.Journal
	log        *slog.Logger
	firstSweep firstSweep
}

func newRetirer(j *journal.Journal, log *slog.Logger, first firstSweep) *retirer {
	return &retirer{j, log, first}
}

func (r *retirer) run(ctx context.Context, share cluster.Share) {
	watcher := r.journal.Watch(record.Jobs, record.Steps, record.Notices)
	defer watcher.Close()
	s := newRetirements(share)
	for {
		changes := watcher.Take()
		s.absorb(changes)
		s.releaseTold(r.journal, changes)
		for now := time.Now(); ctx.Err() == nil; {
			due := s.takeDue(now)
			if len(due) == 0 {
				break
			}
			if err := r.retire(ctx, s, due, now); err != nil && ctx.Err() == nil {
				r.log.Warn("cannot retire finished jobs; will try again", "error", err)
				s.postpone(now, due...)
			}
		}
		if !s.wait(ctx, watcher) {
			return
		}
	}
}

func (r *retirer) retire(ctx context.Context, s *retirements, due []deadline, now time.Time) error {
	var needed, unfinished, untold []deadline
	var steps []record.StepKey
	var dropped []notice.Result
	err := r.journal.React(ctx, func(tx *journal.Tx) error {
		needed, unfinished, steps, untold, dropped = nil, nil, nil, nil, nil
		var retiring []*storev1.Job
		for _, d := range due {
			j := record.Jobs.Get(tx, d.job)
			switch until, lost := s.untold.judge(r.journal, j, now); {
			case j == nil:
			case stillNeeded(r.journal, s, j, now):
				needed = append(needed, d)
			case !until.IsZero():
				// Its pod's token must not last as long as a target is down.
				deletePass(tx, j.Id)
				untold = append(untold, deadline{until.UnixNano(), d.job})
			default:
				// A workflow goes with its last steps, so that a restart finds none without their job.
				var all bool
				if steps, all = s.appendSteps(steps, j.Id); all {
					retiring, dropped = append(retiring, j), append(dropped, lost...)
				} else {
					unfinished = append(unfinished, d)
				}
			}
		}
		notice.Record(tx, dropped)
		for _, j := range retiring {
			deleteJob(tx, j, now)
		}
		for _, key := range steps {
			record.Steps.Delete(tx, key)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(dropped) > 0 {
		r.log.Warn("notifications are given up, as their jobs cannot be kept any longer", "count", len(dropped))
	}
	s.holdUntold(now, untold...)
	s.postpone(now, needed...)
	for _, d := range unfinished {
		s.deadlines.Set(d)
	}
	for _, key := range steps {
		s.forgetStep(key)
	}
	return nil
}

// stillNeeded reports whether a job's node may yet send its output, or the dependency-manager has yet
// to pass an update's result on. Neither need can arise after the job has ended, so the answer does
// not have to be part of a transaction.
func stillNeeded(from journal.Reader, s *retirements, j *storev1.Job, now time.Time) bool {
	if j.GivenUp && now.Sub(j.Finished.AsTime()) < lateOutputWait && !record.Outputs.Get(from, j.Attempt.GetId()).GetComplete() {
		return true
	}
	key, isUpdate := job.Updates(j)
	if !isUpdate {
		return false
	}
	checkout := record.Checkouts.Get(from, key)
	return s.dependants[j.Id] > 0 || checkout.GetUpdateId() == j.Id && checkout.Ended == nil
}

func deletePass(tx *journal.Tx, id int64) {
	if record.Passes.Version(tx, id) != 0 {
		record.Passes.Delete(tx, id)
	}
}

func deleteJob(tx *journal.Tx, j *storev1.Job, now time.Time) {
	record.Jobs.Delete(tx, j.Id)
	record.Specs.Delete(tx, j.Id)
	deletePass(tx, j.Id)
	if j.Audience != nil {
		record.Notices.Delete(tx, j.Id)
	}
	for _, attempt := range job.Attempts(j) {
		record.Outputs.Delete(tx, attempt)
	}
	if j.Kind == outlastv1.JobKind_workflow_job {
		record.Runs.Delete(tx, j.Id)
		record.Pins.Delete(tx, j.Id)
	}
	if j.Request != "" {
		if request := record.Requests.Edit(tx, j.Request); request != nil {
			request.Expires = timestamppb.New(now.Add(requestLifetime).Round(time.Second)) // It then takes less room.
			record.Requests.Put(tx, j.Request, request)
		}
	}
}

package reaper

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/tidwall/btree"

	"github.com/outlast-run/outlast/internal/cluster"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// deadline is when a job may retire.
type deadline struct {
	unixNanos int64
	job       int64
}

func (d deadline) before(other deadline) bool {
	return cmp.Or(cmp.Compare(d.unixNanos, other.unixNanos), cmp.Compare(d.job, other.job)) < 0
}

// retirements indexes what will retire, and what holds it back.
type retirements struct {
	share     cluster.Share
	deadlines *btree.BTreeG[deadline]
	// held lists, for each workflow that has not ended, the jobs of its nodes that have.
	held  map[int64][]int64
	steps map[int64]map[string]struct{}
	// awaited lists the updates that a job waits for, and dependants counts those jobs by update.
	awaited    map[int64][]int64
	dependants map[int64]int
	untold     untold
}

func newRetirements(share cluster.Share) *retirements {
	return &retirements{
		share: share, deadlines: btree.NewBTreeG(deadline.before), untold: newUntold(maxUntold),
		held: map[int64][]int64{}, steps: map[int64]map[string]struct{}{},
		awaited: map[int64][]int64{}, dependants: map[int64]int{},
	}
}

func (s *retirements) absorb(changes journal.Changes) {
	// Workflows first, since their jobs ask whether they still run.
	for change := range record.Jobs.In(changes) {
		if j := change.Value; j == nil || job.Ended(j.Status) {
			for _, id := range s.held[change.Key] {
				s.postpone(time.Now(), deadline{job: id})
			}
			delete(s.held, change.Key)
		} else if _, known := s.held[j.Id]; !known && j.Kind == outlastv1.JobKind_workflow_job {
			s.held[j.Id] = nil
		}
	}
	for change := range record.Jobs.In(changes) {
		s.absorbJob(change.Key, change.Value)
	}
	for change := range record.Steps.In(changes) {
		if workflow := change.Key.Workflow; change.Value == nil {
			s.forgetStep(change.Key)
		} else if s.steps[workflow] == nil {
			s.steps[workflow] = map[string]struct{}{change.Key.Node: {}}
		} else {
			s.steps[workflow][change.Key.Node] = struct{}{}
		}
	}
}

// appendSteps adds a workflow's steps to a batch, and reports whether there was room for all.
func (s *retirements) appendSteps(batch []record.StepKey, workflow int64) (_ []record.StepKey, all bool) {
	for node := range s.steps[workflow] {
		if len(batch) == retireBatch {
			return batch, false
		}
		batch = append(batch, record.StepKey{Workflow: workflow, Node: node})
	}
	return batch, true
}

func (s *retirements) forgetStep(key record.StepKey) {
	if delete(s.steps[key.Workflow], key.Node); len(s.steps[key.Workflow]) == 0 {
		delete(s.steps, key.Workflow)
	}
}

func (s *retirements) absorbJob(id int64, j *storev1.Job) {
	if j == nil {
		s.release(id)
		delete(s.untold.crowdedOut, id)
	}
	for _, update := range s.awaited[id] {
		if s.dependants[update]--; s.dependants[update] == 0 {
			delete(s.dependants, update)
		}
	}
	delete(s.awaited, id)
	for _, input := range job.Awaited(j) {
		if input.UpdateId != 0 {
			s.awaited[id] = append(s.awaited[id], input.UpdateId)
			s.dependants[input.UpdateId]++
		}
	}

	if !job.Ended(j.GetStatus()) || !s.share.Owns(strconv.FormatInt(id, 10)) {
		return
	}
	if siblings, running := s.held[j.WorkflowId]; running {
		s.held[j.WorkflowId] = append(siblings, id)
		return
	}
	s.postpone(j.Finished.AsTime(), deadline{job: id})
}

func (s *retirements) postpone(from time.Time, deadlines ...deadline) {
	for _, d := range deadlines {
		d.unixNanos = from.Add(retireAfter).UnixNano()
		s.deadlines.Set(d)
	}
}

func (s *retirements) takeDue(now time.Time) (due []deadline) {
	for first, ok := s.deadlines.Min(); ok && first.unixNanos < now.UnixNano() && len(due) < retireBatch; first, ok = s.deadlines.Min() {
		s.deadlines.PopMin()
		due = append(due, first)
	}
	return due
}

// wait returns when there is a change or a deadline, but no sooner than a grain from now. It reports
// whether ctx is still live.
func (s *retirements) wait(ctx context.Context, watcher *journal.Watcher) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retireGrain):
	}
	var next <-chan time.Time
	if first, ok := s.deadlines.Min(); ok {
		next = time.After(time.Until(time.Unix(0, first.unixNanos)))
	}
	select {
	case <-ctx.Done():
	case <-watcher.Ready():
	case <-next:
	}
	return ctx.Err() == nil
}

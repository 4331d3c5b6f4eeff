package workflowmanager

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/reconcile"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/graph"
)

// deadlineOf returns when a running workflow times out. The timeout of a sliced job is for each slice.
func deadlineOf(workflow *storev1.Job) (at time.Time, ok bool) {
	return workflow.Started.AsTime().Add(time.Duration(workflow.Timeout) * time.Second), workflow.Timeout > 0 && !launch.Sliced(workflow)
}

// overdue is not enough for a timeout. A run whose work ended while this service was away keeps its result.
func (t *turn) overdue() bool {
	at, ok := deadlineOf(t.workflow)
	return ok && !t.now.Before(at) && !graph.Stopped(t.walk.Run)
}

func (t *turn) hasActiveJob() bool {
	return slices.ContainsFunc(t.plan.graph.Nodes(), func(node *graph.Node) bool {
		step := t.peek(node)
		return graph.Running(step) && !job.Ended(record.Jobs.Get(t.journal, step.JobId).GetStatus())
	})
}

// timeOut also rewrites the workflow's job, which is what brings passCancelOn about.
func (t *turn) timeOut() {
	t.walk.Run.TimedOut = true
	job.Note(t.workflow, job.EventNote, "timed out, so no more nodes start and its jobs are canceled", t.now)
	record.Jobs.Put(t.tx, t.workflow.Id, t.workflow)
}

// passCancelOn cancels the jobs of a workflow's nodes. No more can be created by now. Each has a
// transaction of its own: one for all would conflict for as long as any of them kept changing.
func (m *manager) passCancelOn(ctx context.Context, id int64, _ []struct{}) error {
	workflow := record.Jobs.Get(m.journal, id)
	if workflow.GetStatus() != job.Running {
		return nil
	}
	plan, err := m.planner.planOf(ctx, workflow)
	if err != nil {
		return err
	}
	cancel, by := job.Cancel, cmp.Or(workflow.CanceledBy, fmt.Sprintf("the timeout of workflow job %d", id))
	if workflow.CancelForced {
		cancel = job.ForceCancel
	}
	var cancels errgroup.Group
	cancels.SetLimit(reconcile.MaxItems)
	for _, childID := range plan.runningJobs(m.journal, workflow) {
		cancels.Go(func() error {
			return m.journal.React(ctx, func(tx *journal.Tx) error {
				if child := record.Jobs.Edit(tx, childID); child != nil && cancel(child, by, time.Now()) {
					record.Jobs.Put(tx, childID, child)
				}
				return nil
			})
		})
	}
	return cancels.Wait()
}

package workflowmanager

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/pkg/definition"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/launch"
	"github.com/outlast-run/outlast/pkg/reconcile"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/graph"
)

// turn is one transaction of one workflow.
type turn struct {
	tx       *journal.Tx
	launcher *launch.Launcher
	workflow *storev1.Job
	plan     *plan
	now      time.Time
	walk     graph.Walk
	steps    map[string]*storev1.WorkflowStep
}

func newTurn(tx *journal.Tx, launcher *launch.Launcher, workflow *storev1.Job, plan *plan) *turn {
	t := &turn{tx: tx, launcher: launcher, workflow: workflow, plan: plan, now: time.Now(), steps: map[string]*storev1.WorkflowStep{}}
	t.walk = graph.Walk{Graph: plan.graph, Run: record.Runs.Edit(tx, workflow.Id), Step: t.step}
	return t
}

func (t *turn) key(node string) record.StepKey {
	return record.StepKey{Workflow: t.workflow.Id, Node: node}
}

func (t *turn) step(node string) *storev1.WorkflowStep {
	if t.steps[node] == nil {
		if t.steps[node] = record.Steps.Edit(t.tx, t.key(node)); t.steps[node] == nil {
			t.steps[node] = &storev1.WorkflowStep{}
		}
	}
	return t.steps[node]
}

func (t *turn) take(ctx context.Context, nodes []string) error {
	if t.walk.Run == nil {
		t.walk.Run = &storev1.WorkflowRun{}
		t.walk.Begin()
	}
	if t.workflow.CanceledBy != "" && !t.walk.Run.Canceled {
		t.walk.Cancel()
	}
	for _, node := range nodes {
		if step := t.step(node); step.JobId != 0 && !job.Ended(step.Outcome) {
			if outcome := record.Jobs.Get(t.tx, step.JobId).GetStatus(); job.Ended(outcome) {
				t.walk.End(node, outcome)
			}
		} else if err := t.start(ctx, node); err != nil {
			return err
		}
	}
	// The rest of a wide fan is written as due, which brings the manager back to it.
	for started := 0; len(t.walk.Due) > 0 && started < reconcile.MaxItems; started++ {
		next := t.walk.Due[0]
		t.walk.Due = t.walk.Due[1:]
		if err := t.start(ctx, next); err != nil {
			return err
		}
	}
	return t.write()
}

func (t *turn) start(ctx context.Context, id string) error {
	step, node := t.step(id), t.plan.graph.Node(id)
	if !step.Due {
		return nil
	}
	child, err := t.launcher.Create(ctx, t.tx, launch.Request{
		Of:        definition.RefTo(node.TemplateKind, t.workflow.Organization, node.Template),
		Inherited: t.plan.variables,
		Origin:    launch.Origin{Now: t.now, For: t.workflow, Node: id},
	})
	switch {
	case launch.Refused(err):
		step.Explanation = status.Convert(err).Message()
		t.walk.End(id, job.Error)
	case err != nil:
		return err
	default:
		step.JobId, step.Due = child.Id, false
	}
	return nil
}

// write puts what has changed.
func (t *turn) write() error {
	for node, step := range t.steps {
		if !proto.Equal(step, record.Steps.Get(t.tx, t.key(node))) {
			record.Steps.Put(t.tx, t.key(node), step)
		}
	}
	if !proto.Equal(t.walk.Run, record.Runs.Get(t.tx, t.workflow.Id)) {
		record.Runs.Put(t.tx, t.workflow.Id, t.walk.Run)
	}
	result, explanation := graph.Result(t.walk.Run)
	if !job.Ended(result) {
		return nil
	}
	if result == job.Canceled {
		explanation = "canceled by " + t.workflow.CanceledBy
	} else if t.walk.Run.UnhandledCount == 1 {
		step := t.step(t.walk.Run.Unhandled[0])
		if cause := cmp.Or(step.Explanation, record.Jobs.Get(t.tx, step.JobId).GetExplanation()); cause != "" {
			explanation += ": " + cause
		}
	}
	if err := job.End(t.workflow, result, explanation, t.now); err != nil {
		return err
	}
	record.Jobs.Put(t.tx, t.workflow.Id, t.workflow)
	return nil
}

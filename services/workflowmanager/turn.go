package workflowmanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/blob"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/launch/artifacts"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/graph"
)

const (
	// A turn follows at most turnEdges, and takes up no further node once it has handled turnBytes of
	// jobs and artifacts. Its transaction then fits one NATS message, and holds up no other for long.
	turnEdges = 256
	turnBytes = 192 << 10
	// turnTime is for the work that no record shows, such as merging large variables for each node. A conflict repeats it.
	turnTime = 100 * time.Millisecond
)

// turn is one transaction of one workflow.
type turn struct {
	*manager
	tx       *journal.Tx
	workflow *storev1.Job
	plan     *plan
	now      time.Time
	walk     graph.Walk
	// news has the nodes that it has yet to look at.
	news  []string
	steps map[*graph.Node]*storev1.WorkflowStep
	bytes int
	// bundles are the blobs of artifacts that it brings into the records.
	bundles []string
}

func newTurn(m *manager, tx *journal.Tx, workflow *storev1.Job, plan *plan, news []string) *turn {
	t := &turn{manager: m, tx: tx, workflow: workflow, plan: plan, now: time.Now(), news: news, steps: map[*graph.Node]*storev1.WorkflowStep{}}
	t.walk = graph.Walk{Graph: plan.graph, Run: cmp.Or(record.Runs.Edit(tx, workflow.Id), plan.graph.Begin()), Step: t.step, Allowance: turnEdges}
	return t
}

func keyOf(workflow *storev1.Job, node *graph.Node) record.StepKey {
	return record.StepKey{Workflow: workflow.Id, Node: node.Id}
}

// step returns a node's state, to be changed in place.
func (t *turn) step(node *graph.Node) *storev1.WorkflowStep {
	if t.steps[node] == nil {
		t.steps[node] = cmp.Or(record.Steps.Edit(t.tx, keyOf(t.workflow, node)), &storev1.WorkflowStep{})
	}
	return t.steps[node]
}

// peek returns a node's state, or nil, and keeps it out of the transaction. That is sound for how a
// node ended, which never changes, and it lets a join have any number of parents.
func (t *turn) peek(node *graph.Node) *storev1.WorkflowStep {
	if step := t.steps[node]; step != nil {
		return step
	}
	return record.Steps.Get(t.journal, keyOf(t.workflow, node))
}

func (t *turn) take(ctx context.Context) error {
	if t.workflow.CanceledBy != "" && !graph.Stopped(t.walk.Run) {
		t.walk.Run.Canceled = true
	}
	if t.overdue() && t.hasActiveJob() {
		t.timeOut()
	}
	if err := t.proceed(ctx); err != nil {
		return err
	}
	if err := t.write(); err != nil {
		return err
	}
	return t.conclude(ctx)
}

// proceed takes each piece of news as far as it leads before the next, so that a turn always gets somewhere.
func (t *turn) proceed(ctx context.Context) (err error) {
	for err == nil && t.bytes < turnBytes && t.walk.Allowance > 0 {
		switch due := t.walk.Next(); {
		case due != nil && t.overdue():
			t.timeOut()
		case due != nil:
			if err = t.reach(ctx, due); time.Since(t.now) > turnTime {
				return err
			}
		case len(t.news) > 0:
			err = t.lookAt(ctx, t.plan.graph.Node(t.news[0]))
			t.news = t.news[1:]
		default:
			return nil
		}
	}
	return err
}

// leftOver returns the news for the next turn, and whether one is needed. The nodes that it leaves with
// edges to follow may be unchanged, and so cannot be left to the watcher.
func (t *turn) leftOver() (nodes []string, more bool) {
	if nodes = slices.Clone(t.news); t.walk.HasMore() {
		for _, node := range t.walk.Agenda {
			nodes = append(nodes, node.Id)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes), len(nodes) > 0 || t.walk.HasMore()
}

func (t *turn) lookAt(ctx context.Context, node *graph.Node) error {
	step := t.step(node)
	if step.EdgesLeft > 0 && !graph.Stopped(t.walk.Run) {
		t.walk.Agenda = append(t.walk.Agenda, node)
		t.bytes += proto.Size(step)
	}
	if !graph.Running(step) {
		return nil
	}
	child := record.Jobs.Get(t.tx, step.JobId)
	if !job.Ended(child.GetStatus()) {
		return nil
	}
	switch unusable, err := t.addOwnArtifacts(ctx, node, child); {
	case err != nil:
		return err
	case unusable != "":
		t.fail(node, unusable)
	default:
		t.takeResult(node, child)
		t.walk.End(node, child.Status)
	}
	t.bytes += proto.Size(step)
	return nil
}

// takeResult takes from a job that succeeded what the run goes on with.
func (t *turn) takeResult(node *graph.Node, child *storev1.Job) {
	if child.Status != job.Successful {
		return
	}
	switch step := t.step(node); child.Kind {
	case outlastv1.JobKind_workflow_approval:
		t.markApproved(step, true)
	case outlastv1.JobKind_workflow_job:
		nested := record.Runs.Get(t.tx, child.Id)
		t.markApproved(step, nested.GetApproved())
		if nested.GetHandledCount() > 0 {
			// The step outlives the job, in a run that goes on from this one.
			step.HandledWithin, step.Explanation = true, child.Explanation
			t.walk.NoteHandled(node)
		}
	case outlastv1.JobKind_project_update:
		if pinned := launch.KeepRevision(t.tx, child); pinned != child.Fetched.GetRevision() {
			step.Explanation = fmt.Sprintf("it fetched revision %s, but this run already uses %s, and stays with that", child.Fetched.GetRevision(), pinned)
		}
	}
}

func (t *turn) markApproved(step *storev1.WorkflowStep, approved bool) {
	step.Approved, t.walk.Run.Approved = approved, t.walk.Run.Approved || approved
}

// write puts what has changed.
func (t *turn) write() error {
	for node, step := range t.steps {
		if key := keyOf(t.workflow, node); !proto.Equal(step, record.Steps.Get(t.tx, key)) {
			record.Steps.Put(t.tx, key, step)
		}
	}
	if !proto.Equal(t.walk.Run, record.Runs.Get(t.tx, t.workflow.Id)) {
		record.Runs.Put(t.tx, t.workflow.Id, t.walk.Run)
	}
	// Only now, as a later upload of the same bundle would outdate the transaction on every try.
	return blob.KeepAll(t.tx, t.bundles...)
}

// conclude ends the workflow if nothing is left to wait for.
func (t *turn) conclude(ctx context.Context) error {
	result, explanation := graph.Result(t.workflow, t.walk.Run, t.ending)
	if !job.Ended(result) {
		return nil
	}
	var err error
	if t.workflow.Artifacts, err = t.allArtifacts(ctx); errors.Is(err, artifacts.ErrTooLarge) {
		// What follows a nested run would otherwise go on without them.
		if result == job.Successful {
			result, explanation = job.Failed, "the artifacts of its jobs "+err.Error()
		}
	} else if err != nil {
		return err
	}
	return end(t.tx, t.workflow, result, explanation, t.now)
}

func (t *turn) ending(node string) (outcome job.Status, reason string) {
	step := t.peek(t.plan.graph.Node(node))
	return step.GetOutcome(), cmp.Or(step.GetExplanation(), record.Jobs.Get(t.tx, step.GetJobId()).GetExplanation())
}

func end(tx *journal.Tx, workflow *storev1.Job, result job.Status, explanation string, now time.Time) error {
	err := job.End(workflow, result, explanation, now)
	if err == nil {
		record.Jobs.Put(tx, workflow.Id, workflow)
	}
	return err
}

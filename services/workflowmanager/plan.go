package workflowmanager

import (
	"context"
	"fmt"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/vars"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/graph"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/resume"
)

const cachedPlans = 4096

// plan is what was frozen into a workflow job that runs. It never changes.
type plan struct {
	graph *graph.Graph
	// flaw, if set, says why it cannot be run. It then has no graph.
	flaw string
	// inherited is what it was given as a node of another run, and artifacts are the values in that.
	inherited            []*storev1.Artifacts
	variables, artifacts vars.Set
	// Each node is offered the prompts in passed, and given the variables in passedDown, with their passwords.
	passed     *storev1.Prompts
	passedDown vars.Set
	passwords  launch.Passwords
	earlier    resume.Earlier
}

// planner spares each step the decoding of its whole graph.
type planner struct {
	journal     *journal.Journal
	definitions *definition.Store
	blobs       *blob.Store
	history     clusterv1.HistoryServiceClient
	plans       *lru.Cache[int64, *plan]
}

func newPlanner(j *journal.Journal, definitions *definition.Store, blobs *blob.Store, history clusterv1.HistoryServiceClient) (*planner, error) {
	plans, err := lru.New[int64, *plan](cachedPlans)
	return &planner{j, definitions, blobs, history, plans}, err
}

func (p *planner) forget(id int64) { p.plans.Remove(id) }

func (p *planner) planOf(ctx context.Context, workflow *storev1.Job) (*plan, error) {
	if cached, ok := p.plans.Get(workflow.Id); ok {
		return cached, nil
	}
	spec := record.Specs.Get(p.journal, workflow.Id)
	if spec == nil {
		return nil, job.NotFound(workflow.Id)
	}
	template, err := p.definitions.Decode(ctx, spec.Template)
	if err != nil {
		return nil, err
	}
	scope, err := launch.ScopeOf(ctx, p.blobs, template, spec)
	if err != nil {
		return nil, err
	}
	nodes := launch.Graph(workflow, template)
	made := &plan{
		inherited: spec.Artifacts, variables: scope.All(), artifacts: scope.Artifacts,
		passed: prompt.Passed(nodes, spec.Prompts), passedDown: scope.PassedDown(),
	}
	made.passwords = scope.PasswordsIn(made.passedDown)
	if made.graph, err = graph.New(nodes); err != nil {
		made = &plan{flaw: "its graph cannot be run, as " + err.Error() + "; correct the template, and apply it again"}
	} else if made.earlier, err = p.recallRuns(ctx, made.graph, spec.Resume); status.Code(err) == codes.NotFound {
		made = &plan{flaw: "history no longer has the run that it goes on from; launch the workflow anew"}
	} else if err != nil {
		return nil, err
	}
	p.plans.Add(workflow.Id, made)
	return made, nil
}

// recallRuns goes back to the last run that was not cut short, or else the first.
func (p *planner) recallRuns(ctx context.Context, g *graph.Graph, how *storev1.Resume) (earlier resume.Earlier, err error) {
	type link struct {
		steps map[string]*storev1.WorkflowStep
		how   *storev1.Resume
	}
	var links []link
	for how != nil {
		run, err := p.history.Recall(ctx, &clusterv1.RecallRequest{JobId: how.JobId, Whole: true})
		if err != nil {
			return earlier, fmt.Errorf("ask history for workflow job %d: %w", how.JobId, err)
		}
		links = append(links, link{run.Steps, how})
		if resume.Complete(g, run.Steps) {
			break
		}
		how = run.Spec.GetResume()
	}
	for _, l := range slices.Backward(links) {
		earlier = earlier.Then(g, l.steps, l.how)
	}
	return earlier, nil
}

// runningJobs returns the jobs that a workflow waits for.
func (p *plan) runningJobs(from journal.Reader, workflow *storev1.Job) (ids []int64) {
	if p.flaw != "" {
		return nil
	}
	for _, node := range p.graph.Nodes() {
		if step := record.Steps.Get(from, keyOf(workflow, node)); graph.Running(step) {
			ids = append(ids, step.JobId)
		}
	}
	return ids
}

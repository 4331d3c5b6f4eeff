package workflowmanager

import (
	"context"
	"log/slog"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"github.com/outlast-run/outlast/pkg/blob"
	"github.com/outlast-run/outlast/pkg/cluster"
	"github.com/outlast-run/outlast/pkg/definition"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/launch"
	"github.com/outlast-run/outlast/pkg/reconcile"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/vars"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/graph"
)

type manager struct {
	journal     *journal.Journal
	members     *cluster.Membership
	launcher    *launch.Launcher
	definitions *definition.Store
	blobs       *blob.Store
	log         *slog.Logger
	// plans spares each step the decoding of its whole graph.
	plans *lru.Cache[int64, *plan]
}

// plan is what was frozen into a workflow job.
type plan struct {
	graph     *graph.Graph
	variables vars.Set
}

func newManager(j *journal.Journal, members *cluster.Membership, launcher *launch.Launcher, definitions *definition.Store, blobs *blob.Store, log *slog.Logger) (*manager, error) {
	plans, err := lru.New[int64, *plan](1024)
	return &manager{j, members, launcher, definitions, blobs, log, plans}, err
}

func (m *manager) run(ctx context.Context) error {
	m.members.WithShare(ctx, cluster.WorkflowManager, func(ctx context.Context, share cluster.Share) {
		queue := reconcile.NewQueue(ctx, m.log, m.advance)
		defer queue.Wait()
		cancels := reconcile.NewQueue(ctx, m.log, m.passCancelOn)
		defer cancels.Wait()
		owned := func(workflow int64) bool { return share.Owns(strconv.FormatInt(workflow, 10)) }
		lookAt := func(workflow int64, nodes ...string) {
			if owned(workflow) {
				queue.Add(workflow, nodes...)
			}
		}
		m.journal.Watch(record.Jobs, record.Steps).Each(ctx, func(changes journal.Changes) {
			for change := range record.Jobs.In(changes) {
				j := change.Value
				if j.GetKind() == outlastv1.JobKind_workflow_job && j.Status == job.Running {
					lookAt(j.Id)
					if j.CanceledBy != "" && owned(j.Id) {
						cancels.Add(j.Id)
					}
				} else {
					m.plans.Remove(change.Key)
				}
				if j.GetWorkflowId() != 0 && job.Ended(j.Status) {
					lookAt(j.WorkflowId, j.WorkflowNode)
				}
			}
			for change := range record.Steps.In(changes) {
				if change.Value.GetDue() {
					lookAt(change.Key.Workflow, change.Key.Node)
				}
			}
		})
	})
	return nil
}

// advance takes a workflow as far as the news about some of its nodes allows.
func (m *manager) advance(ctx context.Context, id int64, nodes []string) error {
	return m.journal.React(ctx, func(tx *journal.Tx) error {
		workflow := record.Jobs.Edit(tx, id)
		if workflow.GetStatus() != job.Running {
			return nil
		}
		plan, err := m.planOf(ctx, id, record.Specs.Get(tx, id))
		if err != nil {
			return err
		}
		return newTurn(tx, m.launcher, workflow, plan).take(ctx, nodes)
	})
}

// passCancelOn cancels the jobs of a workflow's nodes. No more can be created by now. Each has a
// transaction of its own: one for all would conflict for as long as any of them kept changing.
func (m *manager) passCancelOn(ctx context.Context, id int64, _ []struct{}) error {
	workflow, spec := record.Jobs.Get(m.journal, id), record.Specs.Get(m.journal, id)
	if workflow.GetStatus() != job.Running {
		return nil
	}
	plan, err := m.planOf(ctx, id, spec)
	if err != nil {
		return err
	}
	cancel := job.Cancel
	if workflow.CancelForced {
		cancel = job.ForceCancel
	}
	var cancels errgroup.Group
	cancels.SetLimit(reconcile.MaxItems)
	for _, node := range plan.graph.Nodes() {
		if childID := record.Steps.Get(m.journal, record.StepKey{Workflow: id, Node: node.Id}).GetJobId(); childID != 0 {
			cancels.Go(func() error {
				return m.journal.React(ctx, func(tx *journal.Tx) error {
					if child := record.Jobs.Edit(tx, childID); child != nil && cancel(child, workflow.CanceledBy, time.Now()) {
						record.Jobs.Put(tx, childID, child)
					}
					return nil
				})
			})
		}
	}
	return cancels.Wait()
}

func (m *manager) planOf(ctx context.Context, id int64, spec *storev1.JobSpec) (*plan, error) {
	if cached, ok := m.plans.Get(id); ok {
		return cached, nil
	}
	if spec == nil {
		return nil, job.NotFound(id)
	}
	template, err := m.definitions.Decode(ctx, spec.Template)
	if err != nil {
		return nil, err
	}
	variables, err := launch.Variables(ctx, m.blobs, template, spec)
	if err != nil {
		return nil, err
	}
	made := &plan{graph.New(template.GetWorkflowTemplate()), variables}
	m.plans.Add(id, made)
	return made, nil
}

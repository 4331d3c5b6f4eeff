package workflowmanager

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/reconcile"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/approval"
)

type manager struct {
	journal  *journal.Journal
	launcher *launch.Launcher
	blobs    *blob.Store
	planner  *planner
	history  clusterv1.HistoryServiceClient
	log      *slog.Logger
}

func newManager(j *journal.Journal, launcher *launch.Launcher, blobs *blob.Store, planner *planner,
	history clusterv1.HistoryServiceClient, log *slog.Logger,
) *manager {
	return &manager{j, launcher, blobs, planner, history, log}
}

// shift is the work on one share of the workflows.
type shift struct {
	*manager
	share cluster.Share
	// turns has workflows, with the nodes that there is news of.
	turns             *reconcile.Queue[int64, string]
	cancels, expiries *reconcile.Queue[int64, struct{}]
	alarms            reconcile.Alarms[int64]
}

func (m *manager) run(ctx context.Context, share cluster.Share) {
	s := &shift{manager: m, share: share, alarms: reconcile.Alarms[int64]{}}
	s.turns = reconcile.NewQueue(ctx, m.log, s.advance)
	s.cancels = reconcile.NewQueue(ctx, m.log, m.passCancelOn)
	s.expiries = reconcile.NewQueue(ctx, m.log, m.expireApproval)
	m.journal.Watch(record.Jobs, record.Steps).Each(ctx, func(changes journal.Changes) {
		for change := range record.Jobs.In(changes) {
			s.seeJob(ctx, change.Key, change.Value)
		}
		for change := range record.Steps.In(changes) {
			if change.Value.GetEdgesLeft() > 0 {
				s.wantTurn(ctx, change.Key.Workflow, change.Key.Node)
			}
		}
	})
	s.turns.Wait()
	s.cancels.Wait()
	s.expiries.Wait()
}

func (s *shift) owns(workflow int64) bool { return s.share.Owns(strconv.FormatInt(workflow, 10)) }

// wantTurn takes the turn if the workflow is this replica's. If it is a canary's, it sees that that one does.
func (s *shift) wantTurn(ctx context.Context, workflow int64, news ...string) {
	if key := strconv.FormatInt(workflow, 10); s.share.Owns(key) {
		s.turns.Add(workflow, news...)
	} else if s.share.Oversees(key) {
		s.share.Check(key, strings.Join(append([]string{"a step of workflow " + key}, news...), " after node "), func() bool {
			return s.journal.WouldWrite(func(tx *journal.Tx) error {
				_, err := s.takeTurn(ctx, tx, workflow, news)
				return err
			})
		})
	}
}

// seeJob takes nil for a job that has retired.
func (s *shift) seeJob(ctx context.Context, id int64, j *storev1.Job) {
	s.alarms.Clear(id)
	if j.GetKind() != outlastv1.JobKind_workflow_job || j.Status != job.Running {
		s.planner.forget(id)
	} else if s.wantTurn(ctx, id); s.owns(id) {
		if j.CanceledBy != "" || record.Runs.Get(s.journal, id).GetTimedOut() {
			s.cancels.Add(id)
		} else if at, ok := deadlineOf(j); ok {
			s.alarms.Set(ctx, id, at, func() { s.turns.Add(id) })
		}
	}

	if j.GetWorkflowId() == 0 {
		return
	}
	if job.Ended(j.Status) {
		s.wantTurn(ctx, j.WorkflowId, j.WorkflowNode)
	} else if at, ok := approval.Deadline(j); ok && s.owns(j.WorkflowId) {
		s.alarms.Set(ctx, id, at, func() { s.expiries.Add(id) })
	}
}

// advance takes one turn of a workflow, and asks for another if that was not enough.
func (s *shift) advance(ctx context.Context, id int64, news []string) error {
	var t *turn
	err := s.journal.React(ctx, func(tx *journal.Tx) (err error) {
		t, err = s.takeTurn(ctx, tx, id, news)
		return err
	})
	if err == nil && t != nil {
		if nodes, more := t.leftOver(); more {
			s.turns.Add(id, nodes...)
		}
	}
	return err
}

// takeTurn returns no turn for a workflow that has ended, or that it ends for a flaw.
func (m *manager) takeTurn(ctx context.Context, tx *journal.Tx, id int64, news []string) (*turn, error) {
	workflow := record.Jobs.Edit(tx, id)
	if workflow.GetStatus() != job.Running {
		return nil, nil
	}
	plan, err := m.planner.planOf(ctx, workflow)
	if err != nil {
		return nil, err
	}
	if plan.flaw != "" {
		return nil, end(tx, workflow, job.Error, plan.flaw, time.Now())
	}
	t := newTurn(m, tx, workflow, plan, news)
	return t, t.take(ctx)
}

package workflowmanager

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/approval"
)

// maxCandidates is how many pending approvals a refusal names.
const maxCandidates = 10

// approvalServer takes decisions on any replica. The journal lets one win.
type approvalServer struct {
	outlastv1.UnimplementedJobServiceServer
	journal *journal.Journal
	planner *planner
	history clusterv1.HistoryServiceClient
}

func newApprovalServer(j *journal.Journal, planner *planner, history clusterv1.HistoryServiceClient) *approvalServer {
	return &approvalServer{journal: j, planner: planner, history: history}
}

func (s *approvalServer) ApproveJob(ctx context.Context, request *outlastv1.ApproveJobRequest) (*outlastv1.ApproveJobResponse, error) {
	decided, err := s.decide(ctx, request.Id, approval.Decision{Outcome: job.Successful, By: rpc.Caller(ctx), Comment: request.Comment})
	return &outlastv1.ApproveJobResponse{Job: decided}, err
}

func (s *approvalServer) DenyJob(ctx context.Context, request *outlastv1.DenyJobRequest) (*outlastv1.DenyJobResponse, error) {
	decided, err := s.decide(ctx, request.Id, approval.Decision{Outcome: job.Failed, By: rpc.Caller(ctx), Comment: request.Comment})
	return &outlastv1.DenyJobResponse{Job: decided}, err
}

func (s *approvalServer) decide(ctx context.Context, id int64, decision approval.Decision) (*outlastv1.Job, error) {
	if err := rpc.CheckRemark("comment", decision.Comment); err != nil {
		return nil, err
	}
	id, err := s.approvalMeant(ctx, id)
	if err != nil {
		return nil, err
	}
	var decided *storev1.Job
	var refusal error
	err = s.journal.Update(ctx, func(tx *journal.Tx) (err error) {
		if decided = record.Jobs.Edit(tx, id); decided == nil {
			if decided, err = s.recall(ctx, id); err != nil {
				return err
			}
		}
		if err := access.Of(ctx).RequireOnJob(access.Approve, decided); err != nil {
			return err
		}
		var changed bool
		if changed, refusal = approval.Decide(decided, decision, time.Now()); changed {
			record.Jobs.Put(tx, id, decided)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return job.Summary(decided), refusal
}

func (s *approvalServer) recall(ctx context.Context, id int64) (*storev1.Job, error) {
	recalled, err := s.history.Recall(ctx, &clusterv1.RecallRequest{JobId: id})
	return recalled.GetJob(), err
}

// approvalMeant takes the id of an approval, or of a workflow in which just one is pending.
func (s *approvalServer) approvalMeant(ctx context.Context, id int64) (int64, error) {
	err := s.journal.Sync(ctx)
	if err != nil {
		return 0, err
	}
	named := record.Jobs.Get(s.journal, id)
	if named == nil {
		if named, err = s.recall(ctx, id); err != nil {
			return 0, err
		}
	}
	rights := access.Of(ctx)
	if err := rights.RequireOnJob(access.Read, named); err != nil || named.Approval != nil {
		return id, err
	}
	const listing = "`outlast jobs --kind approval --status pending` lists those that wait"
	if named.Kind != outlastv1.JobKind_workflow_job {
		return 0, status.Errorf(codes.FailedPrecondition, "job %d is no approval; %s", id, listing)
	}
	pending, err := s.pendingIn(ctx, named)
	pending = slices.DeleteFunc(pending, func(j *storev1.Job) bool { return !rights.SeesJob(j) })
	switch {
	case err != nil:
		return 0, err
	case len(pending) == 0:
		return 0, status.Errorf(codes.FailedPrecondition, "no approval is pending in workflow job %d; %s", id, cmp.Or(s.stillToCome(ctx, named), listing))
	case len(pending) == 1:
		return pending[0].Id, nil
	}
	var candidates []string
	for _, j := range pending[:min(len(pending), maxCandidates)] {
		candidates = append(candidates, fmt.Sprintf("%d (node %s)", j.Id, j.WorkflowNode))
	}
	return 0, status.Errorf(codes.FailedPrecondition, "%d approvals are pending in workflow job %d; give the id of one, such as %s",
		len(pending), id, strings.Join(candidates, " or "))
}

// stillToCome tells someone who is early what to wait for. It is empty if the run has no approval of its own ahead.
func (s *approvalServer) stillToCome(ctx context.Context, workflow *storev1.Job) string {
	if workflow.Status == job.Pending {
		return fmt.Sprintf("it has not started, and `outlast why %d` says why", workflow.Id)
	}
	if workflow.Status != job.Running || workflow.CanceledBy != "" {
		return ""
	}
	plan, err := s.planner.planOf(ctx, workflow)
	if err != nil || plan.flaw != "" {
		return ""
	}
	for _, node := range plan.graph.Nodes() {
		if step := record.Steps.Get(s.journal, keyOf(workflow, node)); node.Approval != nil && !step.GetDoNotRun() && !job.Ended(step.GetOutcome()) {
			return fmt.Sprintf("%s is not reached yet, and `outlast logs -f %d` shows when it is", node.Id, workflow.Id)
		}
	}
	return ""
}

// pendingIn looks through nested workflows too.
func (s *approvalServer) pendingIn(ctx context.Context, workflow *storev1.Job) (pending []*storev1.Job, err error) {
	for next := []*storev1.Job{workflow}; len(next) > 0; next = next[1:] {
		switch j := next[0]; {
		case j.GetApproval() != nil && j.Status == job.Pending:
			pending = append(pending, j)
		case j.GetKind() == outlastv1.JobKind_workflow_job && j.Status == job.Running:
			plan, err := s.planner.planOf(ctx, j)
			if err != nil {
				return nil, err
			}
			for _, id := range plan.runningJobs(s.journal, j) {
				next = append(next, record.Jobs.Get(s.journal, id))
			}
		}
	}
	return pending, nil
}

func (m *manager) expireApproval(ctx context.Context, id int64, _ []struct{}) error {
	return m.journal.React(ctx, func(tx *journal.Tx) error {
		if j := record.Jobs.Edit(tx, id); approval.Expire(j, time.Now()) {
			record.Jobs.Put(tx, id, j)
		}
		return nil
	})
}

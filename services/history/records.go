package history

import (
	"context"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/services/history/internal/store"
)

// records are what is known of one job, from the live records or from the store.
type records struct {
	job  *storev1.Job
	spec *storev1.JobSpec
	// output is looked up only once the job has ended, as it changes every second before.
	output *storev1.Output
	// step returns a workflow's node and its job. Either may be nil.
	step func(node string) (*storev1.WorkflowStep, *storev1.Job, error)
}

// liveRecords finds nothing for a workflow that has ended, as its nodes' jobs may retire before it.
func liveRecords(tx *journal.Tx, id int64) (found records, ok bool) {
	found = records{job: record.Jobs.Get(tx, id), spec: record.Specs.Get(tx, id)}
	if job.Ended(found.job.GetStatus()) {
		found.output = record.Outputs.Get(tx, found.job.Attempt.GetId())
	}
	found.step = func(node string) (*storev1.WorkflowStep, *storev1.Job, error) {
		step := record.Steps.Get(tx, record.StepKey{Workflow: id, Node: node})
		if step.GetJobId() == 0 {
			return step, nil, nil
		}
		return step, record.Jobs.Get(tx, step.JobId), nil
	}
	return found, found.job != nil && found.spec != nil && (found.job.Kind != outlastv1.JobKind_workflow_job || !job.Ended(found.job.Status))
}

func storedRecords(ctx context.Context, s *store.Store, id int64) (found records, err error) {
	if found.job, err = s.Job(ctx, id); err != nil {
		return found, err
	}
	specs, err := store.Parts[storev1.JobSpec](ctx, s, id, record.Specs.Kind())
	if err != nil {
		return found, err
	}
	outputs, err := store.Parts[storev1.Output](ctx, s, id, record.Outputs.Kind())
	if err != nil {
		return found, err
	}
	steps, err := store.Parts[storev1.WorkflowStep](ctx, s, id, record.Steps.Kind())
	found.spec, found.output = specs[""], outputs[found.job.Attempt.GetId()]
	found.step = func(node string) (*storev1.WorkflowStep, *storev1.Job, error) {
		step := steps[node]
		if step.GetJobId() == 0 {
			return step, nil, nil
		}
		child, err := s.Job(ctx, step.JobId)
		return step, child, err
	}
	return found, err
}

type recallServer struct {
	clusterv1.UnimplementedHistoryServiceServer
	projection *projection
}

func (r *recallServer) Recall(ctx context.Context, request *clusterv1.RecallRequest) (*clusterv1.RecallResponse, error) {
	if err := r.projection.journal.Sync(ctx); err != nil {
		return nil, err
	}
	s, err := r.projection.currentFor(ctx, request.JobId)
	if err != nil {
		return nil, err
	}
	j, err := s.Job(ctx, request.JobId)
	if err != nil {
		return nil, err
	}
	outputs, err := store.Parts[storev1.Output](ctx, s, j.Id, record.Outputs.Kind())
	return &clusterv1.RecallResponse{Job: j, Output: outputs[j.Attempt.GetId()]}, err
}

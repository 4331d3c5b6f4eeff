package history

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// records are what is known of one job, from the live records or from the store.
type records struct {
	job  *storev1.Job
	spec *storev1.JobSpec
	pins *storev1.Pins
	// outputs has only those of attempts that have ended, as they change every second before.
	outputs map[string]*storev1.Output
	// step returns a workflow's node and its job. Either may be nil.
	step func(node string) (*storev1.WorkflowStep, *storev1.Job, error)
}

// liveRecords finds nothing for a workflow that has ended, as its nodes' jobs may retire before it.
func liveRecords(tx *journal.Tx, id int64) (found records, ok bool) {
	found = records{job: record.Jobs.Get(tx, id), spec: record.Specs.Get(tx, id), pins: record.Pins.Get(tx, id), outputs: map[string]*storev1.Output{}}
	for i, attempt := range job.Attempts(found.job) {
		if job.Ended(found.job.Status) || i < len(found.job.EarlierAttempts) {
			found.outputs[attempt] = record.Outputs.Get(tx, attempt)
		}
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

// stored finds any job, live or retired, in the store. One that the caller may not see is not there.
func (s *jobServer) stored(ctx context.Context, id int64) (found records, err error) {
	recalled, err := s.projection.recall(ctx, id, true)
	if err != nil {
		return found, err
	}
	if err := access.Of(ctx).RequireOnJob(access.Read, recalled.Job); err != nil {
		return found, blameRetention(s.journal, err)
	}
	found = records{job: recalled.Job, spec: recalled.Spec, outputs: recalled.Outputs}
	if found.job.RootId == 0 { // A job within a workflow shows only its own revisions.
		found.pins = recalled.Pins
	}
	found.step = func(node string) (*storev1.WorkflowStep, *storev1.Job, error) {
		step := recalled.Steps[node]
		if step.GetJobId() == 0 {
			return step, nil, nil
		}
		child, err := s.projection.store.Job(ctx, step.JobId)
		if status.Code(err) == codes.NotFound { // Retention took it first.
			return step, nil, nil
		}
		return step, child, err
	}
	return found, nil
}

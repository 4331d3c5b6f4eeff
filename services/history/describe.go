package history

import (
	"cmp"
	"context"
	"fmt"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/launch"
	"github.com/outlast-run/outlast/pkg/record"
)

// summarize adds to a job's own record what its node's says about it.
func summarize(from journal.Reader, j *storev1.Job) *outlastv1.Job {
	summary := job.Summary(j)
	if j.Status != job.Running || j.Attempt == nil {
		return summary
	}
	switch node := record.Nodes.Get(from, j.Attempt.Node); {
	case node.GetDataId() != j.Attempt.Claim.GetDataId():
		summary.Explanation = fmt.Sprintf("node %s is back with another data folder than the one that has this job, so its fate is unknown", j.Attempt.Node)
	case node.GetState() != outlastv1.NodeState_ready:
		summary.Explanation = fmt.Sprintf("node %s is unreachable; the job is taken to run on, and its result is recorded when the node is back", j.Attempt.Node)
	}
	return summary
}

// describe gives a job in full.
func (s *jobServer) describe(ctx context.Context, tx *journal.Tx, found records) (*outlastv1.Job, error) {
	described := summarize(tx, found.job)
	described.Timeline = found.job.Timeline
	artifacts, err := s.blobs.Get(ctx, found.job.Artifacts)
	if err != nil {
		return nil, err
	}
	template, err := s.definitions.Decode(ctx, found.spec.GetTemplate())
	if err != nil {
		return nil, err
	}
	variables, err := launch.Variables(ctx, s.blobs, template, found.spec)
	if err != nil {
		return nil, err
	}
	described.Artifacts, described.ExtraVars = string(artifacts), string(variables.JSON())
	if template.GetJobTemplate().GetPlaybook() != "" {
		described.Limit, described.JobTags, described.JobType = launch.Prompted(template.GetJobTemplate(), found.spec)
	}

	for _, node := range template.GetWorkflowTemplate().GetNodes() {
		step, child, err := found.step(node.Id)
		if err != nil {
			return nil, err
		}
		described.Nodes = append(described.Nodes, &outlastv1.WorkflowNode{
			Id:       node.Id,
			Template: node.Template,
			JobId:    step.GetJobId(),
			// A workflow that was canceled in the queue reached no node.
			DoNotRun:     step.GetDoNotRun() || step == nil && job.Ended(found.job.Status),
			Status:       cmp.Or(step.GetOutcome(), child.GetStatus()),
			Explanation:  cmp.Or(step.GetExplanation(), child.GetExplanation()),
			Started:      child.GetStarted(),
			Finished:     child.GetFinished(),
			SuccessNodes: node.SuccessNodes,
			FailureNodes: node.FailureNodes,
			AlwaysNodes:  node.AlwaysNodes,
		})
	}
	return described, nil
}

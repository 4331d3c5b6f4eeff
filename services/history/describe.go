package history

import (
	"cmp"
	"context"
	"encoding/hex"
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
	node := record.Nodes.Get(from, j.Attempt.Node)
	if !job.Away(j, node) {
		return summary
	}
	switch {
	case node.GetDataId() != j.Attempt.Claim.GetDataId():
		summary.Explanation = fmt.Sprintf("node %s is back with another data folder than the one that has this job, so its fate is unknown; "+
			"if that folder is gone for good, `outlast cancel --force %d` gives the job up", j.Attempt.Node, j.Id)
	case j.CanceledBy != "":
		summary.Explanation = fmt.Sprintf("node %s is unreachable; the job is canceled when the node is back", j.Attempt.Node)
	default:
		summary.Explanation = fmt.Sprintf("node %s is unreachable; the job is taken to run on, and its result is recorded when the node is back", j.Attempt.Node)
	}
	return summary
}

func receiptOf(output *storev1.Output) *outlastv1.Receipt {
	if !output.GetComplete() {
		return nil
	}
	receipt := &outlastv1.Receipt{StoredBytes: output.Stored.GetBytes(), WrittenBytes: output.WrittenBytes, WrittenSha256: hex.EncodeToString(output.WrittenSha256)}
	if !output.Damaged {
		receipt.StoredSha256 = hex.EncodeToString(output.Hash)
		receipt.Verified = receipt.StoredBytes == receipt.WrittenBytes && receipt.StoredSha256 == receipt.WrittenSha256
	}
	return receipt
}

// describe gives a job in full.
func (s *jobServer) describe(ctx context.Context, tx *journal.Tx, found records) (*outlastv1.Job, error) {
	described := summarize(tx, found.job)
	described.Timeline, described.Receipt = found.job.Timeline, receiptOf(found.output)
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

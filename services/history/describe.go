package history

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/tracing"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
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
	case j.Attempt.Pod.GetAbsentMachine() != "":
		summary.Explanation = fmt.Sprintf("its pod was deleted, but machine %s has not confirmed that it stopped, and may be down or cut off; "+
			"the job ends when that machine is back or its Node is deleted, and `outlast cancel --force %d` gives it up", j.Attempt.Pod.AbsentMachine, j.Id)
	case j.Attempt.Pod != nil:
		summary.Explanation = fmt.Sprintf("%s, the agent of its container group, is unreachable; its pod runs on without it", j.Attempt.Node)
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
	j := found.job
	described := summarize(tx, j)
	described.Timeline, described.Receipt, described.Timeout = j.Timeline, receiptOf(found.outputs[j.Attempt.GetId()]), j.Timeout
	if s.traced {
		described.TraceId = tracing.TraceID(s.journal.ID(), j)
	}
	for _, earlier := range j.EarlierAttempts {
		attempt := proto.CloneOf(earlier.Summary)
		attempt.Receipt = receiptOf(found.outputs[earlier.Id])
		described.EarlierAttempts = append(described.EarlierAttempts, attempt)
	}
	if pinned := found.pins.GetProjects(); len(pinned) > 0 {
		described.Revisions = job.Revisions(pinned)
	}
	artifacts, err := launch.ReadVariables(ctx, s.blobs, j.Artifacts)
	if err != nil {
		return nil, err
	}
	if artifacts.Len() > 0 {
		described.Artifacts = string(launch.ShownArtifacts(artifacts).JSON())
	}
	template, err := s.definitions.Decode(ctx, found.spec.GetTemplate())
	if err != nil {
		return nil, err
	}
	if err := s.describeSpec(ctx, described, template, found.spec); err != nil {
		return nil, err
	}
	for _, node := range launch.Graph(j, template).GetNodes() {
		step, child, err := found.step(node.Id)
		if err != nil {
			return nil, err
		}
		described.Nodes = append(described.Nodes, describeNode(j, node, step, child))
	}
	return described, nil
}

// describeSpec adds what a job runs with.
func (s *jobServer) describeSpec(ctx context.Context, described *outlastv1.Job, template *outlastv1.Definition, spec *storev1.JobSpec) error {
	scope, err := launch.ScopeOf(ctx, s.blobs, template, spec)
	if err != nil {
		return err
	}
	described.ExtraVars, described.Credentials = string(scope.Shown().JSON()), spec.GetCredentials()
	if workflow := template.GetWorkflowTemplate(); workflow != nil {
		passed := prompt.Passed(workflow, spec.GetPrompts())
		described.Limit, described.JobTags, described.SkipTags = passed.GetLimit(), passed.GetJobTags(), passed.GetSkipTags()
	}
	if run := prompt.Apply(template.GetJobTemplate(), spec.GetPrompts()); run != nil && len(run.Command) == 0 {
		described.Limit, described.JobTags, described.SkipTags = run.Limit, run.JobTags, run.SkipTags
		described.JobType, described.DiffMode, described.BecomeEnabled = cmp.Or(run.JobType, outlastv1.JobType_run), run.DiffMode, run.BecomeEnabled
		described.Verbosity, described.Forks = run.Verbosity, run.Forks
	}
	args, err := s.blobs.Get(ctx, spec.GetModuleArgs())
	described.ModuleArgs = string(args)
	return err
}

// describeNode takes nil for a step that was not reached, and for a job that is not there.
func describeNode(workflow *storev1.Job, node *outlastv1.WorkflowTemplateNode, step *storev1.WorkflowStep, child *storev1.Job) *outlastv1.WorkflowNode {
	// A run that is canceled or times out writes nothing for the nodes that it will never start.
	unreached := step.GetJobId() == 0 && !job.Ended(step.GetOutcome()) && (job.Ended(workflow.Status) || workflow.CanceledBy != "")
	described := &outlastv1.WorkflowNode{
		Id:           node.Id,
		Template:     cmp.Or(node.Template, node.UpdateProject, node.UpdateInventory),
		Kind:         outlastv1.JobKind_job,
		JobId:        step.GetJobId(),
		Kept:         step.GetKept(),
		DoNotRun:     step.GetDoNotRun() || unreached,
		Status:       cmp.Or(step.GetOutcome(), child.GetStatus()),
		Explanation:  cmp.Or(step.GetExplanation(), child.GetExplanation()),
		Created:      child.GetCreated(),
		Started:      child.GetStarted(),
		Finished:     child.GetFinished(),
		SuccessNodes: node.SuccessNodes,
		FailureNodes: node.FailureNodes,
		AlwaysNodes:  node.AlwaysNodes,
	}
	switch {
	case node.Approval != nil:
		described.Kind, described.Template = outlastv1.JobKind_workflow_approval, workflow.Template
	case node.UpdateProject != "":
		described.Kind = outlastv1.JobKind_project_update
	case node.UpdateInventory != "":
		described.Kind = outlastv1.JobKind_inventory_update
	case node.TemplateKind == outlastv1.DefinitionKind_workflow_template:
		described.Kind = outlastv1.JobKind_workflow_job
	}
	return described
}

package job

import (
	"cmp"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Summary is a job as the API lists it: what its own record says, without the timeline.
func Summary(j *storev1.Job) *outlastv1.Job {
	summary := &outlastv1.Job{
		Id:              j.Id,
		Kind:            j.Kind,
		Status:          j.Status,
		Explanation:     j.Explanation,
		Template:        j.Template,
		Organization:    j.Organization,
		Node:            j.Attempt.GetNode(),
		Group:           j.Attempt.GetGroup(),
		ExitCode:        j.ExitCode,
		LaunchType:      j.LaunchType,
		LaunchedBy:      j.LaunchedBy,
		Created:         j.Created,
		Started:         j.Started,
		Finished:        j.Finished,
		CancelRequested: j.CanceledBy != "",
		GivenUp:         j.GivenUp,
		WorkflowJobId:   j.WorkflowId,
		WorkflowNode:    j.WorkflowNode,
		ScmRevision:     j.Fetched.GetRevision(),
		Priority:        j.Priority,
		Labels:          j.Labels,
		Project:         j.Project,
		Inventory:       j.Inventory,
		Impact:          j.Impact,
		Locks:           j.Locks,
		JobSliceCount:   j.SliceCount,
		JobSliceNumber:  j.SliceNumber,
		RelaunchOf:      j.RelaunchOf,
		Attempt:         int32(len(j.EarlierAttempts)) + 1,
		MaxAttempts:     j.Retry.GetRetries() + 1,
		Revisions:       Revisions(j.Inputs),
		Approval:        j.Approval,
		Schedule:        j.Schedule,
	}
	if NeedsNode(j) {
		summary.InstanceGroups = j.InstanceGroups
		summary.ExecutionEnvironment, summary.Pod = cmp.Or(j.Attempt.GetImage(), j.ExecutionEnvironment), PodName(j.Attempt.GetPod())
	} else {
		summary.MaxAttempts = 1 // A sliced job's retries are those of its slices.
	}
	if j.Kind == outlastv1.JobKind_inventory_update {
		summary.InventorySource = j.Part
	}
	for _, input := range j.Inputs {
		if j.Approval == nil {
			summary.ScmRevision = cmp.Or(summary.ScmRevision, input.Fetched.GetRevision())
		}
		if input.UpdateId != 0 {
			summary.Dependencies = append(summary.Dependencies, input.UpdateId)
		}
	}
	return summary
}

// Revisions shows the projects among some inputs.
func Revisions(inputs []*storev1.Input) (revisions []*outlastv1.ProjectRevision) {
	for _, input := range inputs {
		if input.Kind == outlastv1.DefinitionKind_project {
			revision := cmp.Or(input.Fetched.GetRevision(), input.Fetched.GetArchive())
			revisions = append(revisions, &outlastv1.ProjectRevision{Project: input.Name, ScmBranch: input.Part, Revision: revision})
		}
	}
	return revisions
}

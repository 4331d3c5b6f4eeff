package job

import (
	"cmp"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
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
	}
	for _, use := range j.Projects {
		summary.ScmRevision = cmp.Or(summary.ScmRevision, use.Revision)
		if use.UpdateId != 0 {
			summary.Dependencies = append(summary.Dependencies, use.UpdateId)
		}
	}
	return summary
}

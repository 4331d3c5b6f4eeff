package wording

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/notice"
)

// Sample makes up a job for a test that somebody asks for.
func Sample(target record.Ref, event outlastv1.Notification_Event, by string, now time.Time) Facts {
	at := timestamppb.New(now)
	j := &storev1.Job{
		Kind: outlastv1.JobKind_job, Template: "test of " + target.Name, Organization: target.Organization, Status: job.Failed,
		LaunchType: outlastv1.LaunchType_manual, LaunchedBy: by, Created: at, Started: at, Finished: at, Explanation: "this is a test, and no job has run",
	}
	switch event {
	case outlastv1.Notification_success, outlastv1.Notification_approval_approved:
		j.Status = job.Successful
	case outlastv1.Notification_approval_canceled:
		j.Status = job.Canceled
	}
	if event >= outlastv1.Notification_approval_needed {
		j.Kind, j.WorkflowNode, j.Started = outlastv1.JobKind_workflow_approval, "test", nil
		j.Approval = &outlastv1.Approval{Description: j.Explanation}
	}
	return Facts{Message: notice.Message{Job: j, Event: event, At: now, Target: target}, Test: true}
}

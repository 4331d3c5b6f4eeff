package graph

import (
	"fmt"
	"strings"
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
)

// maxNamed is how many failed nodes an explanation names.
const maxNamed = 5

// Result returns the status of a workflow job, which is Running while its run has anything to wait for.
// A failure counts only if its node has no failure or always edge.
func Result(workflow *storev1.Job, run *storev1.WorkflowRun) (status job.Status, explanation string) {
	switch {
	case run.OpenJobs > 0, run.OpenNodes > 0 && !Stopped(run):
		return job.Running, ""
	case run.TimedOut:
		return job.Failed, fmt.Sprintf("it timed out after %s, so its jobs were canceled; raise the workflow's timeout if it needs longer",
			time.Duration(workflow.Timeout)*time.Second)
	case run.Canceled:
		return job.Canceled, "canceled by " + workflow.CanceledBy
	case run.UnhandledCount == 0:
		return job.Successful, ""
	}
	named, plural, have := strings.Join(run.Unhandled, ", "), "", "has"
	if run.UnhandledCount > 1 {
		plural, have = "s", "have"
	}
	if more := int(run.UnhandledCount) - len(run.Unhandled); more > 0 {
		named += fmt.Sprintf(" and %d more", more)
	}
	if workflow.SliceCount > 0 {
		return job.Failed, fmt.Sprintf("slice%s %s of %d did not succeed", plural, named, workflow.SliceCount)
	}
	return job.Failed, fmt.Sprintf("node%s %s did not succeed, and %s no failure or always edge", plural, named, have)
}

package graph

import (
	"fmt"
	"slices"
	"strings"
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
)

// maxNamed is how many failed nodes an explanation names.
const maxNamed = 5

// Ending tells how a node ended, and why.
type Ending func(node string) (outcome job.Status, reason string)

// Result returns the status of a workflow job, which is Running while its run has anything to wait for.
// It asks for the ending of only the few nodes that it names.
func Result(workflow *storev1.Job, run *storev1.WorkflowRun, ending Ending) (status job.Status, explanation string) {
	switch {
	case run.OpenJobs > 0, run.OpenNodes > 0 && !Stopped(run):
		return job.Running, ""
	case run.TimedOut:
		return job.Failed, fmt.Sprintf("it timed out after %s, so its jobs were canceled; raise the workflow's timeout if it needs longer",
			time.Duration(workflow.Timeout)*time.Second)
	case run.Canceled:
		return job.Canceled, "canceled by " + workflow.CanceledBy
	case run.UnhandledCount == 0:
		return job.Successful, explainNodes(run.Handled, run.HandledCount, " failed and was handled", ending)
	case workflow.SliceCount > 0:
		return job.Failed, explainSlices(run, workflow.SliceCount, ending)
	default:
		return job.Failed, explainNodes(run.Unhandled, run.UnhandledCount, " failed", ending)
	}
}

func explainNodes(named []string, count int32, verb string, ending Ending) string {
	var parts []string
	for _, id := range named {
		if outcome, reason := ending(id); outcome == job.Successful {
			parts = append(parts, because("in "+id, reason))
		} else {
			parts = append(parts, because(id+verb, reason))
		}
	}
	if more := int(count) - len(named); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}

func explainSlices(run *storev1.WorkflowRun, total int32, ending Ending) string {
	named := strings.Join(run.Unhandled, ", ")
	if run.UnhandledCount == 1 {
		_, reason := ending(named)
		return because(fmt.Sprintf("slice %s of %d did not succeed", named, total), reason)
	}
	if more := int(run.UnhandledCount) - len(run.Unhandled); more > 0 {
		named += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("slices %s of %d did not succeed", named, total)
}

func because(statement, reason string) string {
	if reason == "" {
		return statement
	}
	return statement + ": " + reason
}

// withNamed keeps the lowest few ids, so that the explanation does not depend on which ended first.
func withNamed(named []string, id string) []string {
	named = slices.SortedFunc(slices.Values(append(named, id)), compareIDs)
	return named[:min(len(named), maxNamed)]
}

package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// facts is a table of names and values. What is not set gets no row, so a plain job has few.
type facts struct{ display.Table }

func newFacts() *facts { return &facts{display.Table{Indent: 2}} }

// add gives each line of value a row.
func (f *facts) add(name, value string) {
	for line := range strings.Lines(value) {
		f.addSpan(name, display.Plain.Text(strings.TrimRight(line, "\r\n")))
		name = ""
	}
}

func (f *facts) addSpan(name string, value display.Span) { f.Add(display.Dim.Text(name), value) }

func (f *facts) addIf(holds bool, name, format string, args ...any) {
	if holds {
		f.add(name, fmt.Sprintf(format, args...))
	}
}

func jobFacts(job *outlastv1.Job, now time.Time) display.Table {
	f := newFacts()
	f.add("Kind", jobKindWords[job.Kind])
	f.add("Organization", unlessDefault(job.Organization))
	f.add("Part of", partOf(job))
	f.addIf(job.JobSliceNumber > 0, "Slice", "%d of %d", job.JobSliceNumber, job.JobSliceCount)
	f.addIf(job.JobSliceNumber == 0 && job.JobSliceCount > 0, "Slices", "%d", job.JobSliceCount)
	f.addIf(job.RelaunchOf != 0, "Relaunch of", "job %d", job.RelaunchOf)
	f.add("Labels", strings.Join(job.Labels, ", "))
	f.addProgress(job, now)
	f.addApproval(job)
	f.addPlacement(job)
	f.addRevisions(job)
	f.addSettings(job)
	f.add("Trace", job.TraceId)
	return f.Table
}

func partOf(job *outlastv1.Job) string {
	if job.WorkflowJobId == 0 {
		return ""
	}
	return fmt.Sprintf("job %d, as its node %s", job.WorkflowJobId, job.WorkflowNode)
}

func (f *facts) addProgress(job *outlastv1.Job, now time.Time) {
	f.add("Launched", display.Date(job.Created))
	f.add("Launched by", job.LaunchedBy)
	if job.Approval.GetDecidedBy() == "" {
		f.add("Finished", display.Date(job.Finished))
	}
	if lifecycle.Ended(job.Status) {
		f.add("Took", display.Took(job.Started, job.Finished, now))
	} else {
		f.add("Running for", display.Took(job.Started, nil, now))
		f.addIf(job.CancelRequested, "Cancel", "requested")
	}
	f.addIf(job.GivenUp, "Given up", "it was ended without word from its node")
	f.addIf(job.MaxAttempts > 1, "Attempt", "%d of %d", job.Attempt, job.MaxAttempts)
}

func (f *facts) addApproval(job *outlastv1.Job) {
	approval := job.Approval
	f.add("Description", approval.GetDescription())
	if !lifecycle.Ended(job.Status) {
		f.add("Expires", display.Deadline(approval.GetExpires(), time.Now()))
	}
	f.addIf(approval.GetDecidedBy() != "", "Decided", "%s, by %s", display.Date(job.Finished), approval.GetDecidedBy())
	f.add("Comment", approval.GetComment())
}

func (f *facts) addPlacement(job *outlastv1.Job) {
	f.add("Place in queue", display.Place(job.Wait))
	f.addIf(job.Priority != 0, "Priority", "%d", job.Priority)
	f.add("Locks", strings.Join(job.Locks, ", "))
	f.addIf(job.Status == lifecycle.Pending && len(job.InstanceGroups) > 0, "Needs", "a capacity of %d in %s", job.Impact, strings.Join(job.InstanceGroups, " or "))
	f.add("Node", job.Node)
	f.add("Group", job.Group)
	f.add("Pod", job.Pod)
	f.add("Image", job.ExecutionEnvironment)
	f.addIf(job.ExitCode != nil, "Exit code", "%d", job.GetExitCode())
}

func (f *facts) addRevisions(job *outlastv1.Job) {
	var lines []string
	for _, revision := range job.Revisions {
		// A name may hold a line break, which must not pass for another project.
		lines = append(lines, display.Printable(display.Revision(revision)))
	}
	f.add("Project", strings.Join(lines, "\n"))
	if !slices.ContainsFunc(job.Revisions, func(r *outlastv1.ProjectRevision) bool { return r.Revision == job.ScmRevision }) {
		f.add("Revision", job.ScmRevision)
	}
}

func (f *facts) addSettings(job *outlastv1.Job) {
	f.add("Inventory", job.Inventory)
	f.add("Source", job.InventorySource)
	for _, id := range job.Dependencies {
		f.add("Update", fmt.Sprint("job ", id))
	}
	f.add("Credentials", strings.Join(job.Credentials, ", "))
	f.add("Arguments", job.ModuleArgs)
	f.add("Limit", job.Limit)
	f.add("Tags", job.JobTags)
	f.add("Skipped tags", job.SkipTags)
	f.addIf(job.JobType == outlastv1.JobType_check, "Mode", "check: it changes nothing")
	f.addIf(job.DiffMode, "Diff", "yes")
	f.addIf(job.BecomeEnabled, "Become", "yes")
	f.addIf(job.Verbosity != 0, "Verbosity", "%d", job.Verbosity)
	f.addIf(job.Forks != 0, "Forks", "%d", job.Forks)
	f.addIf(job.Timeout != 0, "Timeout", "%s", time.Duration(job.Timeout)*time.Second)
}

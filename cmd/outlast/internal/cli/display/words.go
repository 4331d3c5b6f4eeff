package display

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/timestamppb"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Name says in a few words what a job runs.
func Name(job *outlastv1.Job) string {
	switch {
	case job.Kind == outlastv1.JobKind_project_update:
		return "update of project " + job.Template
	case job.InventorySource != "":
		return "update of inventory " + job.Template + ", source " + job.InventorySource
	case job.Kind == outlastv1.JobKind_inventory_update:
		return "update of inventory " + job.Template
	case job.Kind == outlastv1.JobKind_ad_hoc_command:
		return job.Template + " on " + job.Inventory
	case job.Kind == outlastv1.JobKind_workflow_approval:
		return "approval in " + job.Template
	case job.JobSliceNumber > 0:
		return fmt.Sprintf("%s, slice %d of %d", job.Template, job.JobSliceNumber, job.JobSliceCount)
	}
	return job.Template
}

// Because returns an explanation to follow a statement, or nothing if there is none.
func Because(explanation string) Span {
	if explanation == "" {
		return Span{}
	}
	return Plain.Text(": " + explanation)
}

// Date writes a moment in the local zone, or nothing for nil.
func Date(at *timestamppb.Timestamp) string {
	if at == nil {
		return ""
	}
	return at.AsTime().Local().Format("2006-01-02 15:04:05 MST")
}

// Deadline is Date, with the time that is left.
func Deadline(at *timestamppb.Timestamp, now time.Time) string {
	if at == nil {
		return ""
	}
	return Date(at) + ", in " + Duration(at.AsTime().Sub(now))
}

// Place gives a job's place in the queue, such as "2nd of 5", or nothing if it has none.
func Place(wait *outlastv1.Wait) string {
	if wait.GetPlace() == 0 {
		return ""
	}
	return fmt.Sprintf("%s of %d", humanize.Ordinal(int(wait.Place)), wait.QueueLength)
}

// Revision names a project and its content. A commit is whole, so that it can be pasted and compared.
func Revision(r *outlastv1.ProjectRevision) string {
	name := r.Project
	if r.ScmBranch != "" {
		name += " (" + r.ScmBranch + ")"
	}
	switch {
	case r.Revision == "":
		return name + ", not fetched"
	case strings.HasPrefix(r.Revision, "sha256:"):
		return fmt.Sprintf("%s, as uploaded (%.19s…)", name, r.Revision)
	}
	return name + " at " + r.Revision
}

// Decision is the look of a job's status, in an approval's own words where it has them.
func Decision(job *outlastv1.Job) Look {
	look := LookOf(job.Status)
	switch {
	case job.Approval.GetTimedOut():
		look.Word = "timed out"
	case job.Approval.GetDecidedBy() == "":
	case job.Status == outlastv1.JobStatus_successful:
		look.Word = "approved"
	default:
		look.Word = "denied"
	}
	return look
}

// HowToDecide gives the commands that decide an approval.
func HowToDecide(id int64) string {
	return fmt.Sprintf("To decide: outlast approve %d, or outlast deny %[1]d", id)
}

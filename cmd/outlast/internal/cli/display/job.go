package display

import (
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Look is how a status is shown. The mark and the word carry it where there is no colour.
type Look struct {
	Tone       Tone
	Mark, Word string
}

// LookOf returns a status's look.
func LookOf(status outlastv1.JobStatus) Look {
	word := status.String()
	switch status {
	case outlastv1.JobStatus_running:
		return Look{Cyan, "▸", word}
	case outlastv1.JobStatus_successful:
		return Look{Green, "✓", word}
	case outlastv1.JobStatus_failed, outlastv1.JobStatus_error:
		return Look{Red, "✗", word}
	case outlastv1.JobStatus_canceled:
		return Look{Yellow, "⊘", word}
	default:
		return Look{Yellow, "○", word}
	}
}

// Span returns the mark and the word.
func (l Look) Span() Span { return l.Tone.Text(l.Mark + " " + l.Word) }

// Run is a job, or one of its earlier attempts.
type Run interface {
	GetNode() string
	GetStarted() *timestamppb.Timestamp
	GetFinished() *timestamppb.Timestamp
	GetReceipt() *outlastv1.Receipt
}

// ReceiptOf says whether the stored output is what the node wrote. No receipt is expected of a run
// that has not ended, or that was on no node.
func ReceiptOf(run Run) (look Look, expected bool) {
	node := run.GetNode()
	written := "what node " + node + " wrote"
	switch receipt := run.GetReceipt(); {
	case receipt == nil:
		return Look{Yellow, "?", "The stored output may not be whole: node " + node + " has not said what it wrote."},
			node != "" && run.GetStarted() != nil && run.GetFinished() != nil
	case receipt.Verified:
		return Look{Green, "✓", "The stored output is exactly " + written + "."}, true
	case receipt.StoredSha256 == "":
		return Look{Red, "✗", "The stored output is damaged, and is not " + written + "."}, true
	case receipt.WrittenSha256 == "":
		return Look{Yellow, "?", "The stored output may not be whole: node " + node + " lost part of what it wrote."}, true
	default:
		return Look{Red, "✗", "The stored output differs from " + written + "."}, true
	}
}

// Took says how long something ran, or has run so far. It is empty if it never started.
func Took(started, finished *timestamppb.Timestamp, now time.Time) string {
	if started == nil {
		return ""
	}
	if finished != nil {
		now = finished.AsTime()
	}
	return Duration(now.Sub(started.AsTime()))
}

// Duration gives d with no more precision than a person wants.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0); {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Truncate(100*time.Millisecond).Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	case d < day:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	default:
		return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
	}
}

// ID writes a job's id, or nothing for 0.
func ID(id int64) string {
	if id == 0 {
		return ""
	}
	return strconv.FormatInt(id, 10)
}

// LookOfNode returns the look of a workflow's node.
func LookOfNode(node *outlastv1.WorkflowNode) Look {
	switch {
	case node.DoNotRun:
		return Look{Dim, "–", "not run"}
	case node.Kept:
		return Look{Green, "✓", "kept"}
	case node.Status == outlastv1.JobStatus_job_status_unspecified:
		return Look{Dim, "·", "not reached"}
	}
	return LookOf(node.Status)
}

// NameOfNode is Name for a workflow's node.
func NameOfNode(node *outlastv1.WorkflowNode) string {
	if node.Kind == outlastv1.JobKind_workflow_approval {
		return "(approval)"
	}
	return Name(&outlastv1.Job{Kind: node.Kind, Template: node.Template})
}

// WorkflowNodes lays out how far each node has come.
func WorkflowNodes(nodes []*outlastv1.WorkflowNode, now time.Time) Table {
	table := Table{Indent: 2, Header: []string{"NODE", "TEMPLATE", "JOB", "STATUS", "TOOK", ""}}
	for _, node := range nodes {
		table.Add(Plain.Text(node.Id), Plain.Text(NameOfNode(node)), Plain.Text(ID(node.JobId)), LookOfNode(node).Span(),
			Plain.Text(Took(node.Started, node.Finished, now)), Dim.Text(node.Explanation))
	}
	return table
}

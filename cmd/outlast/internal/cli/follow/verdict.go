package follow

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// verdict says how a job ended, in how long and why, such as "✗ failed after 2.1s: it exited with 3".
func verdict(subject string, job *outlastv1.Job) []display.Span {
	verb, preposition, explanation := pastTense(job.Status), " after ", job.Explanation
	look := display.Decision(job)
	switch {
	case job.Approval.GetDecidedBy() != "":
		verb, explanation = "was "+look.Word+" by "+job.Approval.DecidedBy, job.Approval.Comment
	case job.Status == outlastv1.JobStatus_successful:
		preposition = " in "
	case job.Status == outlastv1.JobStatus_canceled && strings.HasPrefix(explanation, "canceled by "):
		verb, explanation = "was "+explanation, ""
	}
	if job.Started != nil {
		verb += preposition + display.Took(job.Started, job.Finished, time.Now())
		if job.Attempt > 1 {
			verb += fmt.Sprintf(", on attempt %d of %d", job.Attempt, job.MaxAttempts)
		}
	}
	return []display.Span{look.Tone.Text(look.Mark + " " + subject + verb), display.Because(explanation)}
}

// canGoOn holds for a workflow that failed at one of its nodes.
func canGoOn(job *outlastv1.Job) bool {
	return job.Status == outlastv1.JobStatus_failed && slices.ContainsFunc(job.Nodes, func(node *outlastv1.WorkflowNode) bool {
		return lifecycle.Ended(node.Status) && node.Status != outlastv1.JobStatus_successful
	})
}

func pastTense(status outlastv1.JobStatus) string {
	switch status {
	case outlastv1.JobStatus_successful:
		return "succeeded"
	case outlastv1.JobStatus_error:
		return "ended in error"
	case outlastv1.JobStatus_canceled:
		return "was canceled"
	default:
		return status.String()
	}
}

func retried(job *outlastv1.Job, attempt *outlastv1.Attempt) []display.Span {
	return []display.Span{
		display.Yellow.Textf("↻ attempt %d of %d %s, so it is retried", attempt.Number, job.MaxAttempts, pastTense(attempt.Status)),
		display.Because(attempt.Explanation),
	}
}

// markRetries has each earlier attempt after the first few told of where its output ends.
func markRetries(on *lane, job *outlastv1.Job, skipped int) {
	var end int64
	for i, attempt := range job.EarlierAttempts {
		if end += attempt.Receipt.GetStoredBytes(); i < skipped {
			continue
		}
		if look, doubtful := doubt(attempt); doubtful {
			on.remarkAt(end, look.Span())
		}
		on.remarkAt(end, retried(job, attempt)...)
	}
}

// warnUnlessWhole keeps the output just shown from being taken for all that was written.
func warnUnlessWhole(shownOn *lane, run display.Run) {
	if look, doubtful := doubt(run); doubtful {
		shownOn.remark(look.Span())
	}
}

func doubt(run display.Run) (look display.Look, doubtful bool) {
	look, expected := display.ReceiptOf(run)
	return look, expected && !run.GetReceipt().GetVerified()
}

// Package approval holds the rules by which an approval ends. It is pure.
package approval

import (
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
)

// Decision is what a person wants of an approval.
type Decision struct {
	// Outcome is Successful to approve, and Failed to deny.
	Outcome     job.Status
	By, Comment string
}

// Deadline returns when a job times out, if it is a pending approval that does. It takes nil.
func Deadline(j *storev1.Job) (at time.Time, ok bool) {
	expires := j.GetApproval().GetExpires()
	return expires.AsTime(), expires != nil && j.Status == job.Pending
}

// Expire fails an approval whose deadline has come, and reports whether it did.
func Expire(j *storev1.Job, now time.Time) bool {
	at, ok := Deadline(j)
	if !ok || now.Before(at) {
		return false
	}
	j.Approval.TimedOut = true
	return job.End(j, job.Failed, fmt.Sprintf("nobody decided within %s", at.Sub(j.Created.AsTime())), now) == nil
}

// Decide ends an approval, or says why the decision does not hold. It may have changed the job even
// then: a decision that comes too late is what finds the deadline passed.
func Decide(j *storev1.Job, decision Decision, now time.Time) (changed bool, refusal error) {
	refuse := func(format string, args ...any) error {
		return status.Errorf(codes.FailedPrecondition, format, args...)
	}
	changed = Expire(j, now)
	switch {
	case j.Status == decision.Outcome && j.Approval.DecidedBy != "" && j.Approval.DecidedBy == decision.By:
		return false, nil
	case job.Ended(j.Status):
		return changed, refuse("approval %d has already ended: %s; `outlast job %d` shows what its workflow did next", j.Id, j.Explanation, j.WorkflowId)
	case decision.Outcome == job.Successful && job.AwaitsUpdates(j):
		return false, refuse("the revisions that approval %d is for are still being fetched; try again when `outlast job %[1]d` shows them", j.Id)
	}
	explanation := "approved by " + decision.By
	if decision.Outcome != job.Successful {
		explanation = "denied by " + decision.By
	}
	if decision.Comment != "" {
		explanation += ": " + decision.Comment
	}
	j.Approval.DecidedBy, j.Approval.Comment = decision.By, decision.Comment
	return true, job.End(j, decision.Outcome, explanation, now)
}

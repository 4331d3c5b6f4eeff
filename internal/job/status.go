// Package job holds the rules of a job's record that every service obeys: how its status may move,
// and how it ends.
package job

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Status is where a job is on its way.
type Status = outlastv1.JobStatus

// The statuses, as proto/outlast/v1/job.proto describes them.
const (
	Pending    = outlastv1.JobStatus_pending
	Waiting    = outlastv1.JobStatus_waiting
	Running    = outlastv1.JobStatus_running
	Successful = outlastv1.JobStatus_successful
	Failed     = outlastv1.JobStatus_failed
	Error      = outlastv1.JobStatus_error
	Canceled   = outlastv1.JobStatus_canceled
)

// moves lists every legal move. A workflow goes from Pending straight to Running, and an approval to its
// end. A job that is retried goes from Running back to Pending.
var moves = map[Status][]Status{
	Pending: {Waiting, Running, Successful, Failed, Error, Canceled},
	Waiting: {Pending, Running, Failed, Error, Canceled},
	Running: {Pending, Successful, Failed, Error, Canceled},
}

// Ended reports whether a status is final.
func Ended(s Status) bool { return s == Successful || s == Failed || s == Error || s == Canceled }

// Active reports whether a job holds its capacity and blocks others. It takes nil.
func Active(j *storev1.Job) bool { return j.GetStatus() == Waiting || j.GetStatus() == Running }

// NeedsNode reports whether a job is of a kind that runs on a node.
func NeedsNode(j *storev1.Job) bool {
	return j.Kind != outlastv1.JobKind_workflow_job && j.Kind != outlastv1.JobKind_workflow_approval
}

// NotFound is the answer for an id that no job has.
func NotFound(id int64) error {
	return status.Errorf(codes.NotFound, "there is no job %d; `outlast jobs` lists them", id)
}

func move(j *storev1.Job, to Status) error {
	if !slices.Contains(moves[j.Status], to) {
		return status.Errorf(codes.FailedPrecondition, "job %d is %s, and cannot become %s", j.Id, j.Status, to)
	}
	j.Status = to
	return nil
}

// Assign gives a pending job to a node.
func Assign(j *storev1.Job, attempt *storev1.Attempt, now time.Time) error {
	if err := move(j, Waiting); err != nil {
		return err
	}
	j.Attempt = attempt
	message := fmt.Sprintf("placed on node %s in group %s", attempt.Node, attempt.Group)
	if attempt.Pod != nil {
		message = fmt.Sprintf("placed in group %s, as pod %s", attempt.Group, PodName(attempt.Pod))
	} else if attempt.Oversize {
		message += fmt.Sprintf(", alone, as it takes %d units of capacity and no node has that many", j.Impact)
	}
	Note(j, EventSelectedWorker, message, now)
	return nil
}

// Withdraw returns a job that no node has claimed to its place in the queue.
func Withdraw(j *storev1.Job, reason string, now time.Time) error {
	if j.Status == Running {
		return status.Errorf(codes.FailedPrecondition, "job %d has been claimed, and cannot be taken back", j.Id)
	}
	if err := move(j, Pending); err != nil {
		return err
	}
	j.Attempt, j.UnclaimedBy = nil, j.Attempt.GetNode()
	Note(j, EventWithdrawn, "back in the queue: "+reason, now)
	return nil
}

// Start records a node's claim or, with none, that a workflow was admitted.
func Start(j *storev1.Job, claim *storev1.Claim, now time.Time) error {
	if err := move(j, Running); err != nil {
		return err
	}
	j.Started = timestamppb.New(now)
	message := "started"
	if claim != nil {
		// An earlier attempt's results stand until now, as the job might have ended before this one.
		j.Attempt.Claim, j.Artifacts, j.HostResults = claim, nil, nil
		message = "claimed by node " + j.Attempt.Node
		if pod := j.Attempt.Pod; pod != nil {
			pod.Stall, message = nil, "claimed by its pod"
			giveBack(j.Attempt, storev1.Charge_claimed, storev1.Charge_stalled)
		}
	}
	Note(j, EventStarted, message, now)
	return nil
}

// End gives a job its final status. Whatever follows, such as releasing capacity, follows from the
// record, whoever wrote it.
func End(j *storev1.Job, final Status, explanation string, now time.Time) error {
	if !Ended(final) || final == Successful && j.Status == Pending && j.Approval == nil {
		return fmt.Errorf("job %d cannot end as %s", j.Id, final)
	}
	if err := move(j, final); err != nil {
		return err
	}
	if j.Attempt.GetClaim() == nil {
		j.Attempt = nil
	}
	j.Finished, j.Explanation = timestamppb.New(now), clip(explanation)
	Note(j, EventEnded, final.String(), now)
	return nil
}

// Cancel ends a job that has not started. One that runs is only marked, since it holds its capacity
// until its processes are gone. It reports whether it changed the job.
func Cancel(j *storev1.Job, by string, now time.Time) bool {
	if Ended(j.Status) || j.CanceledBy != "" {
		return false
	}
	j.CanceledBy = by
	Note(j, EventCancelRequested, "canceled by "+by, now)
	when := " before it started"
	if len(j.EarlierAttempts) > 0 {
		when = " before its next attempt"
	} else if j.Approval != nil {
		when = " before it was decided"
	}
	return j.Status == Running || End(j, Canceled, "canceled by "+by+when, now) == nil
}

// maxText keeps a record small, whatever a node or a user wrote.
const maxText = 2000

func clip(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

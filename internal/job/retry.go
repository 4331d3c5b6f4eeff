package job

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// maxDoublings keeps the wait between attempts within 64 times the first.
const maxDoublings = 6

// EndAttempt is for an attempt whose processes are known to be gone. It ends the job, or else returns
// it to its place in the queue if its retry policy allows.
func EndAttempt(j *storev1.Job, final Status, explanation string, now time.Time) error {
	used := len(j.EarlierAttempts)
	if final != Failed && final != Error || j.Status != Running || j.CanceledBy != "" || used >= int(j.Retry.GetRetries()) {
		return End(j, final, explanation, now)
	}
	if err := move(j, Pending); err != nil {
		return err
	}
	j.EarlierAttempts = append(j.EarlierAttempts, &storev1.EarlierAttempt{Id: j.Attempt.GetId(), Summary: &outlastv1.Attempt{
		Number: int32(used + 1), Status: final, Explanation: clip(explanation), ExitCode: j.ExitCode,
		Node: j.Attempt.GetNode(), Started: j.Started, Finished: timestamppb.New(now),
	}})
	delay := time.Duration(j.Retry.Delay) * time.Second << min(used, maxDoublings)
	j.Attempt, j.Started, j.ExitCode, j.Detours = nil, nil, nil, nil
	j.NotBefore, j.WaitedForWorker = timestamppb.New(now.Add(delay)), false
	Note(j, EventRetrying, fmt.Sprintf("attempt %d of %d ended as %s, and the next follows in %s: %s", used+1, j.Retry.Retries+1, final, delay, explanation), now)
	return nil
}

// QueuedSince returns when a job was launched or, after an attempt, when its next was due.
func QueuedSince(j *storev1.Job) time.Time { return cmp.Or(j.NotBefore, j.Created).AsTime() }

// Attempts returns the ids of the attempts that a node has claimed, oldest first.
func Attempts(j *storev1.Job) (ids []string) {
	for _, earlier := range j.GetEarlierAttempts() {
		ids = append(ids, earlier.Id)
	}
	if j.GetAttempt().GetClaim() != nil {
		ids = append(ids, j.Attempt.Id)
	}
	return ids
}

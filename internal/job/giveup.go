package job

import (
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Away reports whether a job runs on a node, which may be nil, that cannot now speak for it: the
// node is unreachable, another data folder has taken its name, or the machine of the job's pod is absent.
func Away(j *storev1.Job, node *storev1.Node) bool {
	claim := j.GetAttempt().GetClaim()
	if j.GetStatus() != Running || claim == nil {
		return false
	}
	pod := j.Attempt.Pod
	return node.GetState() != outlastv1.NodeState_ready || pod.GetAbsentMachine() != "" || pod == nil && node.DataId != claim.DataId
}

// GiveUp ends a running job without word from its node. The explanation says which promises that waives.
func GiveUp(j *storev1.Job, reason string, now time.Time) error {
	final := Error
	if j.CanceledBy != "" {
		final = Canceled
	}
	err := End(j, final, "given up: "+reason+". It may still be running there, outside any limit, and its output may be incomplete. "+
		"Once the node hears of this, it kills the job and sends the rest", now)
	j.GivenUp = err == nil
	return err
}

// ForceCancel is Cancel that does not wait for a node. A workflow passes it on to its nodes' jobs.
func ForceCancel(j *storev1.Job, by string, now time.Time) bool {
	changed := Cancel(j, by, now)
	if Ended(j.Status) || j.CancelForced {
		return changed
	}
	j.CancelForced = true
	return j.Attempt == nil || GiveUp(j, by+" forced its cancel before node "+j.Attempt.Node+" had confirmed it", now) == nil
}

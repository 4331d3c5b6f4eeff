package job

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// returnPause keeps a job from going back and forth between two container groups that are both full.
const returnPause = time.Minute

// PodName gives NAMESPACE/NAME, or "" for nil.
func PodName(pod *storev1.Pod) string {
	if pod == nil {
		return ""
	}
	return pod.Namespace + "/" + pod.Name
}

// PodShape differs between two versions of a group, which may be nil, if their pods would.
func PodShape(group *outlastv1.InstanceGroup) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", group.GetNamespace(), group.GetImage(), group.GetPodSpecOverride()))
	return hex.EncodeToString(sum[:8])
}

// AwaitsPod reports whether a job, which may be nil, has been given to a container group and has not started.
func AwaitsPod(j *storev1.Job) bool { return j.GetStatus() == Waiting && j.Attempt.GetPod() != nil }

// Stalled reports whether something is known to keep a job's pod from starting.
func Stalled(j *storev1.Job) bool { return AwaitsPod(j) && j.Attempt.Pod.Stall != nil }

// Stall records what keeps a job's pod from starting. A wait with no reason says that nothing does any more.
func Stall(j *storev1.Job, wait *outlastv1.Wait, now time.Time) {
	pod := j.Attempt.Pod
	if wait.GetReason() == outlastv1.Wait_reason_unspecified {
		pod.Stall = nil
		return
	}
	// Within one reason, the scheduler's numbers change too often for a timeline.
	if pod.Stall.GetReason() != wait.Reason {
		Note(j, EventWaitingForPod, wait.Message, now)
	}
	pod.Stall = &outlastv1.Wait{Reason: wait.Reason, Message: clip(wait.Message)}
	giveBack(j.Attempt, storev1.Charge_stalled)
}

func giveBack(attempt *storev1.Attempt, when ...storev1.Charge_Until) {
	attempt.Charges = slices.DeleteFunc(attempt.Charges, func(c *storev1.Charge) bool { return slices.Contains(when, c.Until) })
}

// Move takes a stalled job out of its container group, and gives it to a node of another.
func Move(j *storev1.Job, to *storev1.Attempt, now time.Time) error {
	if err := leave(j, "", fmt.Sprintf("its pod in group %s has not started, and group %s has room", j.Attempt.Group, to.Group), now); err != nil {
		return err
	}
	return Assign(j, to, now)
}

// Refuse is for a container group that cannot run a job. The job goes on with its other groups, or ends as error.
func Refuse(j *storev1.Job, why string, now time.Time) error {
	why = fmt.Sprintf("group %s cannot run it: %s", j.Attempt.Group, why)
	if err := leave(j, clip(why), why, now); err != nil || len(Groups(j)) > 0 {
		return err
	}
	// It never was back in the queue, and the earlier groups' refusals are in the timeline.
	j.Timeline = j.Timeline[:len(j.Timeline)-1]
	return End(j, Error, why, now)
}

func leave(j *storev1.Job, refusal, reason string, now time.Time) error {
	group, unclaimedBy := j.Attempt.Group, j.UnclaimedBy
	if err := Withdraw(j, reason, now); err != nil {
		return err
	}
	j.UnclaimedBy = unclaimedBy // The agent is not to blame, and may serve the next group too.
	j.Detours = slices.DeleteFunc(j.Detours, func(d *storev1.Detour) bool { return d.Group == group })
	j.Detours = append(j.Detours, &storev1.Detour{Group: group, Refusal: refusal, Left: timestamppb.New(now)})
	return nil
}

// Groups returns a job's groups, without those that have refused it.
func Groups(j *storev1.Job) []string {
	if len(j.Detours) == 0 {
		return j.InstanceGroups
	}
	return slices.DeleteFunc(slices.Clone(j.InstanceGroups), func(group string) bool {
		return slices.ContainsFunc(j.Detours, func(d *storev1.Detour) bool { return d.Group == group && d.Refusal != "" })
	})
}

// Elsewhere returns the groups that a stalled job may move to now and, unless it is zero, when there will be more.
func Elsewhere(j *storev1.Job, now time.Time) (groups []string, more time.Time) {
	for _, group := range Groups(j) {
		var open time.Time
		if i := slices.IndexFunc(j.Detours, func(d *storev1.Detour) bool { return d.Group == group }); i >= 0 {
			open = j.Detours[i].Left.AsTime().Add(returnPause)
		}
		switch {
		case group == j.Attempt.Group:
		case !now.Before(open):
			groups = append(groups, group)
		case more.IsZero() || open.Before(more):
			more = open
		}
	}
	return groups, more
}

package job

import (
	"cmp"
	"slices"
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Takes reports whether a node, which may be nil, can be given a job.
func Takes(node *storev1.Node) bool {
	return node.GetState() == outlastv1.NodeState_ready && node.Drain == nil && len(node.Profile.GetClosures()) == 0
}

// Closures lists a node's reasons to take no job, an operator's first. It takes nil.
func Closures(node *storev1.Node) []*outlastv1.NodeClosure {
	if node.GetDrain() == nil {
		return node.GetProfile().GetClosures()
	}
	return append([]*outlastv1.NodeClosure{node.Drain}, node.Profile.GetClosures()...)
}

// IsDrain tells a closure that was asked for from one that passes by itself.
func IsDrain(reason outlastv1.NodeClosure_Reason) bool {
	return reason == outlastv1.NodeClosure_operator || reason == outlastv1.NodeClosure_hook || reason == outlastv1.NodeClosure_metadata
}

// Drained reports whether an operator or the node itself has drained it.
func Drained(node *storev1.Node) bool {
	return slices.ContainsFunc(Closures(node), func(closure *outlastv1.NodeClosure) bool { return IsDrain(closure.Reason) })
}

// NodeState is a node's state as users see it. busy says that it has jobs.
func NodeState(node *storev1.Node, busy bool) outlastv1.NodeState {
	switch {
	case node.State != outlastv1.NodeState_ready || Takes(node):
		return node.State
	case !Drained(node):
		return outlastv1.NodeState_closed
	case busy:
		return outlastv1.NodeState_draining
	}
	return outlastv1.NodeState_drained
}

// DescribeClosure gives who and why: drained by admin: new kernel.
func DescribeClosure(closure *outlastv1.NodeClosure) string {
	if !IsDrain(closure.Reason) {
		return closure.Explanation
	}
	who := "drained by " + closure.By
	if closure.Reason != outlastv1.NodeClosure_operator {
		who = "drained by " + closure.Reason.String() + " " + closure.By
	}
	if closure.Explanation == "" {
		return who
	}
	return who + ": " + closure.Explanation
}

// Refusal says why a node that has closures takes no job.
func Refusal(node *storev1.Node) string {
	return "node " + node.Name + " takes no new job: " + DescribeClosure(Closures(node)[0])
}

// Evict has a running job's node stop it. Unless it has ended first, the attempt ends as error, and may be
// retried. It reports whether it changed the job.
func Evict(j *storev1.Job, explanation string, now time.Time) bool {
	if j.GetStatus() != Running || j.Attempt == nil || Stopping(j) {
		return false
	}
	// Jobs on any node may be waiting for an update, and would all fail with it.
	if _, isUpdate := Updates(j); isUpdate {
		j.Retry = cmp.Or(j.Retry, &storev1.RetryPolicy{})
		j.Retry.Retries++
	}
	j.Attempt.Eviction = clip(explanation)
	Note(j, EventEvicted, explanation, now)
	return true
}

// Stopping reports whether a job's node has been told to stop it.
func Stopping(j *storev1.Job) bool { return j.CanceledBy != "" || j.Attempt.GetEviction() != "" }

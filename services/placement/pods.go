package placement

import (
	"context"
	"slices"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/rpc"
)

// synchronizePod tells a pod of its one attempt. A pod is no node, and has no record.
func (s *agentServer) synchronizePod(ctx context.Context, stream agentStream, pod rpc.Pod) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	// An answer that lacks the attempt makes the pod stop it, so that must not come from a replica that lags.
	if err := s.journal.Sync(ctx); err != nil {
		return err
	}
	v, session := s.view, newSession()
	var first *clusterv1.SynchronizeResponse
	err := v.current(ctx, func() {
		v.pods[pod.Attempt], first = append(v.pods[pod.Attempt], session), v.answerFor("")
		if j := v.placed[pod.Job]; j.GetAttempt().GetId() == pod.Attempt {
			first.Assignments = append(first.Assignments, assignmentOf(j))
		}
	})
	if err != nil {
		return err
	}
	defer v.closePodSession(pod.Attempt, session)
	go func() {
		var err error
		for err == nil {
			_, err = stream.Recv()
		}
		end(err)
	}()
	return s.keepTelling(ctx, stream, "", session, first)
}

func (v *view) closePodSession(attempt string, closed *session) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.pods[attempt] = slices.DeleteFunc(v.pods[attempt], func(s *session) bool { return s == closed }); len(v.pods[attempt]) == 0 {
		delete(v.pods, attempt)
	}
}

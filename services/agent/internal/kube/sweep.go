package kube

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

// othersPause is how often the pod of another agent in the same namespace is asked about, in case that one is gone.
const othersPause = time.Minute

// sweep deletes a pod and a Secret that no attempt of this agent's has. It asks the server first, as they may be
// another agent's, or this one may have been replaced without knowing it yet.
func (c *Controller) sweep(ctx context.Context, n *namespace, name cache.ObjectName) error {
	// A mirror that is not ready brings the name up again, if it comes to have it.
	pod, _ := n.pods.get(name)
	secret, _ := n.secrets.get(name)
	if pod != nil && pod.DeletionTimestamp != nil && *cmp.Or(pod.DeletionGracePeriodSeconds, new(int64(0))) <= graceOf(pod) {
		pod = nil
	}
	if pod != nil && pod.Labels[journalLabel] != labelOf(c.journal) && pod.Status.Phase == corev1.PodRunning {
		return nil // Its job began after a backup that has been restored. It goes when that ends.
	}
	var labels map[string]string
	switch {
	case pod != nil:
		labels = pod.Labels
	case secret != nil:
		labels = secret.Labels
	default:
		return nil
	}
	id, _ := strconv.ParseInt(labels[jobLabel], 10, 64)
	answer, err := c.server.CheckAttempt(ctx, &clusterv1.CheckAttemptRequest{JobId: id, AttemptId: labels[attemptLabel]})
	if err != nil {
		return err
	}
	if answer.Active || answer.Journal != c.journal {
		c.queue.AddAfter(name, othersPause)
		return nil
	}
	if pod != nil {
		err = c.api.delete(ctx, pods, pod, graceOf(pod))
	}
	if secret != nil {
		err = errors.Join(err, c.api.delete(ctx, secrets, secret, 0))
	}
	return err
}

func graceOf(pod *corev1.Pod) int64 {
	return max(*cmp.Or(pod.Spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds))), 1)
}

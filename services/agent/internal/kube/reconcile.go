package kube

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// turnPatience bounds all the calls of one step.
	turnPatience = time.Minute
	// stopGrace, in seconds, lets a canceled pod sit out an outage. It is cut short once the output is stored.
	stopGrace = 3600
	maxStall  = 1500
)

// A turn is one look at one attempt.
type turn struct {
	*Controller
	*attempt
	facts
	name cache.ObjectName
}

func (c *Controller) reconcile(ctx context.Context, name cache.ObjectName) error {
	ctx, cancel := context.WithTimeout(ctx, turnPatience)
	defer cancel()
	c.mu.Lock()
	n, wanted := c.namespaces[name.Namespace], c.wanted[name]
	if wanted == nil {
		c.mu.Unlock()
		return c.sweep(ctx, n, name)
	}
	t := &turn{Controller: c, attempt: wanted, name: name, facts: facts{
		Assignment: wanted.assignment, former: wanted.former, hasSecret: wanted.secretMade, url: c.settings.Server,
	}}
	c.mu.Unlock()

	if err := t.lookUp(ctx, n); err != nil {
		return t.fail(ctx, err)
	}
	plan := decide(t.facts)
	if plan.stage != t.stage {
		t.stage, t.since = plan.stage, time.Now()
	}
	due, next := plan.due(time.Since(t.since))
	if next > 0 {
		c.queue.AddAfter(name, next)
	}
	err := t.take(ctx, due)
	if err == nil {
		t.failing = time.Time{}
	}
	return err
}

// lookUp does not take the mirror's word that a pod is missing: it may lag, and an unreachable API is no dead pod.
func (t *turn) lookUp(ctx context.Context, n *namespace) (err error) {
	var sure bool
	if t.pod, sure = n.pods.get(t.name); t.pod == nil {
		if t.pod, err = t.api.pod(ctx, t.name); err == nil && !sure {
			err = n.pods.whyUnsure(ctx)
		}
	}
	if err != nil || t.Claimed {
		return err
	}
	secret, sure := n.secrets.get(t.name)
	if !sure {
		return n.secrets.whyUnsure(ctx)
	}
	t.hasSecret = t.hasSecret || secret != nil
	return nil
}

// fail tells the server what a failure of the API means, and returns it so that the turn is taken again.
func (t *turn) fail(ctx context.Context, err error) error {
	if t.failing.IsZero() {
		t.failing = time.Now()
	}
	if verdict := judge(err); !t.Claimed && time.Since(t.failing) >= verdict.after {
		return errors.Join(err, t.take(ctx, verdict))
	}
	return err
}

func (t *turn) take(ctx context.Context, s step) error {
	report := &clusterv1.ReportPodRequest{JobId: t.JobId, AttemptId: t.AttemptId}
	switch s.action {
	case createPod, createSecret:
		return t.create(ctx)
	case stop:
		return t.api.delete(ctx, pods, t.pod, stopGrace)
	case end:
		return t.end(ctx, &storev1.Ending{Status: s.status, Explanation: s.text})
	case stall:
		// The server keeps this much as it is, so what it has can be compared.
		s.text = strings.ToValidUTF8(s.text[:min(len(s.text), maxStall)], "")
		if known := t.Pod.Stall; known.GetReason() == s.reason && known.GetMessage() == s.text {
			return nil
		}
		report.News = &clusterv1.ReportPodRequest_Stall{Stall: &outlastv1.Wait{Reason: s.reason, Message: s.text}}
	case lose:
		report.News = &clusterv1.ReportPodRequest_Lost{Lost: s.text}
	case refuse:
		if t.stage == stageStarting && t.pod != nil {
			if warning := t.api.lastWarning(ctx, t.pod); warning != "" {
				s.text += "; its last warning was " + warning
			}
		}
		report.News = &clusterv1.ReportPodRequest_Refusal{Refusal: s.text}
	case evict:
		report.News = &clusterv1.ReportPodRequest_Eviction{Eviction: s.text}
	case miss:
		if t.Pod.AbsentMachine != "" {
			return nil
		}
		// While the API is away, the mirror keeps a pod that may long have stopped.
		if pod, err := t.api.pod(ctx, t.name); pod == nil || pod.UID != t.pod.UID || over(pod) {
			return err
		}
		report.News = &clusterv1.ReportPodRequest_AbsentMachine{AbsentMachine: s.text}
	default:
		return nil
	}
	_, err := t.server.ReportPod(ctx, report)
	return err
}

// create makes the pod or, if that is there, its Secret. The kubelet waits for the Secret.
func (t *turn) create(ctx context.Context) (err error) {
	if t.order == nil {
		if t.order, err = t.server.OrderPod(ctx, &clusterv1.OrderPodRequest{JobId: t.JobId, AttemptId: t.AttemptId}); err != nil {
			return err
		}
	}
	meta := metaOf(t.journal, t.Assignment)
	if t.pod == nil {
		var pod *corev1.Pod
		if pod, err = buildPod(t.settings, meta, t.order); err != nil {
			return t.take(ctx, step{action: refuse, text: "its pod_spec_override " + err.Error()})
		}
		if err := t.api.create(ctx, pods, meta.Namespace, pod); err != nil {
			return t.fail(ctx, err)
		}
		return nil
	}
	if err := t.api.create(ctx, secrets, meta.Namespace, buildSecret(t.settings, meta, t.pod, t.order)); err != nil && !apierrors.IsAlreadyExists(err) {
		return t.fail(ctx, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.secretMade = true
	return nil
}

// end puts an ending after whatever the pod has sent, unless that has one. The job's status thus waits for its output.
func (t *turn) end(ctx context.Context, ending *storev1.Ending) error {
	request := &clusterv1.AppendFramesRequest{JobId: t.JobId, AttemptId: t.AttemptId}
	for {
		answer, err := t.server.AppendFrames(ctx, request)
		if err != nil || answer.Complete {
			return err
		}
		request.First, request.Frames = answer.Stored+1, []*storev1.Frame{{Ending: ending}}
	}
}

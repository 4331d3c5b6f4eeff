package kube

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// hiccup is how long something may be amiss before it is worth telling.
	hiccup = 10 * time.Second
	// pullPatience covers the kubelet's second try at a pull that was refused, or at a container's settings.
	pullPatience = 20 * time.Second
	// callPatience is how long a running pod has to reach a server that its agent reaches.
	callPatience = 30 * time.Second
	// vanishPatience lets the processes of a pod that was deleted by force end, and send their last output.
	vanishPatience = 10 * time.Second
	// relaunchPause keeps a node that turns pods away from getting a new one at once.
	relaunchPause = 5 * time.Second
	// stopPatience is how long a pod with a sidecar has to hear of a cancel from the server, and act on it.
	stopPatience = time.Minute
	// kubeletPatience is how long after a pod's grace its machine has to say that it has stopped.
	kubeletPatience = 30 * time.Second
)

type action string

const (
	createPod    action = "create the pod"
	createSecret action = "create the secret"
	// These five are the kinds of a ReportPodRequest.
	stall  action = "stall"
	lose   action = "lose"
	refuse action = "refuse"
	evict  action = "evict"
	miss   action = "miss the machine"
	// stop has the pod end its job, and stay for as long as it takes to send the output.
	stop action = "stop"
	// end writes the ending that the pod no longer can.
	end action = "end"
)

// A step is due once its stage has lasted so long, until a later one is.
type step struct {
	after  time.Duration
	action action
	text   string
	reason outlastv1.Wait_Reason
	status outlastv1.JobStatus
}

// A plan is what to do for as long as a pod stays at one stage.
type plan struct {
	stage string
	steps []step
}

const (
	// stageStarting is the one at which a pod's status does not say what it waits for.
	stageStarting = "starting"
	// stagePulling spans all failures of a pull, as they take turns with a back-off that may not name their cause.
	stagePulling = "failing to pull"
)

func planOf(stage string, steps ...step) plan { return plan{stage, steps} }

// due returns the step to take, if any, and how long until the next is due, if any.
func (p plan) due(lasted time.Duration) (now step, next time.Duration) {
	for _, s := range p.steps {
		if s.after > lasted {
			return now, s.after - lasted
		}
		now = s
	}
	return now, 0
}

// facts are what is known of an attempt that the server wants.
type facts struct {
	*clusterv1.Assignment
	// pod is nil only if the API server has said that there is none. former is one that was seen to go.
	pod, former *corev1.Pod
	hasSecret   bool
	// url is where the pod calls the server.
	url string
}

func decide(f facts) plan {
	if f.Claimed {
		return decideClaimed(f)
	}
	switch {
	case f.pod == nil && f.former == nil:
		return planOf("absent", step{action: createPod})
	case f.pod == nil || f.pod.DeletionTimestamp != nil:
		return planOf("deleted", step{action: lose, text: "before it started, " + removal(cmp.Or(f.pod, f.former))})
	case over(f.pod) && displaced(f.pod):
		// The next pod may fare no better, and only a job that has stalled can move or reach its max_wait.
		why := "before it started, " + fate(f.pod)
		return planOf("displaced", step{action: stall, reason: outlastv1.Wait_pod, text: why}, step{after: relaunchPause, action: lose, text: why})
	case over(f.pod):
		return planOf("broken", step{action: refuse, text: fate(f.pod)})
	case f.pod.Spec.NodeName == "":
		return decideUnscheduled(f.pod)
	case !f.hasSecret:
		// No sooner, or a pod that waits for room could take the last of a quota of Secrets from the pod that has the room.
		return planOf("without secret", step{action: createSecret})
	}
	return decideScheduled(f)
}

func decideUnscheduled(pod *corev1.Pod) plan {
	scheduled := conditionOf(pod, corev1.PodScheduled)
	switch {
	case scheduled.Reason == corev1.PodReasonUnschedulable:
		return planOf("unschedulable", step{action: stall, reason: outlastv1.Wait_unschedulable, text: "Kubernetes cannot schedule its pod: " + scheduled.Message})
	case scheduled.Status == corev1.ConditionFalse:
		return planOf("held", step{action: stall, reason: outlastv1.Wait_pod, text: fmt.Sprintf("its pod is not scheduled (%s): %s", scheduled.Reason, scheduled.Message)})
	}
	return planOf("new", step{after: hiccup, action: stall, reason: outlastv1.Wait_pod,
		text: fmt.Sprintf("scheduler %s has not looked at its pod", pod.Spec.SchedulerName)})
}

func decideScheduled(f facts) plan {
	unstall, timeout := step{action: stall}, time.Duration(f.Pod.StartTimeout)*time.Second
	for _, container := range slices.Concat(f.pod.Status.InitContainerStatuses, f.pod.Status.ContainerStatuses) {
		waiting := cmp.Or(container.State.Waiting, &corev1.ContainerStateWaiting{})
		noImage := fmt.Sprintf("image %s cannot be had (%s): %s", container.Image, waiting.Reason, waiting.Message)
		switch waiting.Reason {
		case "InvalidImageName", "ErrImageNeverPull":
			return planOf("without image", step{action: refuse, text: noImage})
		case "ErrImagePull", "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
			if pullRefused(waiting) {
				return planOf(stagePulling, unstall, step{after: pullPatience, action: refuse, text: noImage})
			}
			// The pod shows the last failure throughout the next pull, however well that goes.
			return planOf(stagePulling, unstall, step{after: min(hiccup, timeout), action: stall, reason: outlastv1.Wait_pod, text: noImage},
				step{after: timeout, action: refuse, text: noImage})
		case "CreateContainerConfigError", "CreateContainerError":
			return planOf("misconfigured", unstall, step{after: pullPatience, action: refuse,
				text: fmt.Sprintf("container %s of its pod cannot be made (%s): %s", container.Name, waiting.Reason, waiting.Message)})
		}
	}
	if workerOf(f.pod).State.Running == nil {
		return planOf(stageStarting, unstall, step{after: timeout, action: refuse,
			text: fmt.Sprintf("its pod did not start on node %s within the pod_start_timeout of %s", f.pod.Spec.NodeName, timeout)})
	}
	silent := "its pod runs, but has not reached Outlast at " + f.url
	if f.Pod.Stall.GetMessage() != silent {
		return planOf("calling", unstall, step{after: hiccup, action: stall, reason: outlastv1.Wait_pod, text: silent})
	}
	// The server has recorded that, and so was there to be reached.
	return planOf("silent", step{after: callPatience, action: refuse, text: silent + "; give the group's agent a --pod-server that pods can reach"})
}

func decideClaimed(f facts) plan {
	claimant := func(pod *corev1.Pod) bool { return pod != nil && string(pod.UID) == f.PodUid }
	ending := step{action: end, status: outlastv1.JobStatus_error}
	if f.Cancel {
		ending.status = outlastv1.JobStatus_canceled
	}
	pod, gone := f.pod, !claimant(f.pod)
	if gone {
		pod = f.former
	}
	switch {
	case !claimant(pod):
		ending.after, ending.text = vanishPatience, "its pod is gone: it was deleted, or its node was removed"+resultUnknown
		return planOf("vanished", ending)
	case over(pod):
		// However the pod ended, only the job's own ending can say that it succeeded.
		if ending.text = fate(pod) + resultUnknown; outOfMemory(pod) && !f.Cancel {
			ending.status, ending.text = outlastv1.JobStatus_failed, fate(pod)
		}
		return planOf("over", ending)
	case gone:
		ending.after, ending.text = vanishPatience, removal(pod)+resultUnknown
		return planOf("vanished", step{action: evict, text: removal(pod)}, ending)
	case f.Cancel && pod.DeletionTimestamp == nil && hasSidecar(pod):
		// A sidecar that ignores SIGTERM would use all of stopGrace: the kubelet does not shorten a stop under way.
		return planOf("canceled", step{after: stopPatience, action: stop})
	case f.Cancel && pod.DeletionTimestamp == nil:
		return planOf("canceled", step{action: stop})
	case !f.Cancel && (pod.DeletionTimestamp != nil || disruptionOf(pod).Reason == corev1.PodReasonTerminationByKubelet):
		return planOf("stopping", step{action: evict, text: removal(pod)})
	case pod.DeletionTimestamp != nil:
		// Only a kubelet completes a deletion, so a lost machine's pod stays for ever. That is no evidence that its job has ended.
		// Another grace is another stage, as it counts from when it was given.
		grace := graceToStop(pod)
		return planOf("stopping within "+grace.String(), step{after: grace + kubeletPatience, action: miss, text: pod.Spec.NodeName})
	}
	return planOf("running")
}

const resultUnknown = ". Its output is kept as far as it came, and its result is unknown"

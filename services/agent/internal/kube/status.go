package kube

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// conditionOf returns an empty condition if the pod has none of a kind.
func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

func disruptionOf(pod *corev1.Pod) corev1.PodCondition {
	if c := conditionOf(pod, corev1.DisruptionTarget); c.Status == corev1.ConditionTrue {
		return c
	}
	return corev1.PodCondition{}
}

// workerOf returns the status of the container that runs the job. A webhook may have put another before it.
func workerOf(pod *corev1.Pod) corev1.ContainerStatus {
	name := workerSpecOf(pod).Name
	if i := slices.IndexFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == name }); i >= 0 {
		return pod.Status.ContainerStatuses[i]
	}
	return corev1.ContainerStatus{}
}

func workerSpecOf(pod *corev1.Pod) corev1.Container {
	return pod.Spec.Containers[max(slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return slices.Contains(c.Command, podCommand) }), 0)]
}

// hasSidecar reports whether any container runs beside the job's.
func hasSidecar(pod *corev1.Pod) bool {
	return len(pod.Spec.Containers) > 1 || slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
		return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
	})
}

// over reports whether the job's container has ended or will never run. A sidecar may keep the pod running after that.
func over(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || workerOf(pod).State.Terminated != nil
}

// passingReasons are those of a kubelet that lie with its node, or with the moment. A node that has just started may
// lack its labels or its device plugins, for one.
var passingReasons = []string{
	"Evicted", "Preempting", "NodeShutdown", "Terminated",
	"NodeAffinity", "NodePorts", "TaintToleration", "UnexpectedAdmissionError", "TopologyAffinityError", "VolumeAttachmentLimitExceeded",
}

// displaced reports whether a pod ended for want of room, or with its node, so that another may fare better.
func displaced(pod *corev1.Pod) bool {
	reason := pod.Status.Reason
	return disruptionOf(pod).Reason != "" || strings.HasPrefix(reason, "OutOf") || slices.Contains(passingReasons, reason)
}

// registryRefusal matches the answers of a registry that waiting does not change.
var registryRefusal = regexp.MustCompile(`(?i)not found|manifest unknown|unauthorized|denied|forbidden`)

func pullRefused(waiting *corev1.ContainerStateWaiting) bool {
	return waiting.Reason == "SignatureValidationFailed" || registryRefusal.MatchString(waiting.Message)
}

func outOfMemory(pod *corev1.Pod) bool {
	ended := workerOf(pod).State.Terminated
	return pod.Status.Reason == "" && pod.DeletionTimestamp == nil && ended != nil && ended.Reason == "OOMKilled"
}

// graceToStop is how long a pod that is being deleted may take.
func graceToStop(pod *corev1.Pod) time.Duration {
	seconds := *cmp.Or(pod.DeletionGracePeriodSeconds, new(int64(0)))
	// That is how an unreachable machine loses its pods, and it does not shorten the stopGrace of an earlier cancel.
	if disruptionOf(pod).Reason == "DeletionByTaintManager" {
		seconds = min(seconds, graceOf(pod))
	}
	return time.Duration(seconds) * time.Second
}

// removal says why a pod is being taken away, or was.
func removal(pod *corev1.Pod) string {
	if disruption := disruptionOf(pod); disruption.Reason != "" {
		return fmt.Sprintf("its pod was evicted (%s): %s", disruption.Reason, sentence(disruption.Message))
	}
	return "its pod was deleted"
}

// fate says why a pod is over. The pod's own reason comes first, as an exit code of 137 says little.
func fate(pod *corev1.Pod) string {
	switch status := pod.Status; {
	case status.Reason == "Evicted":
		return "its pod was evicted: " + sentence(status.Message)
	case status.Reason != "":
		return fmt.Sprintf("Kubernetes ended its pod (%s): %s", status.Reason, sentence(status.Message))
	case pod.DeletionTimestamp != nil || disruptionOf(pod).Reason != "":
		return removal(pod)
	}
	culprit := workerOf(pod)
	for _, container := range pod.Status.InitContainerStatuses {
		if ended := container.State.Terminated; ended != nil && ended.ExitCode != 0 && culprit.State.Terminated == nil {
			culprit = container
		}
	}
	switch ended := culprit.State.Terminated; {
	case ended == nil:
		return "its pod failed, and Kubernetes gives no reason"
	case ended.Reason == "OOMKilled":
		return "it ran out of memory (OOMKilled)" + memoryRemedy(pod)
	default:
		return fmt.Sprintf("container %s of its pod, from image %s, ended with code %d (%s): %s",
			culprit.Name, culprit.Image, ended.ExitCode, ended.Reason, cmp.Or(sentence(ended.Message), "it left no message"))
	}
}

func memoryRemedy(pod *corev1.Pod) string {
	if limit, set := workerSpecOf(pod).Resources.Limits[corev1.ResourceMemory]; set {
		return fmt.Sprintf(" at its pod's limit of %s: raise limits.memory in pod_resources, or in the group's pod_spec_override", &limit)
	}
	return " on node " + pod.Spec.NodeName + ": give it a requests.memory in pod_resources"
}

// sentence fits a message of Kubernetes into one of ours.
func sentence(message string) string {
	return strings.TrimSuffix(strings.Join(strings.Fields(message), " "), ".")
}

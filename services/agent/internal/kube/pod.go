package kube

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/services/agent/internal/registry"
	"github.com/outlast-run/outlast/services/internal/podspec"
)

// Every pod and Secret has these labels. Only those with this installation's are ever touched.
const (
	installationLabel = "outlast.run/installation"
	journalLabel      = "outlast.run/journal"
	jobLabel          = "outlast.run/job"
	attemptLabel      = "outlast.run/attempt"
)

// The commands that a pod runs, and where it has its files.
const (
	copyCommand = "agent-copy"
	podCommand  = "agent-pod"

	// ours names the init container, and the volume that it copies the program to.
	ours           = "outlast"
	tokenVolume    = "outlast-token"
	tokenKey       = "token"
	authoritiesKey = "ca.crt"
)

// Settings are the same for all of an agent's pods.
type Settings struct {
	// Node is the agent's name, and Server the URL at which pods reach a gateway.
	Node, Server string
	// Authorities, if set, are the certificates by which pods know that gateway, in PEM form.
	Authorities string
	// Image has this program on its PATH.
	Image string
}

// labelOf turns an id into the value of a label.
func labelOf(id string) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:8])
}

// installationOf is the same before and after a restore, which gives the journal's id another ending.
func installationOf(journal string) string {
	installation, _, _ := strings.Cut(journal, "-")
	return labelOf(installation)
}

func metaOf(journal string, a *clusterv1.Assignment) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.Pod.Namespace, Name: a.Pod.Name, Labels: map[string]string{
		"app.kubernetes.io/managed-by": "outlast",
		installationLabel:              installationOf(journal), journalLabel: labelOf(journal),
		jobLabel: strconv.FormatInt(a.JobId, 10), attemptLabel: a.AttemptId,
	}}
}

func buildPod(settings Settings, meta metav1.ObjectMeta, order *clusterv1.OrderPodResponse) (*corev1.Pod, error) {
	override, err := podspec.Parse(order.Group.GetPodSpecOverride())
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{ObjectMeta: meta, Spec: override.Spec}
	pod.Labels, pod.Annotations = map[string]string{}, map[string]string{
		// An autoscaler that moved the pod would end its job.
		"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true",
	}
	maps.Copy(pod.Annotations, override.Annotations)
	maps.Copy(pod.Labels, override.Labels)
	maps.Copy(pod.Labels, meta.Labels)

	spec := &pod.Spec
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.AutomountServiceAccountToken = cmp.Or(spec.AutomountServiceAccountToken, new(false))
	spec.EnableServiceLinks = cmp.Or(spec.EnableServiceLinks, new(false))
	// The registry's login is in the same Secret, so the kubelet waits for it too. It is not the job's to read.
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: tokenVolume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{
		SecretName: meta.Name, Items: []corev1.KeyToPath{{Key: tokenKey, Path: tokenKey}, {Key: authoritiesKey, Path: authoritiesKey}},
	}}})
	if registry.LoginFor(order.Image, order.Registries) != nil {
		spec.ImagePullSecrets = slices.Insert(spec.ImagePullSecrets, 0, corev1.LocalObjectReference{Name: meta.Name})
	}
	if !slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == ours }) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: ours, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	}
	if err := fillWorker(&spec.Containers[0], settings, order); err != nil {
		return nil, err
	}
	addCopier(spec, settings)
	return pod, nil
}

func fillWorker(c *corev1.Container, settings Settings, order *clusterv1.OrderPodResponse) error {
	c.Name, c.Image, c.RestartPolicy = cmp.Or(c.Name, "worker"), order.Image, nil
	c.Command = []string{"/outlast/outlast", podCommand}
	c.Args = []string{"--name=" + settings.Node, "--server=" + settings.Server, "--data=/outlast/data", "--token-file=/outlast-token/" + tokenKey}
	if settings.Authorities != "" {
		c.Args = append(c.Args, "--ca-cert=/outlast-token/"+authoritiesKey)
	}
	c.Env = append(c.Env, corev1.EnvVar{Name: "OUTLAST_POD_UID", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.uid"}}})
	c.VolumeMounts = append(c.VolumeMounts,
		corev1.VolumeMount{Name: ours, MountPath: "/outlast"}, corev1.VolumeMount{Name: tokenVolume, MountPath: "/outlast-token", ReadOnly: true})
	if lacksTemp(c) {
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: ours, MountPath: "/tmp", SubPath: "tmp"})
	}
	c.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	var requestsErr, limitsErr error
	c.Resources.Requests, requestsErr = podspec.AddResources(c.Resources.Requests, order.Resources.GetRequests())
	c.Resources.Limits, limitsErr = podspec.AddResources(c.Resources.Limits, order.Resources.GetLimits())
	return errors.Join(requestsErr, limitsErr)
}

// lacksTemp reports whether a container cannot write to /tmp, where a playbook has its SSH sockets.
func lacksTemp(c *corev1.Container) bool {
	readOnly := c.SecurityContext != nil && *cmp.Or(c.SecurityContext.ReadOnlyRootFilesystem, new(false))
	return readOnly && !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == "/tmp" })
}

// addCopier gives the init container the worker's settings, so that it passes whatever quota and policy that does.
// As it ends first, its resources add nothing to the pod's.
func addCopier(spec *corev1.PodSpec, settings Settings) {
	worker := spec.Containers[0]
	i := slices.IndexFunc(spec.InitContainers, func(c corev1.Container) bool { return c.Name == ours })
	if i < 0 {
		i, spec.InitContainers = 0, slices.Insert(spec.InitContainers, 0, corev1.Container{Name: ours})
	}
	c := &spec.InitContainers[i]
	c.Image, c.Command, c.Args = cmp.Or(c.Image, settings.Image), []string{"outlast", copyCommand, "/outlast/outlast"}, nil
	c.ImagePullPolicy, c.SecurityContext = cmp.Or(c.ImagePullPolicy, worker.ImagePullPolicy), cmp.Or(c.SecurityContext, worker.SecurityContext)
	if len(c.Resources.Requests)+len(c.Resources.Limits) == 0 {
		c.Resources = worker.Resources
	}
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: ours, MountPath: "/outlast"})
	c.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
}

// buildSecret makes the pod its owner, so that it goes with the pod even while no agent runs.
func buildSecret(settings Settings, meta metav1.ObjectMeta, pod *corev1.Pod, order *clusterv1.OrderPodResponse) *corev1.Secret {
	meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}}
	secret := &corev1.Secret{ObjectMeta: meta, Immutable: new(true), Data: map[string][]byte{tokenKey: []byte(order.Token), authoritiesKey: []byte(settings.Authorities)}}
	if login := registry.LoginFor(order.Image, order.Registries); login != nil {
		secret.Type, secret.Data[corev1.DockerConfigJsonKey] = corev1.SecretTypeDockerConfigJson, registry.Auth(login)
	}
	return secret
}

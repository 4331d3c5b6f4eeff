package kube

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestAnOverrideWrittenForAWX(t *testing.T) {
	order := &clusterv1.OrderPodResponse{
		Token: "the-token", Image: "the-jobs:1", Resources: &outlastv1.PodResources{Requests: map[string]string{"cpu": "2"}},
		Group: &outlastv1.InstanceGroup{PodSpecOverride: `
apiVersion: v1
kind: Pod
metadata: {name: fixed, namespace: jobs, labels: {team: web, outlast.run/job: "1"}}
spec:
  restartPolicy: Always
  containers:
    - name: runner
      image: the-groups:1
      args: [ansible-runner, worker]
      securityContext: {runAsUser: 1000}
      resources: {requests: {cpu: 250m, memory: 100Mi}}
    - {name: sidecar, image: "proxy:1"}
`}}
	meta := metaOf("here-restored", &clusterv1.Assignment{JobId: 7, AttemptId: "A", Pod: &storev1.Pod{Namespace: "jobs", Name: "outlast-job-7-a"}})
	pod, err := buildPod(Settings{Node: "cluster", Server: "http://outlast:7700", Image: "outlast:1"}, meta, order)
	require.NoError(t, err)

	assert.Equal(t, "outlast-job-7-a", pod.Name)
	assert.Subset(t, pod.Labels, map[string]string{"team": "web", jobLabel: "7", installationLabel: labelOf("here"), journalLabel: labelOf("here-restored")})
	assert.Equal(t, corev1.RestartPolicyNever, pod.Spec.RestartPolicy)
	assert.False(t, *pod.Spec.AutomountServiceAccountToken)
	worker, copier := workerSpecOf(pod), pod.Spec.InitContainers[0]
	assert.Equal(t, "runner the-jobs:1 2 100Mi", fmt.Sprint(worker.Name, " ", worker.Image, " ", worker.Resources.Requests.Cpu(), worker.Resources.Requests.Memory()))
	assert.NotContains(t, worker.Args, "ansible-runner")
	assert.Equal(t, "outlast:1", copier.Image)
	assert.Equal(t, worker.Resources, copier.Resources)
	assert.Equal(t, worker.SecurityContext, copier.SecurityContext)
	assert.Equal(t, corev1.Container{Name: "sidecar", Image: "proxy:1"}, pod.Spec.Containers[1])
	assert.NotContains(t, pod.String(), order.Token)
	assert.NotContains(t, buildSecret(Settings{}, meta, pod, order).Labels, "team")
	assert.Empty(t, pod.Spec.ImagePullSecrets)
}

func TestARegistrysLoginIsInThePodsSecretButNotInItsFiles(t *testing.T) {
	order := &clusterv1.OrderPodResponse{
		Image: "registry.example.com:5000/ee:1", Group: &outlastv1.InstanceGroup{PodSpecOverride: "spec: {imagePullSecrets: [{name: own}], containers: [{}]}"},
		Registries: []*clusterv1.RegistryLogin{{Host: "quay.io", Username: "other"}, {Host: "registry.example.com:5000", Username: "robot", Password: "pull-word"}},
	}
	meta := metaOf("here", &clusterv1.Assignment{Pod: &storev1.Pod{Name: "outlast-job-7-a"}})
	pod, err := buildPod(Settings{}, meta, order)
	require.NoError(t, err)
	secret := buildSecret(Settings{}, meta, pod, order)

	assert.Equal(t, []corev1.LocalObjectReference{{Name: secret.Name}, {Name: "own"}}, pod.Spec.ImagePullSecrets)
	assert.Equal(t, corev1.SecretTypeDockerConfigJson, secret.Type)
	assert.JSONEq(t, `{"auths": {"registry.example.com:5000": {"auth": "cm9ib3Q6cHVsbC13b3Jk"}}}`, string(secret.Data[corev1.DockerConfigJsonKey]))
	var mounted []string
	for _, item := range pod.Spec.Volumes[0].Secret.Items {
		assert.Contains(t, secret.Data, item.Key)
		mounted = append(mounted, item.Key)
	}
	assert.Equal(t, []string{tokenKey, authoritiesKey}, mounted)
}

func TestOnlyAPodThatCannotWriteToTmpIsGivenOne(t *testing.T) {
	for worker, want := range map[string][]string{
		"{}": nil,
		"{securityContext: {readOnlyRootFilesystem: false}}":                                               nil,
		"{securityContext: {readOnlyRootFilesystem: true}}":                                                {ours},
		"{securityContext: {readOnlyRootFilesystem: true}, volumeMounts: [{name: own, mountPath: /tmp/}]}": {"own"},
	} {
		order := &clusterv1.OrderPodResponse{Group: &outlastv1.InstanceGroup{PodSpecOverride: "spec: {containers: [" + worker + "]}"}}
		pod, err := buildPod(Settings{}, metav1.ObjectMeta{}, order)
		require.NoError(t, err)
		var volumes []string
		for _, mount := range workerSpecOf(pod).VolumeMounts {
			if strings.HasPrefix(mount.MountPath, "/tmp") {
				volumes = append(volumes, mount.Name)
			}
		}
		assert.Equal(t, want, volumes, worker)
	}
}

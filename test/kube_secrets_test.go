//go:build kube

package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"

	"github.com/outlast-run/outlast/internal/job"
)

func TestKubeAPodGetsItsCredentialsAndAPullSecretThatGoesWithIt(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	host, _, _ := strings.Cut(ansibleImage, "/")
	k.define(fmt.Sprintf(`[{kind: InstanceGroup, name: pods, $POD, image_credential: registry},
 {kind: Credential, name: registry, credential_type: Container Registry, inputs: {host: %q, username: robot, password: RegistryPassword}}]`, host))
	public := k.applyProbedCredentials(fmt.Sprintf("---\n{kind: JobTemplate, name: show, instance_groups: [pods], credentials: [login, billing], command: [sh, -c, %q]}",
		credentialsProbe+"; ls /outlast-token/ -A | grep -c docker; "+podGate))
	k.startGroupAgent()
	id := k.launch("show")
	want := probedCredentials(ssh.FingerprintSHA256(public)) + "0\n"
	k.awaitOutput(id, "\n0\n")

	// The kubelet gives no logs until it has seen the container start, which may be after its first output.
	k.kubectl("", "wait", "--for=condition=Ready", "pod", k.podOf(id))
	var pod corev1.Pod
	var secret corev1.Secret
	k.get(&pod, "pod", k.podOf(id))
	k.get(&secret, "secret", pod.Name)
	assert.Equal(t, []corev1.LocalObjectReference{{Name: secret.Name}}, pod.Spec.ImagePullSecrets)
	assert.NotEmpty(t, haystack{"": secret.Data[corev1.DockerConfigJsonKey]}.find("RegistryPassword"))
	assert.Empty(t, haystack{"": []byte(k.kubectl("", "get", "pods,secrets", "-o", "json") + k.kubectl("", "logs", pod.Name))}.find(probedToken))
	k.openIn(pod.Name)
	k.ends(id, job.Successful)
	assert.Equal(t, want, k.output(id))
	k.awaitNothingLeft()
}

//go:build kube

package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/outlast-run/outlast/internal/job"
)

func TestKubeEachLossHasItsOwnExplanation(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.define(`[{kind: InstanceGroup, name: pods, $POD},
 {kind: JobTemplate, name: lasting, instance_groups: [pods], allow_simultaneous: true, command: [sh, -c, 'trap "echo stopped; exit 0" TERM; echo so far; ` + podGate + `']},
 {kind: JobTemplate, name: greedy, instance_groups: [pods], pod_resources: {requests: {memory: 200Mi}, limits: {memory: 200Mi}},
  command: [python3, -uc, 'print("so far"); import time; time.sleep(1); b"x" * 2**30']},
 {kind: JobTemplate, name: littering, instance_groups: [pods], pod_resources: {limits: {ephemeral-storage: 150Mi}},
  command: [sh, -c, 'echo so far; head -c 200M /dev/zero >big; ` + podGate + `']}]`)
	k.startGroupAgent()
	greedy, littering := k.launch("greedy"), k.launch("littering")
	lose := func(how func(pod string)) (explanation, output string) {
		id := k.launch("lasting")
		k.awaitOutput(id, "so far")
		how(k.podOf(id))
		return k.ends(id, job.Error), k.output(id)
	}

	explanation, output := lose(func(pod string) { k.kubectl("", "delete", "pod", pod, "--wait=false") })
	assert.Equal(t, "its pod was deleted", explanation, "though it exited with 0")
	assert.Regexp(t, "(?s)^so far\n.*stopped\n$", output)

	explanation, output = lose(func(pod string) { k.kubectl("", "delete", "pod", pod, "--force", "--grace-period=0") })
	assert.Contains(t, explanation, "its pod was deleted")
	assert.Contains(t, output, "so far")

	explanation, output = lose(func(pod string) {
		k.kubectl(fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, pod),
			"create", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/%s/eviction", k.namespace, pod), "-f", "-")
	})
	assert.Contains(t, explanation, "its pod was evicted (EvictionByEvictionAPI)")
	assert.Contains(t, output, "so far")

	explanation, output = lose(func(pod string) {
		k.kubectl("", "patch", "pod", pod, `--patch={"spec": {"activeDeadlineSeconds": 1}}`)
	})
	assert.Regexp(t, "activeDeadlineSeconds|DeadlineExceeded", explanation)
	assert.Contains(t, output, "so far")

	// The whole container dies, and nothing in it can tell.
	explanation, output = lose(func(pod string) {
		k.kubectl("", "exec", pod, "--", "sh", "-c", "(sleep 0.2; kill -ABRT 1) >/dev/null 2>&1 &")
	})
	assert.Contains(t, explanation, "container worker of its pod")
	assert.Equal(t, "so far\n", output)

	assert.Regexp(t, `out of memory \(OOMKilled\).*200`, k.ends(greedy, job.Failed))
	assert.Equal(t, "so far\n", k.output(greedy))
	assert.Regexp(t, "its pod was evicted.*ephemeral", k.ends(littering, job.Error))
	assert.Contains(t, k.output(littering), "so far")
	k.awaitNothingLeft()
}

func TestKubePreemption(t *testing.T) {
	k := startKube(t)
	k.kubectl("", "create", "priorityclass", k.namespace, "--value=1000")
	t.Cleanup(func() { k.kubectl("", "delete", "priorityclass", k.namespace) })
	urgent := strings.Replace(k.roomForOne(), "{spec: {", "{spec: {priorityClassName: "+k.namespace+", ", 1)
	k.define(`[{kind: InstanceGroup, name: pods, $POD, pod_spec_override: ` + k.roomForOne() + `},
 {kind: InstanceGroup, name: urgent, $POD, pod_spec_override: ` + urgent + `},
 {kind: JobTemplate, name: held, instance_groups: [pods], command: [sh, -c, 'echo so far; ` + podGate + `']},
 {kind: JobTemplate, name: urgent, instance_groups: [urgent], command: ["true"]}]`)
	k.startGroupAgent("--group", "urgent")
	held := k.launch("held")
	k.awaitOutput(held, "so far")

	k.ends(k.launch("urgent"), job.Successful)
	assert.Contains(t, k.ends(held, job.Error), "its pod was evicted (PreemptionByScheduler)")
	assert.Contains(t, k.output(held), "so far")
	k.awaitNothingLeft()
}

func TestKubeCancelAndTimeOut(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.define(`[{kind: InstanceGroup, name: pods, $POD},
 {kind: JobTemplate, name: stubborn, instance_groups: [pods], allow_simultaneous: true, command: [sh, -c, 'trap "echo no" TERM; echo so far; ` + podGate + `']},
 {kind: JobTemplate, name: slow, instance_groups: [pods], timeout: 1, retries: 1, retry_delay: 0, command: [sleep, "600"]}]`)
	k.startGroupAgent()
	slow, running, forced := k.launch("slow"), k.launch("stubborn"), k.launch("stubborn")
	k.awaitOutput(running, "so far")
	k.cancel(running)
	k.awaitOutput(forced, "so far")
	require.Zero(t, k.cli("cancel", "--force", fmt.Sprint(forced)).exitCode)

	starting := k.launch("stubborn")
	await(t, "a pod to be made", func() bool {
		return k.kubectl("", "get", "pods", fmt.Sprint(jobsObjects, "=", starting), "-o", "name") != ""
	})
	k.cancel(starting)

	assert.Equal(t, "canceled by admin", k.ends(running, job.Canceled))
	assert.Contains(t, k.output(running), "no\n")
	assert.True(t, k.job(running).Receipt.GetVerified())
	k.ends(forced, job.Canceled)
	k.ends(starting, job.Canceled)
	assert.Contains(t, k.ends(slow, job.Failed), "timed out after 1s")
	assert.Len(t, k.job(slow).EarlierAttempts, 1)
	k.awaitNothingLeft()
}

func TestKubeASidecarKeepsNoPod(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	// As its container's first process, sleep ignores SIGTERM.
	k.define(`[{kind: InstanceGroup, name: pods, $POD, pod_spec_override: {spec: {terminationGracePeriodSeconds: 2,
   containers: [{name: worker}, {name: sidecar, image: "` + ansibleImage + `", command: [sleep, "3600"]}]}}},
 {kind: JobTemplate, name: quick, instance_groups: [pods], command: ["true"]},
 {kind: JobTemplate, name: held, instance_groups: [pods], command: [sh, -c, 'trap "sleep 2; exit" TERM; echo so far; ` + podGate + `']}]`)
	k.startGroupAgent()
	quick, held := k.launch("quick"), k.launch("held")
	k.awaitOutput(held, "so far")
	k.cancel(held)
	k.ends(held, job.Canceled)
	k.succeeds(quick)
	k.awaitNothingLeft()
}

func TestKubeLeftoversAreReaped(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.define(`[{kind: InstanceGroup, name: pods, $POD},
 {kind: JobTemplate, name: held, instance_groups: [pods], env: {PASSWORD: hunter2}, command: [sh, -c, 'echo so far; ` + podGate + `']}]`)
	agent := k.startGroupAgent()
	id := k.launch("held")
	k.awaitOutput(id, "so far")
	pod := k.pods()[0]
	var secret corev1.Secret
	k.get(&secret, "secret", pod.Name)
	spec := k.kubectl("", "get", "pod", pod.Name, "-o", "yaml")
	for _, credential := range []string{k.token, string(secret.Data["token"]), "hunter2"} {
		assert.NotContains(t, spec, credential)
	}

	agent.kill()
	k.openIn(pod.Name)
	k.succeeds(id)
	// These are what a crash could leave, and what another installation has in the same namespace.
	for name, installation := range map[string]string{"ours": pod.Labels["outlast.run/installation"], "theirs": "another"} {
		labels := "outlast.run/job=999,outlast.run/attempt=A,outlast.run/installation=" + installation
		k.kubectl("", "run", name, "--image", ansibleImage, "--labels", labels, "--restart=Never", "--", "true")
		k.kubectl("", "create", "secret", "generic", name+"-alone")
		k.kubectl("", append([]string{"label", "secret", name + "-alone"}, strings.Split(labels, ",")...)...)
	}
	require.Len(t, k.pods(), 3)

	k.startGroupAgent()
	left := func() string { return k.kubectl("", "get", "pods,secrets", "-o", "name") }
	await(t, "the leftovers to go", func() bool { return !strings.Contains(left(), "ours") && !strings.Contains(left(), pod.Name) })
	assert.Equal(t, "pod/theirs\nsecret/theirs-alone", left())
}

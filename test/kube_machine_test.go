//go:build kube

package test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/testbed/procs"
)

// The machine is a Node with no kubelet, whose pods' agents run here and are frozen. No other test may see that Node.
func TestKubeALostMachineIsAway(t *testing.T) {
	k := startKube(t)
	machine := k.namespace
	k.kubectl("apiVersion: v1\nkind: Node\nspec: {unschedulable: true}\nmetadata: {name: "+machine+"}", "create", "-f", "-")
	t.Cleanup(func() {
		k.kubectl("", "delete", "node", machine, "--ignore-not-found")
		k.kubectl("", "delete", "pods", "--all", "--force", "--grace-period=0")
	})
	onIt := `$POD, pod_spec_override: {spec: {nodeName: ` + machine + `, terminationGracePeriodSeconds: 1}}`
	command := `allow_simultaneous: true, command: [sh, -c, 'trap "echo stopped; exit" TERM; echo so far; ` + gate("never") + `']`
	k.define(`[{kind: InstanceGroup, name: pods, ` + onIt + `}, {kind: InstanceGroup, name: hasty, lost_after: 10, ` + onIt + `},
 {kind: JobTemplate, name: patient, instance_groups: [pods], ` + command + `},
 {kind: JobTemplate, name: hasty, instance_groups: [hasty], retries: 1, ` + command + `}]`)
	k.startGroupAgent("--group", "hasty")
	agents := map[int64]*process{}
	runAndFreeze := func(template string) int64 {
		id := k.becomes(k.launch(template), job.Waiting).Id
		var secret corev1.Secret
		k.kubectl("", "wait", "--for=create", "--timeout="+patience.String(), "secret", k.podOf(id))
		k.get(&secret, "secret", k.podOf(id))
		agents[id] = podGroup{installation: k.installation}.startPod(string(secret.OwnerReferences[0].UID), string(secret.Data["token"]))
		k.awaitOutput(id, "so far")
		require.NoError(t, procs.Signal(agents[id].cmd.Process.Pid, syscall.SIGSTOP))
		return id
	}
	thaw := func(id int64) { require.NoError(t, agents[id].cmd.Process.Signal(syscall.SIGCONT)) }
	returning, removed, hasty, canceled := runAndFreeze("patient"), runAndFreeze("patient"), runAndFreeze("hasty"), runAndFreeze("hasty")
	k.cancel(canceled)
	k.kubectl("", "wait", "--for=jsonpath={.metadata.deletionGracePeriodSeconds}=3600", "--timeout="+patience.String(), "pod", k.podOf(canceled))

	// Kubernetes does the same, five minutes after it taints a machine as unreachable.
	k.kubectl("", "taint", "node", machine, "lost=true:NoExecute")
	givenUp := "given up: its pod's machine " + machine + " has been away for 10s, the lost_after of group hasty"
	assert.Contains(t, k.ends(hasty, job.Error), givenUp)
	assert.True(t, k.job(hasty).GivenUp)
	assert.Empty(t, k.job(hasty).EarlierAttempts, "no retry starts beside it")
	assert.Contains(t, k.ends(canceled, job.Canceled), givenUp)
	for _, id := range []int64{returning, removed} {
		await(t, "the job to say why it stays", func() bool { return strings.Contains(k.job(id).Explanation, "machine "+machine) })
		assert.Equal(t, job.Running, k.job(id).Status)
	}
	t.Log(k.cli("why", fmt.Sprint(returning)).stdout)

	thaw(returning)
	assert.Contains(t, k.ends(returning, job.Error), "its pod was evicted (DeletionByTaintManager)")
	assert.True(t, k.job(returning).Receipt.GetVerified())
	thaw(hasty)
	k.awaitOutput(hasty, "stopped")

	k.kubectl("", "delete", "node", machine)
	assert.Contains(t, k.ends(removed, job.Error), "its pod was evicted")
	assert.False(t, k.job(removed).GivenUp)
	thaw(removed)
	thaw(canceled)
	k.open("never")
	k.awaitNothingLeft()
}

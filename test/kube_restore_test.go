//go:build kube

package test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/job"
)

func TestKubeARestoreKillsNoPod(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.define(`
{kind: InstanceGroup, name: pods, $POD}
---
{kind: JobTemplate, name: wait, instance_groups: [pods], allow_simultaneous: true, command: [sh, -c, 'echo before; ` + podGate + `; echo after']}
---
{kind: JobTemplate, name: brief, instance_groups: [pods], command: [sh, -c, 'sleep 4']}`)
	k.startGroupAgent()
	known := k.launch("wait")
	k.awaitOutput(known, "before")
	require.Zero(t, k.cli("backup", "backup").exitCode)
	unknown := k.launch("wait")
	k.awaitOutput(unknown, "before")
	stray := k.podOf(unknown)
	// A pod's status follows a moment behind its job.
	k.kubectl("", "wait", "--for=condition=Ready", "--timeout=3m", "pods", jobsObjects)

	k.server.kill()
	require.NoError(t, os.RemoveAll(k.path("data")))
	require.Zero(t, runCLI(t, k.dir, nil, "restore", "backup", "--data", "data").exitCode)
	k.startServer()
	await(t, "the unknown pod to be refused", func() bool { return strings.Contains(k.kubectl("", "logs", stray), "refused") })
	k.openIn(k.podOf(known))
	k.ends(known, job.Successful)
	assert.Equal(t, "before\nafter\n", k.output(known))

	// This lasts longer than a pod waits before it stops its job.
	require.Zero(t, k.cli("resume").exitCode)
	k.ends(k.launch("brief"), job.Successful)
	assert.Equal(t, "Running", k.kubectl("", "get", "pod", stray, "-o", "jsonpath={.status.phase}{.metadata.deletionTimestamp}"))
	k.openIn(stray)
	k.awaitNothingLeft()
}

package test

import (
	"cmp"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// demoSandbox returns an environment whose every folder is dir, and whose settings would break the
// demo if it heeded them.
func demoSandbox(t *testing.T) (dir string, env []string) {
	dir = scratch(t)
	// Ansible may be installed in the real home folder.
	pythonBase := cmp.Or(os.Getenv("PYTHONUSERBASE"), filepath.Join(os.Getenv("HOME"), ".local"))
	return dir, []string{
		"HOME=" + dir, "TMPDIR=" + dir, "XDG_DATA_HOME=" + dir, "PYTHONUSERBASE=" + pythonBase,
		"OUTLAST_SERVER=no address", "OUTLAST_TOKEN=wrong", "OUTLAST_NO_AGENT=true", "OUTLAST_LIMIT=none", "ANSIBLE_STRATEGY=none",
	}
}

func assertDemoLeftNothing(t *testing.T, dir string) {
	t.Helper()
	await(t, "the demo's processes to end", func() bool { return len(processesFrom(dir)) == 0 })
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestDemoRunsAWorkflowAndLeavesNothing(t *testing.T) {
	dir, env := demoSandbox(t)
	result := runCLI(t, dir, env, "demo")
	require.Zero(t, result.exitCode, result.stdout+result.stderr)
	for _, line := range []string{`web +│ changed: \[web2\]`, `db +│ 3 tables migrated\.`, `rollback +– not run`, `announce +│ The release is live\.`, `✓ Job \d+ \(release\) succeeded in .*`} {
		assert.Regexp(t, "(?m)^"+line+"$", result.stdout)
	}
	assert.Empty(t, result.stderr)
	assertDemoLeftNothing(t, dir)
}

func TestDemoCancelsItsJobsWhenInterrupted(t *testing.T) {
	dir, env := demoSandbox(t)
	// This Ansible never ends, so only a cancel can end its job.
	tools := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(tools, "ansible-playbook"), []byte("#!/bin/sh\necho stuck\nexec sleep 3600\n"), 0o755))
	demo := startProcess(t, append(env, "PATH="+tools+":"+os.Getenv("PATH")), "demo")
	demo.awaitOutput(`web +│ stuck`)
	require.NoError(t, demo.cmd.Process.Signal(syscall.SIGINT))
	assert.Equal(t, 2, demo.wait())
	assert.Contains(t, demo.output(), "left nothing behind")
	assertDemoLeftNothing(t, dir)
}

func TestDemoWithoutAnsibleSaysWhatToInstall(t *testing.T) {
	dir, env := demoSandbox(t)
	result := runCLI(t, dir, append(env, "PATH="+dir), "demo")
	assert.Equal(t, 2, result.exitCode)
	assert.Empty(t, result.stdout)
	assert.Regexp(t, `^outlast: .*ansible-playbook.*install.*ansible-core.*\n$`, result.stderr)
}

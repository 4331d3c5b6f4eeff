package test

import (
	"bufio"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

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

func TestDemoOutlastsItsKillAndLeavesNothing(t *testing.T) {
	t.Parallel()
	dir, env := demoSandbox(t)
	result := runCLI(t, dir, env, "demo")
	require.Zero(t, result.exitCode, result.stdout+result.stderr)
	story := []string{
		`web +│ TASK \[Wait for visitors to leave\]`,
		`\$ kill -9 \d+`,
		`! Outlast is away`,
		`  dead for \S+ +www/web1\.html +<title>Version 1\.4\.2 on web1`,
		`  dead for \S+ +www/web3\.html`,
		`\$ outlast up`,
		`web +│ changed: \[web1\]`,
		`web +│ PLAY RECAP`,
		`announce +│ The release is live\.`,
		`✓ Job \d+ \(release\) succeeded`,
		`  \S+ +\+\S+ +resumed `,
		`  ✓ The stored output is exactly what node local wrote`,
	}
	assert.Regexp(t, "(?ms)^"+strings.Join(story, ".*^"), result.stdout)
	for _, once := range []string{"PLAY [Deploy the site]", "changed: [web2]", "Migrating users", "3 tables migrated.", "Outlast is away"} {
		assert.Equal(t, 1, strings.Count(result.stdout, once), once)
	}
	assert.Empty(t, result.stderr)
	assertDemoLeftNothing(t, dir)
}

// demoWithAnsible starts the demo with a script for its ansible-playbook.
func demoWithAnsible(t *testing.T, script string) (demo *process, dir string) {
	dir, env := demoSandbox(t)
	tools := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(tools, "ansible-playbook"), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	return startProcess(t, append(env, "PATH="+tools+":"+os.Getenv("PATH")), "demo"), dir
}

func TestDemoLeavesNothingWheneverItIsInterrupted(t *testing.T) {
	t.Parallel()
	// Each script gets the demo to a stage, and then never ends: only a cancel can end its job.
	const held = `echo 'TASK [Wait for visitors to leave]'; `
	const deployed = held + `cd $HOME/outlast-demo-*/www; for n in 1 2 3; do echo page > web$n.html; done; `
	for name, stage := range map[string]struct{ script, cue string }{
		"starting":        {"", `outlast up`},
		"launching":       {"", `outlast launch`},
		"before the kill": {"echo stuck; ", `web +│ stuck`},
		"dead":            {held, `no server now`},
		"starting again":  {deployed, `Start it again`},
		"back":            {deployed, `Reconnected`},
	} {
		t.Run(name, func(t *testing.T) {
			demo, dir := demoWithAnsible(t, stage.script+"exec sleep 3600")
			demo.awaitOutput(stage.cue)
			require.NoError(t, demo.cmd.Process.Signal(syscall.SIGINT))
			// Impatient further ones must not cut the cleaning short, nor the last words.
			demo.awaitOutput("cleaning up")
			for began := time.Now(); !demo.hasExited() && time.Since(began) < patience; {
				_ = demo.cmd.Process.Signal(syscall.SIGINT)
			}
			demo.wait()
			assert.Contains(t, demo.output(), "left nothing behind")
			assertDemoLeftNothing(t, dir)
		})
	}
}

func TestDemoStopsForAClosedOutputAndNoOtherBrokenPipe(t *testing.T) {
	t.Parallel()
	dir, env := demoSandbox(t)
	audience, stdout, err := os.Pipe()
	require.NoError(t, err)
	demo := startAdjusted(t, func(cmd *exec.Cmd) { cmd.Stdout = stdout }, env, "demo")
	require.NoError(t, stdout.Close())
	lines := bufio.NewScanner(audience)
	readUpTo := func(text string) {
		for !strings.Contains(lines.Text(), text) {
			require.True(t, lines.Scan(), "the demo ended before %q", text)
		}
	}
	readUpTo("Launched job")
	// As when its client writes to the killed server.
	require.NoError(t, demo.cmd.Process.Signal(syscall.SIGPIPE))
	readUpTo("no server now")
	require.NoError(t, audience.Close())
	assert.Equal(t, 2, demo.wait())
	assert.Contains(t, demo.output(), "broken pipe")
	assertDemoLeftNothing(t, dir)
}

func TestDemoSaysWhenItsPlaybookFails(t *testing.T) {
	t.Parallel()
	demo, dir := demoWithAnsible(t, "echo broken; exit 1")
	assert.Equal(t, 2, demo.wait())
	assert.Regexp(t, `(?s)web +│ broken.*outlast: the demo's release failed`, demo.output())
	assertDemoLeftNothing(t, dir)
}

func TestDemoWithoutAnsibleSaysWhatToInstall(t *testing.T) {
	dir, env := demoSandbox(t)
	result := runCLI(t, dir, append(env, "PATH="+dir), "demo")
	assert.Equal(t, 2, result.exitCode)
	assert.Empty(t, result.stdout)
	assert.Regexp(t, `^outlast: .*ansible-playbook.*install.*ansible-core.*\n$`, result.stderr)
}

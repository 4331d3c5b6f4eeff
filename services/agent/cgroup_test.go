//go:build linux

package agent

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/services/agent/internal/proctree"
)

// A setting is who an agent runs as, and whether its jobs can have cgroups.
type setting struct {
	unprivileged, cgroups bool
	// own is the agent's cgroup, or nil where the test can make none.
	own *os.File
}

func (s setting) adjust(n *node) {
	if n.cgroup = s.own; s.unprivileged {
		unprivileged(n)
	}
}

// inEachSetting runs a test in all the settings that the current user can bring about: four for root
// on a machine with a writable cgroup2 hierarchy. The subtests' names tell which were run.
func inEachSetting(t *testing.T, test func(*testing.T, setting)) {
	t.Parallel()
	probe, noCgroups := proctree.NewCgroup("probe-" + rand.Text())
	if noCgroups == nil {
		proctree.Cgroup(probe.Name()).Remove()
		require.NoError(t, probe.Close())
	} else {
		t.Logf("only without a cgroup, as the test can make none: %v", noCgroups)
	}
	for name, s := range map[string]setting{
		"own user with a cgroup": {cgroups: true},
		"own user without":       {},
		"nobody with a cgroup":   {unprivileged: true, cgroups: true},
		"nobody without":         {unprivileged: true},
	} {
		if s.unprivileged && os.Getuid() != 0 || s.cgroups && noCgroups != nil {
			continue
		}
		t.Run(name, func(t *testing.T) {
			if noCgroups == nil {
				s.own = s.makeCgroup(t, filepath.Dir(probe.Name()))
			}
			test(t, s)
		})
	}
}

// makeCgroup makes one for the agent: delegated to its user, as by systemd's Delegate=yes, or with
// no room for more.
func (s setting) makeCgroup(t *testing.T, parent string) *os.File {
	path, err := os.MkdirTemp(parent, "outlast-test-")
	require.NoError(t, err)
	dir, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, dir.Close())
		await(t, "the test's cgroup to empty", func() bool {
			for _, child := range jobCgroups(path) {
				proctree.Cgroup(child).Remove()
			}
			return syscall.Rmdir(path) == nil
		})
	})
	require.NoError(t, dir.Chmod(0o755))
	switch {
	case s.cgroups && s.unprivileged:
		require.NoError(t, os.Chown(path, nobody, nobody))
		require.NoError(t, os.Chown(filepath.Join(path, "cgroup.procs"), nobody, nobody))
	case !s.cgroups && !s.unprivileged:
		require.NoError(t, os.WriteFile(filepath.Join(path, "cgroup.max.descendants"), []byte("0"), 0))
	}
	return dir
}

func jobCgroups(parent string) []string {
	paths, _ := filepath.Glob(filepath.Join(parent, "outlast-jobs-*"))
	return paths
}

// Without this, the other tests could pass in every setting by the same means.
func TestJobsHaveACgroupWhereOneCanBeHad(t *testing.T) {
	inEachSetting(t, func(t *testing.T, s setting) {
		n := newNode(t, s.adjust)
		job := n.assign(shell("cat /proc/self/cgroup /proc/$PPID/cgroup | grep ^0:: | uniq | wc -l"))
		job.ends(successful)
		assert.Equal(t, s.cgroups, job.output() == "2\n", "whether its cgroup is another than its supervisor's")
		n.kill()
		if s.cgroups {
			await(t, "the job's cgroup to go", func() bool { return len(jobCgroups(s.own.Name())) == 0 })
		}
	})
}

// A daemon with no environment and no output has only its cgroup to betray it once its supervisor is dead.
func TestOnlyACgroupFindsAnUntraceableDaemonOfAKilledSupervisor(t *testing.T) {
	inEachSetting(t, func(t *testing.T, s setting) {
		n := newNode(t, s.adjust)
		job := n.assign(shell(`(env -i setsid sh -c "echo \$\$ >$HOME/hidden; exec sleep 600" >/dev/null 2>&1 &)
			echo $PPID >$HOME/supervisor; exec sleep 600`))
		hidden, err := os.FindProcess(n.pid("hidden"))
		require.NoError(t, err)
		defer func() { _ = hidden.Kill() }()
		require.NoError(t, syscall.Kill(n.pid("supervisor"), syscall.SIGKILL))
		job.isLost()
		assert.Equal(t, s.cgroups, !alive(hidden.Pid), "whether it was ended")
	})
}

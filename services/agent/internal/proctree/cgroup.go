//go:build linux

package proctree

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Cgroup is the directory of a version 2 control group. The empty one has no members.
type Cgroup string

const cgroupPrefix = "outlast-jobs-"

// NewCgroup makes a cgroup below this process's own. It is safe from SweepCgroups while the
// returned directory is open. Most users and containers are not allowed one.
func NewCgroup(name string) (*os.File, error) {
	parent := ownCgroup()
	if parent == "" {
		return nil, errors.New("no cgroup2 file system is mounted")
	}
	return newCgroupIn(parent, name, lockCgroup)
}

func newCgroupIn(parent, name string, lock func(path string) (*os.File, error)) (*os.File, error) {
	// Until it is locked, a sweep may take it for a dead supervisor's.
	for try := range 100 {
		path := filepath.Join(parent, cgroupPrefix+name+"-"+strconv.Itoa(try))
		if err := os.Mkdir(path, 0o755); err != nil {
			return nil, err
		}
		if dir, err := lock(path); err == nil {
			if unix.Access(path, unix.F_OK) == nil {
				return dir, nil
			}
			dir.Close()
		}
	}
	return nil, errors.New("no new cgroup in " + parent + " could be locked")
}

// SweepCgroups removes the empty cgroups that killed supervisors left.
func SweepCgroups() { sweep(ownCgroup()) }

func sweep(parent string) {
	entries, _ := os.ReadDir(parent) // with no cgroups there is nothing to sweep
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), cgroupPrefix) {
			continue
		}
		if dir, err := lockCgroup(filepath.Join(parent, entry.Name())); err == nil {
			Cgroup(dir.Name()).Remove()
			dir.Close()
		}
	}
}

// Remove deletes the cgroup, unless it has members.
func (c Cgroup) Remove() {
	_ = unix.Rmdir(string(c))
}

func lockCgroup(path string) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

func ownCgroup() string {
	memberships, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		path, ok := strings.CutPrefix(strings.TrimSpace(line), "0::")
		if !ok {
			continue
		}
		for _, mount := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
			var info unix.Statfs_t
			if unix.Statfs(mount, &info) == nil && info.Type == unix.CGROUP2_SUPER_MAGIC {
				return filepath.Join(mount, path)
			}
		}
	}
	return ""
}

func (c Cgroup) members() []int {
	if c == "" {
		return nil
	}
	procs, _ := os.ReadFile(filepath.Join(string(c), "cgroup.procs")) // a removed cgroup has none
	var pids []int
	for field := range strings.FieldsSeq(string(procs)) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// kill ends all members at once, whoever owns them and however fast they fork.
func (c Cgroup) kill() {
	if c != "" {
		_ = os.WriteFile(filepath.Join(string(c), "cgroup.kill"), []byte("1"), 0) // Linux 5.14 and later
	}
}

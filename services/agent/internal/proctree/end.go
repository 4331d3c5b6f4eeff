//go:build linux

package proctree

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"
)

// killPatience is how long a process may take to die of KILL. Past it, the process belongs to
// another user or is stuck in the kernel, and waiting would keep the job running for ever.
const killPatience = 30 * time.Second

// A Tree is the processes of one job.
type Tree struct {
	Find func() []Process
	// Gone is closed when none is left. If it is nil, Find is polled instead.
	Gone <-chan struct{}
	// Group is the process group of the job's main process, or 0 if that is not known.
	Group  int
	Cgroup Cgroup
}

// End sends TERM to the processes that Find has just returned, and after the grace period KILL to
// whatever is left. It reports whether KILL was needed, and which processes survived even that.
func (t Tree) End(found []Process, grace time.Duration) (killed bool, survivors []Process) {
	// A signal to the group also reaches a child that was forked since the search.
	if slices.ContainsFunc(found, t.inGroup) {
		_ = syscall.Kill(-t.Group, syscall.SIGTERM)
		_ = syscall.Kill(-t.Group, syscall.SIGCONT)
	}
	for _, p := range found {
		if !t.inGroup(p) {
			p.signal(syscall.SIGTERM, syscall.SIGCONT) // a stopped process must wake to handle it
		}
	}
	if t.await(grace) {
		return false, nil
	}
	for deadline := time.Now().Add(killPatience); ; {
		t.Cgroup.kill()
		left := t.Find()
		for _, p := range left {
			p.signal(syscall.SIGKILL)
		}
		if t.await(50 * time.Millisecond) {
			return true, nil
		}
		if time.Now().After(deadline) || len(left) > 0 && !slices.ContainsFunc(left, mayKill) {
			return true, t.Find()
		}
	}
}

func (t Tree) inGroup(p Process) bool {
	return t.Group != 0 && p.group == t.Group
}

func mayKill(p Process) bool {
	return syscall.Kill(p.PID, 0) != syscall.EPERM
}

// await reports whether all the processes went within the limit.
func (t Tree) await(limit time.Duration) bool {
	expired := time.After(limit)
	for {
		var poll <-chan time.Time
		if t.Gone == nil {
			if len(t.Find()) == 0 {
				return true
			}
			poll = time.After(20 * time.Millisecond)
		}
		select {
		case <-t.Gone:
			return true
		case <-expired:
			return false
		case <-poll:
		}
	}
}

// Notes tells a job's timeline which processes it left, and which of those could not be ended.
func Notes(left, survivors []Process) []string {
	var notes []string
	ended := slices.DeleteFunc(slices.Clone(left), func(p Process) bool {
		return slices.ContainsFunc(survivors, func(s Process) bool { return s.PID == p.PID })
	})
	if len(ended) > 0 {
		notes = append(notes, "ended what the job left running: "+List(ended)+
			". Start a daemon through the node's service manager")
	}
	if len(survivors) > 0 {
		notes = append(notes, "could not end "+List(survivors)+
			", which may belong to another user or be stuck in the kernel. End it on the node")
	}
	return notes
}

// List names the first few of the processes.
func List(processes []Process) string {
	const most = 10
	var names []string
	for _, p := range processes[:min(len(processes), most)] {
		names = append(names, p.String())
	}
	if len(processes) > most {
		names = append(names, fmt.Sprintf("and %d more", len(processes)-most))
	}
	return strings.Join(names, ", ")
}

//go:build linux

// Package proctree finds the processes that belong to a job, and ends them.
package proctree

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A Process is a live process. Its id and start time together are never reused.
type Process struct {
	PID  int
	Name string

	parent, group int
	started       string
}

func (p Process) String() string {
	return fmt.Sprintf("%s (pid %d)", p.Name, p.PID)
}

// Args is the process's command line, which may hold secrets. It has at least one element.
func (p Process) Args() []string {
	line, _ := os.ReadFile(procPath(p.PID, "cmdline")) // empty if it has gone
	return strings.Split(string(line), "\x00")
}

// signal reaches this process or none, even if its id has been given to another.
func (p Process) signal(signals ...syscall.Signal) {
	handle, err := os.FindProcess(p.PID) // holds a pidfd, which pins whoever has the id now
	if err != nil {
		return
	}
	defer handle.Release() //nolint:errcheck // it cannot fail on Linux
	if now, ok := inspect(p.PID); ok && now.started == p.started {
		for _, signal := range signals {
			_ = handle.Signal(signal) // whoever survives is found again, and reported
		}
	}
}

// Descendants lists all the processes below this one. In a subreaper that includes daemons.
func Descendants() []Process {
	self := os.Getpid()
	return family(func(p Process) bool { return p.parent == self })
}

// Traces are what marks the processes of a job whose supervisor is dead.
type Traces struct {
	Cgroup Cgroup
	Pipe   uint64 // the inode of the job's output
	Env    string // an entry of its environment that no other job has
}

// Finder returns a function that lists the processes which bear a trace, and their descendants.
// It remembers them, since a descendant may lose its parent before it ends.
func (t Traces) Finder() func() []Process {
	known := map[int]string{}
	return func() []Process {
		members := t.Cgroup.members()
		found := family(func(p Process) bool {
			return known[p.PID] == p.started || slices.Contains(members, p.PID) || t.borneBy(p.PID)
		})
		for _, p := range found {
			known[p.PID] = p.started
		}
		return found
	}
}

func (t Traces) borneBy(pid int) bool {
	pipe := fmt.Sprintf("pipe:[%d]", t.Pipe)
	for _, stream := range []string{"fd/1", "fd/2"} {
		if target, _ := os.Readlink(procPath(pid, stream)); target == pipe {
			return true
		}
	}
	env, _ := os.ReadFile(procPath(pid, "environ")) // empty for another user's process
	return len(env) > 0 && slices.Contains(strings.Split(string(env), "\x00"), t.Env)
}

// family lists the processes that are picked and all their descendants, never this one or init.
func family(pick func(Process) bool) []Process {
	entries, _ := os.ReadDir("/proc") // an error still leaves what was read
	self := os.Getpid()
	var found []Process
	children := map[int][]Process{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == self || pid == 1 {
			continue
		}
		if p, ok := inspect(pid); ok && pick(p) {
			found = append(found, p)
		} else if ok {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
	}
	return found
}

// inspect reads /proc/PID/stat, and reports whether that process is alive.
func inspect(pid int) (Process, bool) {
	stat, _ := os.ReadFile(procPath(pid, "stat"))
	// The name is in brackets, and may itself hold any character.
	open, shut := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if open < 0 || shut < open {
		return Process{}, false
	}
	const state, parent, group, threads, started = 0, 1, 2, 17, 19
	fields := strings.Fields(string(stat[shut+1:]))
	// A process shows as a zombie once its first thread has exited, though others may run on.
	if len(fields) <= started || fields[state] == "Z" && fields[threads] == "1" {
		return Process{}, false
	}
	p := Process{PID: pid, Name: string(stat[open+1 : shut]), started: fields[started]}
	p.parent, _ = strconv.Atoi(fields[parent])
	p.group, _ = strconv.Atoi(fields[group])
	return p, true
}

func procPath(pid int, name string) string {
	return "/proc/" + strconv.Itoa(pid) + "/" + name
}

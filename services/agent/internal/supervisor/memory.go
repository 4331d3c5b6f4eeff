//go:build linux

package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// cgroupMount is where a container sees its own cgroup.
const cgroupMount = "/sys/fs/cgroup"

// memoryFiles are those of cgroup version 2, then of version 1.
var memoryFiles = []struct{ events, limit string }{
	{"memory.events", "memory.max"},
	{"memory/memory.oom_control", "memory/memory.limit_in_bytes"},
}

// A memoryWatch notices that the kernel killed a process in this container for lack of memory. An
// exit status cannot show that, as the victim may be any of the job's processes.
type memoryWatch struct {
	eventsFile, limitFile string
	killsBefore           uint64
	pod                   bool
}

// watchMemory returns nil for a job on the node itself, whose cgroup is not the job's alone, and if
// the kernel keeps no count.
func watchMemory(launch *storev1.SupervisorLaunch, mount string) *memoryWatch {
	if launch.GetImage() == "" && !launch.GetPod() {
		return nil
	}
	for _, files := range memoryFiles {
		events := filepath.Join(mount, files.events)
		if kills, counted := oomKills(events); counted {
			return &memoryWatch{eventsFile: events, limitFile: filepath.Join(mount, files.limit), killsBefore: kills, pod: launch.GetPod()}
		}
	}
	return nil
}

// explain adds to an ending what has happened since the watch began.
func (w *memoryWatch) explain(ending *storev1.Ending) {
	if w == nil {
		return
	}
	if kills, _ := oomKills(w.eventsFile); kills <= w.killsBefore {
		return
	}
	switch ending.GetStatus() {
	case outlastv1.JobStatus_successful, outlastv1.JobStatus_canceled:
		ending.Notes = append(ending.Notes, "one of its processes ran out of memory (OOMKilled)"+w.advice())
	default:
		if ending.GetExplanation() != "" {
			ending.Notes = append(ending.Notes, ending.GetExplanation())
		}
		ending.Status, ending.Explanation = outlastv1.JobStatus_failed, "it ran out of memory (OOMKilled)"+w.advice()
	}
}

func (w *memoryWatch) advice() string {
	const unlimited = 1 << 62 // version 1 shows a huge number, and version 2 a word
	text, _ := os.ReadFile(w.limitFile)
	limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	switch limited := err == nil && limit < unlimited; {
	case limited && w.pod:
		return fmt.Sprintf(" at its limit of %s: raise limits.memory in pod_resources or the group's pod_spec_override", humanize.IBytes(limit))
	case limited:
		return fmt.Sprintf(" at its limit of %s: raise the limit that the node's container engine sets", humanize.IBytes(limit))
	case w.pod:
		return " with no limit of its own: set requests.memory and limits.memory in pod_resources or the group's pod_spec_override"
	default:
		return " with no limit of its own: lower the node's capacity, or give it more memory"
	}
}

func oomKills(eventsFile string) (kills uint64, counted bool) {
	text, _ := os.ReadFile(eventsFile) // a missing file has no count
	for line := range strings.Lines(string(text)) {
		if count, found := strings.CutPrefix(strings.TrimSpace(line), "oom_kill "); found {
			kills, err := strconv.ParseUint(count, 10, 64)
			return kills, err == nil
		}
	}
	return 0, false
}

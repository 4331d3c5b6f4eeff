//go:build linux

package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestRunningOutOfMemoryIsExplained(t *testing.T) {
	const failed, successful, canceled = outlastv1.JobStatus_failed, outlastv1.JobStatus_successful, outlastv1.JobStatus_canceled
	pod, container := &storev1.SupervisorLaunch{Image: "ee", Pod: true}, &storev1.SupervisorLaunch{Image: "ee"}
	for _, version := range []struct{ name, eventsFile, events, limitFile, noLimit string }{
		{"v2", "memory.events", "max 9\noom 7\noom_kill %d\noom_group_kill 0\n", "memory.max", "max"},
		{"v1", "memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill %d\n", "memory/memory.limit_in_bytes", "9223372036854771712"},
	} {
		for _, c := range []struct {
			name              string
			launch            *storev1.SupervisorLaunch
			limit             string
			kills             int
			status, becomes   outlastv1.JobStatus
			explanation, note string
		}{
			{"in a pod", pod, "67108864", 1, outlastv1.JobStatus_error, failed,
				`^it ran out of memory \(OOMKilled\) at its limit of 64 MiB: raise limits.memory in pod_resources`, "^as before$"},
			{"in a container", container, "67108864", 1, failed, failed, `^it ran out of memory \(OOMKilled\) at its limit of 64 MiB: .* engine`, "^as before$"},
			{"with no limit", pod, version.noLimit, 1, failed, failed, `^it ran out of memory \(OOMKilled\) with no limit`, "^as before$"},
			{"yet successful", pod, "67108864", 1, successful, successful, "^as before$", "OOMKilled.* 64 MiB"},
			{"and canceled", pod, "67108864", 1, canceled, canceled, "^as before$", "OOMKilled"},
			{"only before the job", pod, "67108864", 0, failed, failed, "^as before$", ""},
			{"on the node itself", &storev1.SupervisorLaunch{}, "67108864", 1, failed, failed, "^as before$", ""},
		} {
			t.Run(version.name+" "+c.name, func(t *testing.T) {
				mount := t.TempDir()
				require.NoError(t, os.Mkdir(filepath.Join(mount, "memory"), 0o700))
				write := func(name, text string) {
					require.NoError(t, os.WriteFile(filepath.Join(mount, name), []byte(text), 0o600))
				}
				write(version.limitFile, c.limit+"\n")
				write(version.eventsFile, fmt.Sprintf(version.events, 2))
				watch := watchMemory(c.launch, mount)
				write(version.eventsFile, fmt.Sprintf(version.events, 2+c.kills))

				ending := &storev1.Ending{Status: c.status, Explanation: "as before"}
				watch.explain(ending)
				require.Equal(t, c.becomes, ending.GetStatus())
				require.Regexp(t, c.explanation, ending.GetExplanation())
				if c.note == "" {
					require.Empty(t, ending.GetNotes())
				} else {
					require.Len(t, ending.GetNotes(), 1)
					require.Regexp(t, c.note, ending.GetNotes()[0])
				}
			})
		}
	}
}

func TestAMissingProgramIsToBeInstalledWhereTheJobRuns(t *testing.T) {
	launch := &storev1.SupervisorLaunch{Node: "n1", Kind: storev1.SupervisorLaunch_playbook, Argv: [][]byte{[]byte("ansible-playbook")}}
	require.Contains(t, unstartable(launch, errNotFound).GetExplanation(), "install ansible-core on node n1")
	launch.Image = "example.com/ee:1"
	require.Contains(t, unstartable(launch, errNotFound).GetExplanation(), "install ansible-core in the image example.com/ee:1")
}

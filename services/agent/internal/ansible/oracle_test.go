package ansible

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// runnerEvents runs the job's project with ansible-runner, which is how AWX gets its events.
func runnerEvents(t *testing.T, j *job) events {
	private := t.TempDir()
	cmd := j.command(j.env, "ansible-runner", "run", private, "-j", "-p", "play.yml",
		"--project-dir", j.dirs.Project, "--inventory", filepath.Join(j.dirs.Project, "hosts"))
	output, err := cmd.Output()
	require.NotZero(t, exitCode(t, err), "the playbook has hosts that fail")

	var all events
	for line := range bytes.Lines(output) {
		var e struct {
			Event, UUID, Stdout string
			ParentUUID          string         `json:"parent_uuid"`
			EventData           map[string]any `json:"event_data"`
		}
		if bytes.HasPrefix(line, []byte("{")) {
			require.NoError(t, json.Unmarshal(line, &e))
			frame := &storev1.Frame{Event: e.Event, Uuid: e.UUID, ParentUuid: e.ParentUUID, Stdout: []byte(e.Stdout)}
			all = append(all, event{frame, e.EventData})
		}
	}
	return all
}

// digest gives a line for each callback's event: its name, its parent's place in the list, its main
// fields and its text.
func digest(all events) []string {
	all = all.where(func(e event) bool {
		return strings.HasPrefix(e.GetEvent(), "playbook_") || strings.HasPrefix(e.GetEvent(), "runner_")
	})
	var lines []string
	for _, e := range all {
		parent := slices.IndexFunc(all, func(p event) bool { return p.GetUuid() == e.GetParentUuid() })
		line := e.GetEvent()
		// ansible-runner hangs a later batch's events on the first batch's task. We do not.
		if e.data["play"] != "Batches" {
			line += fmt.Sprint(" parent=", parent)
		}
		fields := []string{"playbook", "host"}
		switch name := e.GetEvent(); {
		case name == "playbook_on_stats":
			fields = append(fields, "ok", "changed", "failures", "dark", "skipped", "ignored", "rescued", "processed", "artifact_data")
		case name == "playbook_on_play_start":
			fields = append(fields, "play", "play_pattern", "name", "pattern")
		case name == "playbook_on_task_start":
			fields = append(fields, "play", "task", "role", "task_action", "task_path", "task_args", "name", "is_conditional")
		case strings.HasPrefix(name, "runner_"):
			fields = append(fields, "play", "task", "role", "task_action", "task_path", "diff")
		default:
			fields = append(fields, "handler", "included_file")
		}
		for _, field := range fields {
			if value := e.data[field]; value != nil {
				line += fmt.Sprintf(" %s=%v", field, value)
			}
		}
		if e.GetEvent() == "runner_on_failed" {
			line += fmt.Sprintf(" ignored=%v", e.data["ignore_errors"] == true)
		}
		if e.GetEvent() != "runner_on_skipped" && e.GetEvent() != "runner_on_file_diff" { // these have no res there
			line += fmt.Sprintf(" msg=%v changed=%v item=%v", e.res()["msg"], e.res()["changed"], e.res()["item"])
		}
		// A terminal ends lines in CRLF, and ansible-runner drops the last.
		lines = append(lines, line+" | "+strings.Join(strings.Fields(events{e}.text()), " "))
	}
	return lines
}

func TestEventsAreThoseOfAnsibleRunner(t *testing.T) {
	t.Parallel()
	j := newJobFrom(t, "rich", "hosts")
	// ansible-runner calls the ansible-playbook on PATH. Both are to use the one installed with it.
	j.bin = filepath.Dir(need(t, "ansible-runner"))
	j.env = append(j.env, "PATH="+j.bin+":"+os.Getenv("PATH"))
	want := digest(runnerEvents(t, j))
	require.Greater(t, len(want), 50)

	assert.Empty(t, cmp.Diff(want, digest(j.run().events)))
}

func TestEventFlagsAndVerdict(t *testing.T) {
	t.Parallel()
	r := newJobFrom(t, "rich", "hosts").run()

	var failed, changed []string
	seen, latest := map[string]bool{}, map[string]string{}
	for _, e := range r.where(func(e event) bool { return e.GetEvent() != "" }) {
		label := fmt.Sprint(e.GetEvent(), " ", e.data["task"])
		if e.GetFailed() {
			failed = append(failed, label)
		}
		if e.GetChanged() {
			changed = append(changed, label)
		}
		assert.False(t, seen[e.GetUuid()], "%s repeats a uuid", label)
		if e.GetEvent() == "playbook_on_task_start" {
			assert.Equal(t, latest["playbook_on_play_start"], e.GetParentUuid(), label)
		} else if strings.HasPrefix(e.GetEvent(), "runner_") {
			assert.Equal(t, latest["playbook_on_task_start"], e.GetParentUuid(), label)
		}
		seen[e.GetUuid()], latest[e.GetEvent()] = true, e.GetUuid()
		assert.NotContains(t, string(e.GetEventData()), "hidden-words")
	}
	assert.Equal(t, []string{
		"runner_on_failed Fail", "runner_on_unreachable Reach", "runner_on_failed Give up", "playbook_on_stats <nil>",
	}, failed)
	assert.Equal(t, []string{
		"runner_on_ok Change", "runner_on_file_diff Diff", "runner_on_ok Diff", "playbook_on_stats <nil>",
	}, changed)
	assert.Contains(t, r.ofTask("Hide").named("runner_on_ok").only(t).res(), "censored")
	assert.Contains(t, r.named("").text(), "Could not match supplied host pattern", "a warning is no event's text")

	assert.Empty(t, r.Failure)
	assert.Regexp(t, `^web2 failed at the task "Give up": no good; gone.invalid could not be reached at the task "Reach": .*no route to it`, r.Explanation)
	assert.JSONEq(t, `{"rescued": true}`, string(r.Artifacts))
}

package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	lifecycle "github.com/outlast-run/outlast/pkg/job"
)

func TestJobsTable(t *testing.T) {
	hostile := newJob(10, "a\x1b[2J\nb", lifecycle.Failed)
	hostile.Node, hostile.Explanation = "local", "\x1b]0;x\a"
	var out strings.Builder
	display.NewScreen(&out, display.Auto).Table(jobsTable([]*outlastv1.Job{hostile, newJob(9, "deploy", lifecycle.Pending)}, at(180).AsTime()))
	assert.Equal(t, `ID  TEMPLATE     KIND  STATUS     NODE   LAUNCHED       TOOK
10  a\x1b[2J\nb  job   ✗ failed   local  3 minutes ago  2.5s  \x1b]0;x\a
9   deploy       job   ○ pending         3 minutes ago
`, out.String())
}

func TestJob(t *testing.T) {
	job := newJob(1, "deploy", lifecycle.Failed)
	job.Explanation, job.Node, job.ExitCode, job.Organization = "web1 failed", "local", new(int32(0)), "default"
	job.ExtraVars, job.Artifacts = `{"z": 1.0, "list": [1, "\u001b"]}`, "when: 2030-01-02\n"
	job.Timeline = []*outlastv1.TimelineEntry{{Time: at(0), Message: "launched"}, {Time: at(3.5), Message: "failed"}}
	s := newStage(t, job)
	stdout, _ := run(t, 0, "job", "1")
	assert.Equal(t, `Job 1 (deploy)  ✗ failed
web1 failed

  Kind       job
  Launched   2030-01-02 03:04:00 UTC
  Finished   2030-01-02 03:04:03 UTC
  Took       2.5s
  Node       local
  Exit code  0

Variables
  z     1.0
  list  [1,"\u001b"]

Artifacts
  when: 2030-01-02

Timeline
  03:04:00  +0ms   launched
  03:04:03  +3.5s  failed
`, stdout)

	s.change(func() { job.ExtraVars = "{}" })
	stdout, _ = run(t, 0, "job", "1")
	assert.NotContains(t, stdout, "Variables")
}

func TestJournalDump(t *testing.T) {
	newStage(t).transactions = []*outlastv1.DumpJournalResponse{
		{
			Position: "17.2", Time: at(1.25), Author: "task-manager", Applied: true,
			Expects: []*outlastv1.JournalExpectation{{Key: "job/4", Version: "16.0"}, {Key: "spec/4"}},
			Writes:  []*outlastv1.JournalWrite{{Key: "job/4", Value: `{"id": 4, "depth": 0, "charges": [{"a": 1}, {"b": 2}]}`}},
		},
		{Position: "18.0", Time: at(2), Author: "reaper", Writes: []*outlastv1.JournalWrite{{Key: "job/4", Deleted: true}}},
	}
	stdout, _ := run(t, 0, "journal", "dump")
	assert.Equal(t, `17.2  2030-01-02 03:04:01.250  task-manager
  expects  job/4@16.0, spec/4@absent
  writes   job/4
           id       4
           charges  {"a":1}
                    {"b":2}

18.0  2030-01-02 03:04:02.000  reaper  not applied: an expectation did not hold
  deletes  job/4

`, stdout)
}

package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestJobsTable(t *testing.T) {
	hostile := newJob(10, "a\x1b[2J\nb", lifecycle.Failed)
	hostile.Node, hostile.Explanation = "local", "\x1b]0;x\a"
	queued := newJob(9, "deploy", lifecycle.Pending)
	queued.Wait = &outlastv1.Wait{Message: "job 8 holds the lock \"db\""}
	var out strings.Builder
	display.NewScreen(&out, display.Auto).Table(jobsTable([]*outlastv1.Job{hostile, queued}, at(180).AsTime()))
	assert.Equal(t, `ID  TEMPLATE     KIND  STATUS     NODE   LAUNCHED       TOOK  WHY
10  a\x1b[2J\nb  job   ✗ failed   local  3 minutes ago  2.5s  \x1b]0;x\a
9   deploy       job   ○ pending         3 minutes ago        job 8 holds the lock "db"
`, out.String())
}

var checksum = strings.Repeat("0123456789abcdef", 4)

func TestJob(t *testing.T) {
	job := newJob(1, "deploy", lifecycle.Failed)
	job.Explanation, job.Node, job.ExitCode, job.Organization = "web1 failed", "local", new(int32(0)), "default"
	job.ExtraVars, job.Artifacts = `{"z": 1.0, "list": [1, "\u001b"]}`, "when: 2030-01-02\n"
	job.Timeline = []*outlastv1.TimelineEntry{{Time: at(0), Message: "launched"}, {Time: at(3.5), Message: "failed"}}
	job.Receipt = &outlastv1.Receipt{Verified: true, StoredBytes: 1234, StoredSha256: checksum, WrittenBytes: 1234, WrittenSha256: checksum}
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

Receipt
  ✓ The stored output is exactly what node local wrote.
    written  1,234 bytes  SHA-256 0123456789abcdef0123456789abcdef…
    stored   1,234 bytes  SHA-256 0123456789abcdef0123456789abcdef…
`, stdout)

	s.change(func() { job.ExtraVars = "{}" })
	stdout, _ = run(t, 0, "job", "1")
	assert.NotContains(t, stdout, "Variables")
}

var someHosts = []*outlastv1.HostResult{
	{HostName: "a", Ok: 2}, {HostName: "b", Ok: 2}, {HostName: "c", Ok: 2}, {HostName: "d", Ok: 2},
	{HostName: "e", Ok: 2, Changed: 1, Skipped: 3, Rescued: 4, Ignored: 5},
	{HostName: "f", Failures: 1, Failed: true, Unfinished: true},
	{HostName: "g", Dark: 1, Failed: true, Unfinished: true},
	{HostName: "h\x1b", Unfinished: true},
}

func TestHosts(t *testing.T) {
	s := newStage(t, newJob(1, "t", lifecycle.Failed))
	s.hosts = someHosts[3:]
	stdout, _ := run(t, 0, "hosts", "1")
	assert.Equal(t, `HOST   RESULT         OK  CHANGED  UNREACHABLE  FAILED  SKIPPED  RESCUED  IGNORED
d      ✓ ok           2   0        0            0       0        0        0
e      ✓ changed      2   1        0            0       3        4        5
f      ✗ failed       0   0        0            1       0        0        0
g      ✗ unreachable  0   0        1            0       0        0        0
h\x1b  ⊘ unfinished   0   0        0            0       0        0        0
`, stdout)
	stdout, _ = run(t, 0, "hosts", "1", "--unfinished", "-o", "json")
	assert.Equal(t, 3, strings.Count(stdout, "host_name"))
}

func TestAJobWithMuchSet(t *testing.T) {
	job := retriedJob(lifecycle.Failed)
	job.JobSliceNumber, job.JobSliceCount, job.RelaunchOf, job.Priority = 2, 3, 7, -1
	job.Labels, job.Locks, job.Inventory, job.Timeout = []string{"a", "b"}, []string{"db"}, "lab", 300
	job.ScmRevision, job.Revisions = "c0ffee", []*outlastv1.ProjectRevision{{Project: "si\nte", ScmBranch: "fix", Revision: "c0ffee"}}
	newStage(t, job).hosts = someHosts
	stdout, _ := run(t, 0, "job", "1")
	assert.Equal(t, `Job 1 (flaky, slice 2 of 3)  ✗ failed

  Kind         job
  Slice        2 of 3
  Relaunch of  job 7
  Labels       a, b
  Launched     2030-01-02 03:04:00 UTC
  Finished     2030-01-02 03:04:03 UTC
  Took         2.5s
  Attempt      3 of 3
  Priority     -1
  Locks        db
  Project      si\nte (fix) at c0ffee
  Inventory    lab
  Timeout      5m0s

Hosts
  ✓ ok           4  a, b, c and 1 more
  ✓ changed      1  e
  ✗ failed       1  f
  ✗ unreachable  1  g
  ⊘ unfinished   1  h\x1b

Earlier attempts
  ATTEMPT  STATUS    NODE  TOOK  RECEIPT
  1        ✗ failed  n1    1.0s  ✓        exit 1
  2        ✗ error   n2    1.0s  ?        n2 rebooted
`, stdout)
}

func TestOutputThatIsNotKnownToBeWholeSaysSo(t *testing.T) {
	job := newJob(1, "t", lifecycle.Successful)
	job.Node = "n1"
	s := newStage(t, job)
	for want, receipt := range map[string]*outlastv1.Receipt{
		"? The stored output may not be whole: node n1 has not said what it wrote.\n": nil,
		"? The stored output may not be whole: node n1 lost part of what it wrote.\n": {StoredBytes: 1, StoredSha256: checksum},
		"✗ The stored output is damaged, and is not what node n1 wrote.\n":            {WrittenBytes: 1, WrittenSha256: checksum},
		"✗ The stored output differs from what node n1 wrote.\n":                      {StoredSha256: checksum, WrittenSha256: "ff"},
	} {
		s.change(func() { job.Receipt = receipt })
		stdout, _ := run(t, 0, "job", "1")
		assert.Contains(t, stdout, "\nReceipt\n  "+want)
		for _, args := range [][]string{{"logs", "1"}, {"logs", "-f", "1"}} {
			stdout, stderr := run(t, 0, args...)
			assert.Empty(t, stdout)
			assert.Contains(t, stderr, want, args)
		}
	}

	// One that runs, one that never started and a workflow owe no receipt.
	running, unstarted := newJob(1, "t", lifecycle.Running), newJob(1, "t", lifecycle.Canceled)
	running.Node, unstarted.Node, unstarted.Started = "n1", "n1", nil
	for _, job := range []*outlastv1.Job{running, unstarted, newWorkflow(1, "w", lifecycle.Successful)} {
		s.change(func() { s.jobs[1] = job })
		stdout, _ := run(t, 0, "job", "1")
		assert.NotContains(t, stdout, "Receipt")
	}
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

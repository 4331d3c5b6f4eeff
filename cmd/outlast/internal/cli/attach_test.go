package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const awkwardOutput = "\x1b[0;32mok\x1b[0m \x00\xff \x1b[2K\r\nno end"

func TestLogsChangeNothingButColour(t *testing.T) {
	newStage(t, newJob(1, "t", lifecycle.Failed)).output[1] = awkwardOutput
	stdout, stderr := run(t, 0, "logs", "1")
	assert.Equal(t, "ok \x00\xff \x1b[2K\r\nno end", stdout)
	assert.Empty(t, stderr)
	stdout, _ = run(t, 0, "logs", "1", "--color", "always")
	assert.Equal(t, awkwardOutput, stdout)
}

func TestLogsResumeAtTheByteWhereTheirStreamBroke(t *testing.T) {
	s := newStage(t, newJob(1, "t", lifecycle.Successful))
	s.output[1], s.brittle = awkwardOutput, true
	for _, follow := range []string{"--follow=true", "--follow=false"} {
		stdout, _ := run(t, 0, "logs", follow, "1", "--color", "always")
		assert.Equal(t, awkwardOutput, stdout)
	}
}

func TestFollowOutlastsTheServer(t *testing.T) {
	s := newStage(t, newJob(1, "deploy", lifecycle.Pending))
	s.jobs[1].Timeline = []*outlastv1.TimelineEntry{
		{Time: at(0), Event: "launched", Message: "launched by admin"},
		{Time: at(0), Event: "waiting-for-update", Message: "waiting for job 2"},
	}
	following := begin(t, "launch", "deploy", "--follow")
	following.stderr.await(t, "waiting for job 2")
	s.change(func() { s.jobs[1].Status, s.jobs[1].Started, s.output[1] = lifecycle.Running, at(1), "before\n" })
	following.stdout.await(t, "before\n")

	s.server.Stop()
	following.stderr.await(t, "Reconnecting")
	s.change(func() {
		job := s.jobs[1]
		job.Status, job.Finished, job.Explanation = lifecycle.Failed, at(3), "it exited with 3"
		job.Timeline = append(job.Timeline, &outlastv1.TimelineEntry{Time: at(3), Event: "note", Message: "ended a stray sleep"})
		s.output[1] += "after\n"
	})
	s.start()

	assert.Equal(t, 1, following.exit())
	assert.Equal(t, "before\nafter\n", following.stdout.String())
	assert.Equal(t, `Launched job 1 (deploy).
· waiting for job 2
! Outlast is away. Running jobs carry on without it. Reconnecting…
· Reconnected.
· ended a stray sleep
✗ Job 1 (deploy) failed after 2.0s: it exited with 3
`, following.stderr.String())
}

func TestAServerThatWasNeverReachedIsNotWaitedFor(t *testing.T) {
	newStage(t).server.Stop()
	for _, args := range [][]string{{"wait", "1"}, {"logs", "-f", "1"}, {"launch", "t", "--follow"}} {
		_, stderr := run(t, 2, args...)
		assert.Regexp(t, `^outlast: cannot reach Outlast at http://\S+ \(connection refused\): check .*\n$`, stderr)
	}
}

func TestExitStatusTellsHowTheJobEnded(t *testing.T) {
	newStage(t, newJob(1, "t", lifecycle.Successful), newJob(2, "t", lifecycle.Failed), newJob(3, "t", lifecycle.Error), newJob(4, "t", lifecycle.Canceled))
	for id, want := range map[string]int{"1": 0, "2": 1, "3": 1, "4": 1, "5": 2} {
		run(t, want, "wait", id)
		run(t, want, "logs", "-f", id)
	}
}

func TestJSONHasStandardOutputToItself(t *testing.T) {
	newStage(t, newJob(1, "t", lifecycle.Successful)).output[1] = "hello\n"
	stdout, stderr := run(t, 0, "launch", "t", "--follow", "-o", "json")
	var job struct{ Status string }
	require.NoError(t, json.Unmarshal([]byte(stdout), &job))
	assert.Equal(t, "successful", job.Status)
	assert.Contains(t, stderr, "hello\n")
}

func TestInterruptOnlyDetaches(t *testing.T) {
	newStage(t, newJob(1, "t", lifecycle.Running)).output[1] = "working\n"
	following := begin(t, "logs", "-f", "1")
	following.stdout.await(t, "working")
	following.interrupt()
	assert.Equal(t, 2, following.exit())
	assert.Equal(t, "outlast: detached, and job 1 carries on: `outlast logs -f 1` follows it, `outlast cancel 1` stops it\n", following.stderr.String())
}

func nodeOf(id string, job *outlastv1.Job, next ...string) *outlastv1.WorkflowNode {
	return &outlastv1.WorkflowNode{
		Id: id, Template: job.Template, JobId: job.Id, Status: job.Status, Explanation: job.Explanation,
		Started: job.Started, Finished: job.Finished, AlwaysNodes: next,
	}
}

func newWorkflow(id int64, template string, status outlastv1.JobStatus, nodes ...*outlastv1.WorkflowNode) *outlastv1.Job {
	job := newJob(id, template, status)
	job.Kind, job.Nodes = outlastv1.JobKind_workflow_job, nodes
	return job
}

// nestedWorkflow has ended, and lists its nodes against the order in which they ran.
func nestedWorkflow(t *testing.T) {
	build, unit := newJob(2, "make", lifecycle.Successful), newJob(4, "go-test", lifecycle.Failed)
	build.Started, unit.Explanation = at(0.5), "exit 1"
	tests := newWorkflow(3, "suite", lifecycle.Failed, nodeOf("unit", unit))
	s := newStage(t, build, unit, tests, newWorkflow(1, "release", lifecycle.Failed,
		&outlastv1.WorkflowNode{Id: "ship", Template: "ship", DoNotRun: true},
		&outlastv1.WorkflowNode{Id: "page", Template: "gone", Status: lifecycle.Error, Explanation: "no template", SuccessNodes: []string{"ship"}},
		nodeOf("test", tests, "page"), nodeOf("build", build, "test")))
	s.output[2], s.output[4] = "compiling\nlinked", "\x1b[31mFAIL\x1b[0m\n"
}

func TestFollowTellsAWorkflowInOrder(t *testing.T) {
	nestedWorkflow(t)
	both := &transcript{}
	assert.Equal(t, 1, start(t, both, both, "logs", "-f", "1").exit())
	assert.Equal(t, `build ▸ started as job 2 (make)
build │ compiling
build │ linked
build ✓ succeeded in 3.0s
test  ▸ started as job 3 (suite)
test/unit ▸ started as job 4 (go-test)
test/unit │ FAIL
test/unit ✗ failed after 2.5s: exit 1
test      ✗ failed after 2.5s
page      ✗ error: no template
ship      – not run

  NODE       TEMPLATE  JOB  STATUS        TOOK
  ship       ship           – not run
  page       gone           ✗ error             no template
  test       suite     3    ✗ failed      2.5s
  test/unit  go-test   4    ✗ failed      2.5s  exit 1
  build      make      2    ✓ successful  3.0s

✗ Job 1 (release) failed after 2.5s
· To go on: outlast relaunch 1 --from-failed
`, both.String())
}

func TestLogsOfAWorkflowHaveHeadings(t *testing.T) {
	nestedWorkflow(t)
	stdout, _ := run(t, 0, "logs", "1")
	assert.Equal(t, `── build · job 2 · ✓ successful
compiling
linked
── test · job 3 · ✗ failed
── test/unit · job 4 · ✗ failed: exit 1
FAIL
`, stdout)
}

func TestParallelNodesAreShownLive(t *testing.T) {
	a, b := newJob(2, "t", lifecycle.Running), newJob(3, "t", lifecycle.Running)
	s := newStage(t, a, b, newWorkflow(1, "w", lifecycle.Running, nodeOf("a", a), nodeOf("b", b)))
	following := begin(t, "logs", "-f", "1")
	for _, turn := range []struct {
		id          int64
		line, shown string
	}{{2, "one\n", "a │ one\n"}, {3, "two\n", "b │ two\n"}, {2, "three\n", "a │ three\n"}} {
		s.change(func() { s.output[turn.id] += turn.line })
		following.stdout.await(t, turn.shown)
	}
	following.interrupt()
	following.exit()
	assert.Equal(t, "a │ one\nb │ two\na │ three\n", following.stdout.String())
}

func TestMoreNestedWorkflowsThanAreFollowedAtOnce(t *testing.T) {
	const width = 100
	s := newStage(t, newWorkflow(1, "w", lifecycle.Successful))
	for i := range int64(width) {
		leaf := newJob(1000+i, "t", lifecycle.Successful)
		inner := newWorkflow(2000+i, "inner", lifecycle.Successful, nodeOf("leaf", leaf))
		s.jobs[leaf.Id], s.jobs[inner.Id], s.output[leaf.Id] = leaf, inner, "x\n"
		s.jobs[1].Nodes = append(s.jobs[1].Nodes, nodeOf(fmt.Sprint("n", i), inner))
	}
	stdout, stderr := run(t, 0, "logs", "-f", "1")
	assert.Equal(t, width, strings.Count(stdout, "│ x\n"))
	assert.Contains(t, stderr, "\n\n  200 of 200 nodes succeeded or were not to run.\n")
}

package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func waitingJob(id int64, template string, reason outlastv1.Wait_Reason, message string) *outlastv1.Job {
	job := newJob(id, template, lifecycle.Pending)
	job.Wait = &outlastv1.Wait{Reason: reason, Message: message, Place: 2, QueueLength: 5}
	return job
}

func TestWhy(t *testing.T) {
	holder, ended := newJob(1, "migrate", lifecycle.Running), newJob(2, "t", lifecycle.Failed)
	holder.Node, ended.Explanation = "n1", "exit 3"
	locked, slice := waitingJob(3, "deploy", outlastv1.Wait_lock, "job 1 holds \x1b"), waitingJob(4, "patch", outlastv1.Wait_capacity, "no room")
	locked.Wait.JobIds = []int64{1}
	sliced := newWorkflow(5, "patch", lifecycle.Running, nodeOf("1", holder), nodeOf("2", slice))
	newStage(t, holder, ended, locked, slice, sliced,
		newWorkflow(6, "release", lifecycle.Running, nodeOf("old", ended), nodeOf("web", locked), nodeOf("all", sliced), &outlastv1.WorkflowNode{Id: "later"}))

	why := func(id string) string {
		stdout, _ := run(t, 0, "why", id)
		return stdout
	}
	assert.Regexp(t, `^Job 1 \(migrate\) does not wait, it has run on node n1 for `, why("1"))
	assert.Equal(t, "Job 2 (t) does not wait, it has ended: ✗ failed: exit 3\n", why("2"))
	assert.Regexp(t, `^Job 3 \(deploy\) is pending: job 1 holds \\x1b\nIt is 2nd of 5 in the queue.\n\nIt waits for\n  ID .*\n  1 +migrate +job +▸ running +n1 .*\n$`, why("3"))
	assert.Equal(t, `Job 6 (release) is running. Of its jobs, 1 runs and 2 wait.

  NODE   JOB  PLACE     WHY
  web    3    2nd of 5  job 1 holds \x1b
  all/2  4    2nd of 5  no room
`, why("6"))
}

func TestAWaitIsToldOnceForEachReason(t *testing.T) {
	job := waitingJob(1, "t", outlastv1.Wait_lock, "job 7 holds the lock")
	s := newStage(t, job)
	waiting := begin(t, "wait", "1")
	waiting.stderr.await(t, "job 7")
	s.change(func() { job.Wait.Message = "job 8 holds the lock" })
	s.awaitQuestions(1)
	s.change(func() { job.Wait = &outlastv1.Wait{Reason: outlastv1.Wait_paused, Message: "the queue is paused"} })
	waiting.stderr.await(t, "paused")
	s.change(func() { s.jobs[1] = newJob(1, "t", lifecycle.Successful) })
	assert.Zero(t, waiting.exit())
	assert.Equal(t, `○ pending: job 7 holds the lock (2nd of 5 in the queue)
○ pending: the queue is paused
✓ Job 1 (t) succeeded in 2.5s
`, waiting.stderr.String())
}

func TestAWideWorkflowTellsOfAFullFleetOnce(t *testing.T) {
	const width = 5
	s := newStage(t, newWorkflow(1, "w", lifecycle.Running))
	for id := int64(2); id < 2+width; id++ {
		s.jobs[id] = waitingJob(id, "t", outlastv1.Wait_capacity, "no room")
		s.jobs[1].Nodes = append(s.jobs[1].Nodes, nodeOf(fmt.Sprint("n", id), s.jobs[id]))
	}
	following := begin(t, "logs", "-f", "1")
	s.awaitQuestions(2 * width)
	following.interrupt()
	following.exit()
	assert.Equal(t, 1, strings.Count(following.stderr.String(), "no room"), following.stderr)
}

func TestAnApprovalIsShownWhenItsRevisionsAreKnown(t *testing.T) {
	for _, command := range []string{"wait 1", "logs -f 1"} {
		gate := waitingJob(2, "release", outlastv1.Wait_approval, "it waits for a person")
		gate.Kind, gate.Approval = outlastv1.JobKind_workflow_approval, &outlastv1.Approval{Description: "Ship it?\r\nMind \x1b", Expires: at(60)}
		gate.Revisions = []*outlastv1.ProjectRevision{{Project: "site"}}
		gate.Wait = &outlastv1.Wait{Reason: outlastv1.Wait_update, Message: "site is being fetched"}
		node := nodeOf("gate", gate)
		node.Kind = gate.Kind
		s := newStage(t, gate, newWorkflow(1, "release", lifecycle.Running, node))

		following := begin(t, strings.Fields(command)...)
		following.stderr.await(t, "being fetched")
		s.change(func() { gate.Revisions[0].Revision, gate.Wait.Reason = "c0ffee", outlastv1.Wait_approval })
		following.stderr.await(t, "To decide")
		s.change(func() {
			gate.Status, gate.Approval.DecidedBy, gate.Approval.Comment = lifecycle.Failed, "admin", "not today"
		})
		following.stderr.await(t, "denied")
		s.change(func() { s.jobs[1].Status = lifecycle.Failed })
		assert.Equal(t, 1, following.exit())
		assert.Regexp(t, "^"+strings.Replace(regexp.QuoteMeta(`gate ○ pending: site is being fetched
gate ? waits for approval, as job 2
gate   Ship it?
gate   Mind \x1b
gate   Project site at c0ffee
gate   Expires 2030-01-02 03:05:00 UTC, in TIME
gate   To decide: outlast approve 2, or outlast deny 2
gate ✗ was denied by admin: not today
`), "TIME", `\S+`, 1), following.stderr.String())
	}
}

// retriedJob is at the last of three attempts, each of which wrote a line of four bytes.
func retriedJob(status outlastv1.JobStatus) *outlastv1.Job {
	job := newJob(1, "flaky", status)
	job.Attempt, job.MaxAttempts = 3, 3
	job.EarlierAttempts = []*outlastv1.Attempt{
		{Number: 1, Status: lifecycle.Failed, Explanation: "exit 1", Node: "n1", Started: at(0), Finished: at(1), Receipt: &outlastv1.Receipt{Verified: true, StoredBytes: 4}},
		{Number: 2, Status: lifecycle.Error, Explanation: "n2 rebooted", Node: "n2", Started: at(1), Finished: at(2), Receipt: &outlastv1.Receipt{StoredBytes: 4, StoredSha256: checksum}},
	}
	return job
}

func TestEachRetryIsToldWhereItsOutputEnds(t *testing.T) {
	const attempts = `one
↻ attempt 1 of 3 failed, so it is retried: exit 1
two
? The stored output may not be whole: node n2 lost part of what it wrote.
↻ attempt 2 of 3 ended in error, so it is retried: n2 rebooted
`
	s := newStage(t, retriedJob(lifecycle.Pending))
	s.output[1] = "one\ntwo\n"
	both := &transcript{}
	following := start(t, both, both, "logs", "-f", "1")
	both.await(t, "rebooted")
	s.change(func() { s.jobs[1], s.output[1] = retriedJob(lifecycle.Successful), "one\ntwo\nend\n" })
	assert.Zero(t, following.exit())
	assert.Equal(t, attempts+"end\n✓ Job 1 (flaky) succeeded in 2.5s, on attempt 3 of 3\n", both.String())

	both = &transcript{}
	assert.Zero(t, start(t, both, both, "logs", "1").exit())
	assert.Equal(t, attempts+"end\n", both.String())

	for attempt, want := range map[string]string{"1": "one\n", "2": "two\n", "3": "end\n"} {
		stdout, stderr := run(t, 0, "logs", "1", "--attempt", attempt)
		assert.Equal(t, want, stdout)
		assert.Equal(t, attempt == "2", strings.Contains(stderr, "may not be whole"), "the receipt is the attempt's own")
	}
	_, stderr := run(t, 2, "logs", "1", "--attempt", "4")
	assert.Equal(t, "outlast: job 1 has no attempt 4; its last is 3\n", stderr)
}

func TestKeptSkippedAndSlicedNodes(t *testing.T) {
	old, slice := newJob(2, "make", lifecycle.Successful), newJob(4, "patch", lifecycle.Successful)
	sliced := newWorkflow(3, "patch", lifecycle.Successful, nodeOf("1", slice))
	sliced.JobSliceCount = 1
	kept := nodeOf("build", old, "patch")
	kept.Kept = true
	s := newStage(t, old, slice, sliced, newWorkflow(1, "w", lifecycle.Successful,
		kept, nodeOf("patch", sliced, "page"), &outlastv1.WorkflowNode{Id: "page", DoNotRun: true, Explanation: "its condition is false"}))
	s.output[2] = "old news\n"
	stdout, stderr := run(t, 0, "logs", "-f", "1")
	assert.Empty(t, stdout)
	assert.Contains(t, stderr, `build ✓ kept from the earlier run, as job 2
patch ▸ started as job 3 (patch)
patch/1 ▸ started as job 4 (patch, slice 1 of 1)
patch/1 ✓ succeeded in 2.5s
patch   ✓ succeeded in 2.5s
page    – not run: its condition is false
`)
}

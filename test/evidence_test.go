package test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/testbed/procs"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// strandedTemplate prints a line, and another once the gate is open, and then stays.
var strandedTemplate = `{kind: JobTemplate, name: stranded, command: [sh, -c, 'echo $$ >> $DIR/pids; echo before; ` +
	gate("go") + `; echo after; touch $DIR/printed; exec sleep 1000']}` + "\n---\n"

// strand starts a job on node1, kills that node's agent, and returns once the job has printed more.
func strand(o *installation, template string) (id int64) {
	agent := o.startAgent("node1")
	id = o.launch(template)
	await(o.t, "the job to start", func() bool { return len(o.lines("pids")) == 1 })
	agent.kill()
	o.open("go")
	await(o.t, "the job to print", func() bool { _, err := os.Stat(o.path("printed")); return err == nil })
	return id
}

// assertReturnEndsIt starts the agent of a job that was given up.
func assertReturnEndsIt(o *installation, givenUp *outlastv1.Job) {
	assert.True(o.t, givenUp.GivenUp)
	assert.Contains(o.t, givenUp.Explanation, "may still be running")
	process := "/proc/" + o.lines("pids")[0]
	require.DirExists(o.t, process)

	o.startAgent("node1")
	await(o.t, "the returning node to kill the job", func() bool { _, err := os.Stat(process); return err != nil })
	await(o.t, "the rest of its output", func() bool { return o.output(givenUp.Id) == "before\nafter\n" })
	after := o.job(givenUp.Id)
	assert.Equal(o.t, []string{givenUp.Status.String(), givenUp.Explanation}, []string{after.Status.String(), after.Explanation}, "it has one final status")
	await(o.t, "its directory to go", func() bool {
		left, err := os.ReadDir(o.path("node1", "attempts"))
		return err == nil && len(left) == 0
	})
}

func TestLostAfterGivesUpAndTheWorkflowGoesOn(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply(strandedTemplate + `
{kind: InstanceGroup, name: default, lost_after: 10s}
---
{kind: WorkflowTemplate, name: nothing}
---
{kind: WorkflowTemplate, name: flow, nodes: [{id: a, template: stranded, failure_nodes: [b]}, {id: b, template: nothing}]}`)
	run := o.succeeds(strand(o, "flow"))
	lost := o.job(run.Nodes[0].JobId)
	assert.Equal(t, outlastv1.JobStatus_error, lost.Status)
	assert.Contains(t, lost.Explanation, "node node1 has been away for 10s, the lost_after of group default")

	// The job stays for its node, though all around it retires.
	o.awaitRetired(run.Id)
	o.awaitRetired(run.Nodes[1].JobId)
	assertReturnEndsIt(o, lost)
	o.awaitRetired(lost.Id)
	assert.True(t, o.job(lost.Id).Receipt.GetVerified())
}

func TestNothingIsLostWhileNoNodeCouldBeHeard(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct{ begin, end func(*installation) }{
		"placement": {func(o *installation) { o.services["placement"].stop() }, func(o *installation) { o.serve("placement") }},
		"NATS":      {func(o *installation) { o.nats.Kill(0) }, func(o *installation) { o.nats.Restart(0) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const lostAfter = 25 * time.Second
			o := startCluster(t)
			o.apply(fmt.Sprintf("{kind: InstanceGroup, name: default, lost_after: %s}\n---\n", lostAfter) +
				`{kind: JobTemplate, name: long, command: [sh, -c, 'echo started; ` + gate("go") + `']}`)
			agent := o.startAgent("node1")
			id := o.launch("long")
			o.awaitOutput(id, "started")
			agent.kill()
			o.awaitNode("node1", outlastv1.NodeState_unreachable)

			outage.begin(o)
			// What is tested is that this much time changes nothing, nor does a moment more after it.
			time.Sleep(lostAfter + 2*time.Second)
			outage.end(o)
			time.Sleep(2 * time.Second)
			o.startAgent("node1")
			o.open("go")
			o.succeeds(id)
		})
	}
}

func TestForgetNode(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply(strandedTemplate)
	id := strand(o, "stranded")
	o.awaitNode("node1", outlastv1.NodeState_unreachable)
	assert.JSONEq(t, fmt.Sprintf(`{"job_ids": [%d]}`, id), o.rest("POST", "/v1/nodes/node1:forget", "").body)
	assert.JSONEq(t, `{"nodes": []}`, o.rest("GET", "/v1/nodes", "").body)
	assert.Equal(t, 404, o.rest("POST", "/v1/nodes/node1:forget", "").status)

	forgotten := o.job(id)
	assert.Equal(t, outlastv1.JobStatus_error, forgotten.Status)
	assertReturnEndsIt(o, forgotten)
	_, err := outlastv1.NewNodeServiceClient(o.conn).ForgetNode(o.ctx, &outlastv1.ForgetNodeRequest{Name: "node1"})
	assert.Equal(t, codes.FailedPrecondition, status.Code(err), "a node that is connected stays")
}

func TestForcedCancelPassesDownAWorkflow(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply(strandedTemplate + `{kind: WorkflowTemplate, name: flow, nodes: [{id: a, template: stranded}]}`)
	id := strand(o, "flow")
	o.cancel(id)
	child := o.awaitJob(o.job(id).Nodes[0].JobId, func(j *outlastv1.Job) bool {
		return strings.Contains(j.Explanation, "canceled when the node is back")
	})
	assert.Equal(t, outlastv1.JobStatus_running, child.Status)

	require.Equal(t, 400, o.rest("POST", fmt.Sprintf("/v1/jobs/%d:cancel?force=true", id), "").status)
	require.Equal(t, 200, o.rest("POST", fmt.Sprintf("/v1/jobs/%d:cancel", id), `{"force": true}`).status)
	o.becomes(id, outlastv1.JobStatus_canceled)
	assertReturnEndsIt(o, o.becomes(child.Id, outlastv1.JobStatus_canceled))
}

func TestFrozenNodeLosesOnlyWhatItHasNotClaimed(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply(`{kind: JobTemplate, name: long, allow_simultaneous: true, command: [sh, -c, 'echo $OUTLAST_JOB_ID | tee -a $DIR/started; ` + gate("go") + `']}`)
	frozen := o.startAgent("frozen", "--capacity", "10")
	claimed := o.launch("long")
	o.awaitOutput(claimed, "\n")
	o.startAgent("small", "--capacity", "1")
	require.NoError(t, procs.Signal(frozen.cmd.Process.Pid, syscall.SIGSTOP))
	moved := o.launch("long")
	require.Equal(t, "frozen", o.becomes(moved, outlastv1.JobStatus_waiting).Node)

	running := o.becomes(moved, outlastv1.JobStatus_running)
	assert.Equal(t, "small", running.Node)
	assert.Contains(t, fmt.Sprint(running.Timeline), "back in the queue")
	require.NoError(t, frozen.cmd.Process.Signal(syscall.SIGCONT))
	o.awaitNode("frozen", outlastv1.NodeState_ready)
	o.open("go")
	o.succeeds(moved)
	assert.Equal(t, "frozen", o.succeeds(claimed).Node)
	assert.Equal(t, []string{fmt.Sprint(claimed), fmt.Sprint(moved)}, o.lines("started"))
}

func TestTwoAgentsUnderOneName(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	o.apply(`{kind: JobTemplate, name: long, command: [sh, -c, 'echo $OUTLAST_JOB_ID | tee -a $DIR/started; ` + gate("go") + `']}
---
{kind: JobTemplate, name: short, command: ["true"]}`)
	first := o.startAgent("node1")
	id := o.launch("long")
	o.awaitOutput(id, "\n")
	// A copy of its folder, as in a machine's image, is another folder.
	require.NoError(t, os.Mkdir(o.path("twin"), 0o700))
	require.NoError(t, exec.Command("cp", o.path("node1", "identity"), o.path("twin")).Run())
	startTwin := func() *process { return startProcess(t, o.env(), "agent", "--name", "node1", "--data", o.path("twin")) }
	refused := startTwin()
	assert.Equal(t, 2, refused.wait())
	assert.Contains(t, refused.output(), "another agent is connected")

	// Once the first is away, the second may have the name, but it says nothing about the first's job.
	first.kill()
	o.awaitNode("node1", outlastv1.NodeState_unreachable)
	twin := startTwin()
	o.succeeds(o.launch("short"))
	assert.Contains(t, o.job(id).Explanation, "another data folder")
	twin.stop()
	o.awaitNode("node1", outlastv1.NodeState_unreachable)

	o.startAgent("node1")
	o.open("go")
	o.succeeds(id)
	assert.Len(t, o.lines("started"), 1)
}

func TestRebootedNodeEndsItsJobAndKeepsWhatEnded(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply(`
{kind: JobTemplate, name: cut, command: [sh, -c, 'echo cut | tee -a $DIR/started; exec sleep 1000']}
---
{kind: JobTemplate, name: done, command: [sh, -c, 'echo done | tee -a $DIR/started; ` + gate("go") + `; exit 4']}`)
	agent := o.startAgent("node1")
	cut, done := o.launch("cut"), o.launch("done")
	o.awaitOutput(cut, "cut")
	o.awaitOutput(done, "done")
	agent.kill()
	o.open("go")
	await(t, "all but one supervisor to end", func() bool { return len(supervisorsOf(o.path("node1"))) == 1 })
	for _, pid := range append(supervisorsOf(o.path("node1")), processesFrom(o.path("node1"))...) {
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	}

	// In a mount namespace of its own, the agent sees another boot's id.
	rebooted := exec.Command("sh", "-c", `mount --make-rprivate /proc && mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"`,
		o.write("boot_id", "another-boot\n"), binary, "agent", "--name", "node1", "--data", o.path("node1"))
	rebooted.Env, rebooted.Stderr = cleanEnv(o.env()...), t.Output()
	rebooted.SysProcAttr = ownMounts()
	require.NoError(t, rebooted.Start(), namespaceRemedy)
	t.Cleanup(func() {
		_ = rebooted.Process.Kill()
		_ = rebooted.Wait()
	})

	assert.Contains(t, o.becomes(cut, outlastv1.JobStatus_error).Explanation, "node node1 restarted")
	assert.EqualValues(t, 4, o.becomes(done, outlastv1.JobStatus_failed).GetExitCode())
	assert.ElementsMatch(t, []string{"cut", "done"}, o.lines("started"))
}

func supervisorsOf(dataDir string) (pids []int) {
	for _, pid := range processesFrom(filepath.Dir(dataDir)) {
		if arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(arguments), "agent-supervisor\x00"+dataDir) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestTimelineShowsEachResumeAndTheReceiptMatches(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	o.apply(`{kind: JobTemplate, name: long, command: [sh, -c, 'echo one; ` + gate("two") + `; echo two; ` + gate("end") + `; echo three']}`)
	agent := o.startAgent("node1")
	id := o.launch("long")
	o.awaitOutput(id, "one")
	resumes := func(j *outlastv1.Job) (messages []string) {
		for _, entry := range j.Timeline {
			if entry.Event == "resumed" {
				messages = append(messages, entry.Message)
			}
		}
		return messages
	}

	agent.kill()
	o.startAgent("node1")
	o.awaitJob(id, func(j *outlastv1.Job) bool { return len(resumes(j)) == 1 })
	o.open("two")
	o.awaitOutput(id, "two")
	o.services["placement"].kill()
	o.serve("placement")
	o.awaitJob(id, func(j *outlastv1.Job) bool { return len(resumes(j)) == 2 })
	o.open("end")

	j := o.succeeds(id)
	assert.Equal(t, []string{
		"resumed at byte 4 of its output, after its agent restarted",
		"resumed at byte 8 of its output, after the server was out of reach",
	}, resumes(j)[:2])
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("one\ntwo\nthree\n")))
	assert.Equal(t, (&outlastv1.Receipt{Verified: true, StoredBytes: 14, StoredSha256: sum, WrittenBytes: 14, WrittenSha256: sum}).String(), j.Receipt.String())
}

func TestServerWithAnotherJournalEndsNoJob(t *testing.T) {
	t.Parallel()
	o, stranger := startUp(t, "--no-agent"), startUp(t, "--no-agent")
	o.apply(`{kind: JobTemplate, name: long, command: [sh, -c, 'echo before; ` + gate("go") + `; echo after; touch $DIR/printed']}`)
	agent := o.startAgent("node1")
	id := o.launch("long")
	o.awaitOutput(id, "before")
	agent.kill()

	misled := startProcess(t, stranger.env(), "agent", "--name", "node1", "--data", o.path("node1"))
	misled.awaitOutput("leaving a job alone")
	o.open("go")
	await(t, "the job to run on", func() bool { _, err := os.Stat(o.path("printed")); return err == nil })
	misled.stop()

	o.startAgent("node1")
	assert.True(t, o.succeeds(id).Receipt.GetVerified())
	assert.Equal(t, "before\nafter\n", o.output(id))

	o.server.stop()
	require.NoError(t, os.Rename(o.path("data", "nats"), o.path("unmounted")))
	assert.Contains(t, runCLI(t, o.dir, nil, "up", "--data", o.path("data"), "--listen", "127.0.0.1:0").stderr, "has lost what was in its subfolder nats")
}

func TestCancelReachesAJobWhoseSupervisorCannotBeCalled(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply(strandedTemplate)
	id := strand(o, "stranded")
	require.NoError(t, os.RemoveAll(o.path("node1", "supervisors")))
	o.cancel(id)
	o.startAgent("node1")
	o.awaitJob(id, func(j *outlastv1.Job) bool { return j.Finished != nil })
	await(t, "its process to end", func() bool { _, err := os.Stat("/proc/" + o.lines("pids")[0]); return err != nil })
}

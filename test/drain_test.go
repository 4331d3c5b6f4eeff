package test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/fakemetadata"
	"github.com/outlast-run/outlast/internal/testbed/procs"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (o *installation) node(name string) *outlastv1.Node {
	o.t.Helper()
	response, err := outlastv1.NewNodeServiceClient(o.conn).GetNode(o.ctx, &outlastv1.GetNodeRequest{Name: name})
	require.NoError(o.t, err)
	return response.Node
}

// says runs a command that must succeed.
func (o *installation) says(args ...string) string {
	o.t.Helper()
	result := o.cli(args...)
	require.Zero(o.t, result.exitCode, result.stderr)
	return result.stdout
}

func TestADrainLetsJobsFinishAndOutlastsRestarts(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`{kind: JobTemplate, name: held, command: [sh, -c, '` + gate("held") + `'], allow_simultaneous: true}`)
	running := o.launch("held")
	o.becomes(running, outlastv1.JobStatus_running)
	assert.Equal(t, fmt.Sprintf("Node local is draining, and still has job %d (held).\n", running), o.says("node", "drain", "local", "--reason", "new kernel"))
	queued := o.launch("held")

	o.server.kill()
	o.up()
	o.awaitNode("local", outlastv1.NodeState_draining)
	assert.Regexp(t, `local +\S* ?draining .* 1 of \d+ .*drained by admin: new kernel`, o.says("nodes"))
	assert.Contains(t, o.waitsFor(queued, outlastv1.Wait_no_node).Message, "(1 draining)")
	waiter := startProcess(t, o.env(), "node", "drain", "local", "--wait")
	waiter.awaitOutput(`still has job \d+ \(held\)`)
	o.open("held")
	require.Zero(t, waiter.wait())
	assert.Contains(t, waiter.output(), "Node local is drained.")
	o.succeeds(running)
	assert.Equal(t, outlastv1.JobStatus_pending, o.job(queued).Status)

	assert.Contains(t, o.rest(http.MethodPost, "/v1/nodes/local:resume", "").body, `"ready"`)
	o.succeeds(queued)
	assert.Equal(t, http.StatusNotFound, o.rest(http.MethodPost, "/v1/nodes/typo:drain", "{}").status)
}

func TestADeadlineStopsJobsAndThoseWithRetriesGoElsewhere(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	leaving := o.startAgent("leaving", "--exit-when-drained")
	held := `command: [sh, -c, '` + gate("held") + `']`
	o.apply(`[{kind: JobTemplate, name: once, ` + held + `}, {kind: JobTemplate, name: again, retries: 1, retry_delay: 0, ` + held + `}]`)
	once, again := o.launch("once"), o.launch("again")
	o.becomes(once, outlastv1.JobStatus_running)
	o.becomes(again, outlastv1.JobStatus_running)
	o.startAgent("staying")

	o.says("node", "drain", "leaving", "--reason", "scale-down", "--deadline", "2s", "--wait")
	const explanation = "stopped at the deadline of node leaving, which was drained by admin: scale-down"
	stopped := o.becomes(once, outlastv1.JobStatus_error)
	assert.Equal(t, explanation, stopped.Explanation)
	assert.True(t, stopped.Finished.AsTime().After(o.node("leaving").Closures[0].Deadline.AsTime()))
	assert.Zero(t, leaving.wait())
	o.open("held")
	retried := o.succeeds(again)
	assert.Equal(t, "staying", retried.Node)
	assert.Equal(t, explanation, retried.EarlierAttempts[0].Explanation)
}

func TestAJobCaughtByADrainKeepsItsPlaceAndItsRetries(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	agent := o.startAgent("slow", "--capacity", "1")
	o.apply(`{kind: JobTemplate, name: note, command: ` + noting("$OUTLAST_JOB_ID", "") + `, allow_simultaneous: true, retries: 1}`)
	require.NoError(t, procs.Signal(agent.cmd.Process.Pid, syscall.SIGSTOP))
	caught, behind := o.launch("note"), o.launch("note")
	o.becomes(caught, outlastv1.JobStatus_waiting)
	o.says("node", "drain", "slow")
	require.NoError(t, agent.cmd.Process.Signal(syscall.SIGCONT))
	o.awaitEvent(caught, "withdrawn")

	o.startAgent("other", "--capacity", "1")
	o.succeeds(behind)
	assert.Equal(t, []string{fmt.Sprint(caught), fmt.Sprint(behind)}, o.lines("log"))
	ended := o.succeeds(caught)
	assert.Equal(t, "other", ended.Node)
	assert.Empty(t, ended.EarlierAttempts)
}

func TestNeitherDrainUndoesTheOther(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.write("answer", "Drain = false")
	config := o.write("agent.yaml", "hooks: [{name: health, mode: one_shot, reconfig_rerun: true, command: [cat, answer]}]")
	agent := o.startAgent("web", "--config", config)
	answer := func(text string) {
		o.write("answer", text)
		require.NoError(t, agent.cmd.Process.Signal(syscall.SIGHUP))
	}
	answer("Drain = true\nDrainReason = a disk is dying")
	o.awaitNode("web", outlastv1.NodeState_drained)
	assert.Equal(t, "Node web is resumed, but takes no job yet: drained by hook health: a disk is dying\n", o.says("node", "resume", "web"))

	// The hook does not repeat itself.
	await(t, "the drain to be saved", func() bool { return len(o.lines("web/drains")) > 2 })
	agent.kill()
	o.write("answer", "Restarted = true")
	agent = startProcess(t, o.env(), "agent", "--name", "web", "--data", o.path("web"), "--config", config)
	await(t, "the new answer", func() bool { return o.node("web").Attributes == `{"Restarted":true}` })
	assert.Equal(t, outlastv1.NodeState_drained, o.node("web").State)

	o.says("node", "drain", "web")
	answer("Drain = false")
	await(t, "the hook's drain to go", func() bool { return len(o.node("web").Closures) == 1 })
	assert.Equal(t, outlastv1.NodeClosure_operator, o.node("web").Closures[0].Reason)
	assert.Equal(t, "Node web takes jobs again.\n", o.says("node", "resume", "web"))
}

func TestAttributesDecideWhatANodeTakes(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply(`[{kind: JobTemplate, name: big, command: ["true"], require: 'node.attributes.FreeGB > 10'},
 {kind: JobTemplate, name: small, command: ["true"]}, {kind: JobTemplate, name: urgent, command: ["true"], priority: 1}]`)
	const hooks = "hooks: [{name: disk, command: [sh, -c, 'until cat answer; do sleep 0.02; done'], period: 1h, timeout: 1h}]\n"
	config := o.write("agent.yaml", hooks+"start: job.priority > 0")
	startProcess(t, o.env(), "agent", "--name", "web", "--data", o.path("web"), "--config", config)
	o.awaitNode("web", outlastv1.NodeState_closed)
	big, small, urgent := o.launch("big"), o.launch("small"), o.launch("urgent")
	assert.Contains(t, o.waitsFor(urgent, outlastv1.Wait_no_node).Message, "(1 closed)")
	assert.Contains(t, o.says("nodes"), "hook disk has yet to answer")

	o.write("answer.new", "FreeGB = 5")
	require.NoError(t, syscall.Rename(o.path("answer.new"), o.path("answer")))
	o.succeeds(urgent)
	assert.Contains(t, o.waitsFor(small, outlastv1.Wait_no_node).Message, "barring it by `start`")

	o.write("agent.yaml", hooks+"start: job.prio > 0")
	refused := o.cli("node", "reconfig", "web")
	assert.Equal(t, 2, refused.exitCode)
	assert.Contains(t, refused.stderr, "agent.yaml:2: start: at column 1")
	assert.Equal(t, "job.priority > 0", o.node("web").Start)

	o.write("agent.yaml", hooks)
	o.says("node", "reconfig", "web")
	o.succeeds(small)
	assert.Equal(t, outlastv1.JobStatus_pending, o.job(big).Status)
	o.write("answer", "FreeGB = 50")
	o.says("node", "reconfig", "web")
	o.succeeds(big)
	assert.Regexp(t, `FreeGB +50\n(?s:.*)disk +\S* ?well`, o.says("node", "show", "web"))
}

func TestAJobIsNotClaimedInThePollingGap(t *testing.T) {
	t.Parallel()
	o, metadata := startUp(t, "--no-agent"), fakemetadata.Start(t, "false")
	spot := o.startAgent("spot", "--exit-when-drained", "--config",
		o.write("agent.yaml", fmt.Sprintf("metadata: [{name: notice, url: %q, period: 1h, check_before_claim: true}]", metadata.URL)))
	o.apply(`{kind: JobTemplate, name: quick, command: ["true"]}`)
	o.succeeds(o.launch("quick"))
	metadata.Set(http.StatusOK, "true")
	id := o.launch("quick")
	assert.NotContains(t, eventsOf(o.awaitEvent(id, "withdrawn")), "started")
	assert.Zero(t, spot.wait())
	o.startAgent("other")
	assert.Equal(t, "other", o.succeeds(id).Node)
}

func TestADeadlineFailsNoJobThatWaitsForAnUpdate(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	require.NoError(t, os.Chmod(o.write("site/hosts.sh", strings.ReplaceAll("#!/bin/sh\n"+gate("list")+"\necho {}", "$DIR", o.dir)), 0o755))
	o.write("site/play.yml", "[{hosts: localhost, gather_facts: false}]")
	o.apply(`[{kind: Project, name: site, path: site}, {kind: Inventory, name: lab, sources: [{name: s, source_project: site, source_path: hosts.sh}]},
 {kind: JobTemplate, name: play, project: site, inventory: lab, playbook: play.yml}]`)
	id := o.launch("play")
	update := o.awaitEvent(id, "waiting-for-update").Dependencies[0]
	o.becomes(update, outlastv1.JobStatus_running)
	o.says("node", "drain", "local", "--deadline", "0", "--wait")
	o.open("list")
	o.startAgent("other")
	o.succeeds(id)
}

func TestAHooksChildrenDieWithTheAgent(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	agent := o.startAgent("web", "--config",
		o.write("agent.yaml", `hooks: [{name: h, mode: wait_for_exit, env: {MARK: `+o.path("hook", "x")+`}, command: [sh, -c, 'sleep 600 | { echo -; cat; }']}]`))
	require.GreaterOrEqual(t, len(processesFrom(o.path("hook"))), 2)
	agent.kill()
	await(t, "the hook to die", func() bool { return len(processesFrom(o.path("hook"))) == 0 })
}

package test

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// crashScript marks its start, prints in three parts as the test lets it, and exits with its argument.
const crashScript = `
marks=$(dirname "$0")
wait_for() { until [ -e "$marks/$OUTLAST_JOB_ID.$1" ]; do sleep 0.02; done; }
echo $OUTLAST_JOB_ID >> "$marks/started"
echo "job $OUTLAST_JOB_ID: $(cat version 2>/dev/null) $(tr -cd '#' < "$OUTLAST_VARS_FILE" | wc -c)"
wait_for middle
seq 1000
wait_for end
printf 'the \377 end'
exit $1
`

const crashEnd = "the \xff end"

// crashSource marks its start as crashScript does, and crashPlaybook counts its runs in the fact cache.
const (
	crashSource = `echo $OUTLAST_JOB_ID >> $DIR/marks/started
echo '{"all": {"hosts": ["web"]}, "_meta": {"hostvars": {"web": {"listed_by": '$OUTLAST_JOB_ID'}}}}'`
	crashPlaybook = `
- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {runs: "{{ runs | default(0) | int + 1 }}", cacheable: true}
    - debug: {msg: "run {{ runs }} on the hosts of job {{ listed_by }}."}`
)

// No template runs two jobs at once, so a lock that one case left would stop the next.
const crashManifest = `
{kind: Project, name: site, scm_url: $DIR/site, scm_update_on_launch: true}
---
{kind: JobTemplate, name: fail, command: [sh, $DIR/marks/job.sh, "3"], ask_variables_on_launch: true}
---
{kind: JobTemplate, name: from-git, project: site, command: [sh, $DIR/marks/job.sh, "3"]}
---
{kind: JobTemplate, name: recover, command: [sh, $DIR/marks/job.sh, "0"]}
---
{kind: JobTemplate, name: silent, command: [sh, -c, 'echo $OUTLAST_JOB_ID >> $DIR/marks/started']}
---
{kind: JobTemplate, name: whole-node, command: ["true"], impact: 4}
---
{kind: JobTemplate, name: retried, command: [sh, $DIR/marks/job.sh, "3"], retries: 1, retry_delay: 0}
---
{kind: Project, name: plays, path: plays}
---
{kind: Inventory, name: listed, sources: [{name: script, source_project: plays, source_path: hosts.sh, update_on_launch: true}]}
---
{kind: JobTemplate, name: count, project: plays, inventory: listed, playbook: count.yml, use_fact_cache: true}
---
{kind: WorkflowTemplate, name: gated, nodes: [{id: gate, approval: {}, success_nodes: [deploy]}, {id: deploy, template: from-git}]}
---
kind: WorkflowTemplate
name: workflow
nodes:
  - {id: first, template: fail, failure_nodes: [second], success_nodes: [never]}
  - {id: second, template: recover}
  - {id: never, template: recover}
`

// crashSite is the one cluster that all cases use in turn, and what they expect of their jobs.
type crashSite struct {
	*trappedCluster
	expected  map[int64]crashOutcome
	started   []string
	playbooks int
	// mu guards the processes, as a crash replaces one beside the story.
	mu sync.Mutex
}

type crashOutcome struct {
	status outlastv1.JobStatus
	output string
}

func startCrashSite(t *testing.T) *crashSite {
	s := &crashSite{trappedCluster: startTrappedCluster(t), expected: map[int64]crashOutcome{}}
	s.relays["agent"] = startGRPCTrapRelay(t, s.conn)
	s.write("marks/job.sh", crashScript)
	s.writeScript("plays/hosts.sh", crashSource)
	s.write("plays/count.yml", crashPlaybook)
	s.apply(crashManifest)
	s.start("agent")
	s.awaitNode("node", outlastv1.NodeState_ready)
	return s
}

// start returns at once.
func (s *crashSite) start(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if url := s.relays[name].url; name == "agent" {
		s.services[name] = startProcess(s.t, append(s.env(), "OUTLAST_SERVER="+url), "agent", "--name", "node", "--data", s.path("node"), "--capacity", "4")
	} else {
		s.services[name] = s.serve(name, "--nats", url)
	}
}

func (s *crashSite) process(name string) *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.services[name]
}

// crashCase is one story, with one crash in it.
type crashCase struct {
	*trappedCluster
	site  *crashSite
	point crashPoint
	trap  *trap
	// restarted is closed once the trap has fired, and the writer has been killed and started again.
	restarted   chan struct{}
	deliveryErr error
}

func (s *crashSite) play(cluster *trappedCluster, point crashPoint, after bool) {
	c := &crashCase{trappedCluster: cluster, site: s, point: point, restarted: make(chan struct{})}
	relay := c.relays[point.writer]
	c.trap = relay.set(&trap{matches: point.at, severs: true})
	go func() {
		select {
		case <-c.ctx.Done():
			return
		case <-c.trap.sprung:
		}
		if after {
			c.deliveryErr = c.trap.caught.deliver(c.ctx)
		}
		s.process(point.writer).kill()
		relay.clear()
		s.start(point.writer)
		close(c.restarted)
	}()

	point.story(c)
	c.awaitRestart()
	listed, err := c.jobs.ListJobs(c.ctx, &outlastv1.ListJobsRequest{PageSize: 1000})
	require.NoError(c.t, err)
	var ids []int64
	for _, j := range listed.Jobs {
		ids = append(ids, j.Id)
	}
	require.ElementsMatch(c.t, slices.Collect(maps.Keys(s.expected)), ids, "no job is lost, and none is made twice")
	await(c.t, "the node to keep nothing of the job", func() bool {
		attempts, err := os.ReadDir(c.path("node", "attempts"))
		require.NoError(c.t, err)
		return len(attempts) == 0 && len(processesFrom(c.path("marks"))) == 0
	})
	require.Equal(c.t, s.started, c.lines("marks/started"), "each attempt starts once")
	c.awaitAcks()
}

func (c *crashCase) awaitAcks() {
	c.t.Helper()
	events, err := c.bus.JetStream.Stream(c.ctx, "OUTLAST_EVENTS")
	require.NoError(c.t, err)
	await(c.t, "every chunk to be acknowledged", func() bool {
		consumers, open := events.ListConsumers(c.ctx), 0
		for consumer := range consumers.Info() {
			open += consumer.NumAckPending + int(consumer.NumPending)
		}
		require.NoError(c.t, consumers.Err())
		return open == 0
	})
}

func (c *crashCase) awaitRestart() {
	c.t.Helper()
	select {
	case <-c.restarted:
	case <-c.ctx.Done():
		c.t.Fatal("the trap never fired")
	}
	require.NoError(c.t, c.deliveryErr, "the step must be stored")
	c.awaitServing(c.point.writer)
}

func (c *crashCase) awaitServing(name string) {
	c.t.Helper()
	await(c.t, name+" to be back", func() bool {
		p := c.site.process(name)
		require.False(c.t, p.hasExited(), "%s does not start", name)
		return strings.Contains(p.output(), "msg=serving") || strings.Contains(p.output(), "connected to the server")
	})
}

func (c *crashCase) restart(name string) {
	c.t.Helper()
	c.site.process(name).kill()
	c.site.start(name)
	c.awaitServing(name)
}

// send launches as a client should: again, under the same request id, until it is answered.
func (c *crashCase) send(template, variables string) int64 {
	c.t.Helper()
	request := &outlastv1.LaunchJobRequest{Template: template, ExtraVars: variables, RequestId: rand.Text()}
	return whileUnavailable(c.t, func() (*outlastv1.LaunchJobResponse, error) { return c.jobs.LaunchJob(c.ctx, request) }).Job.Id
}

// crashRun is a job that runs crashScript, and what it has printed.
type crashRun struct {
	id      int64
	printed string
}

// halfway sees a job through its first two parts. Each is stored before the next is written, which
// makes them chunks of their own.
func (c *crashCase) halfway(id int64, version string, variableBytes int) crashRun {
	c.t.Helper()
	c.site.started = append(c.site.started, fmt.Sprint(id))
	run := crashRun{id, fmt.Sprintf("job %d: %s %d\n", id, version, variableBytes)}
	c.awaitPrinted(run)
	c.write(fmt.Sprintf("marks/%d.middle", id), "")
	for i := range 1000 {
		run.printed += fmt.Sprintln(i + 1)
	}
	c.awaitPrinted(run)
	return run
}

func (c *crashCase) awaitPrinted(run crashRun) {
	c.t.Helper()
	await(c.t, "a job's output", func() bool {
		j, stored := c.job(run.id), c.storedOutput(run.id)
		require.False(c.t, job.Ended(j.Status), "job %d ended early: %s", run.id, j.Explanation)
		require.True(c.t, strings.HasPrefix(run.printed, stored), "job %d has the output %q", run.id, stored)
		return stored == run.printed
	})
}

func (c *crashCase) finish(run crashRun, status outlastv1.JobStatus, exitCode int32) {
	c.t.Helper()
	if !c.point.late {
		c.awaitRestart()
	}
	c.write(fmt.Sprintf("marks/%d.end", run.id), "")
	require.Equal(c.t, &exitCode, c.expect(run.id, status, run.printed+crashEnd).ExitCode)
}

func (c *crashCase) expect(id int64, status outlastv1.JobStatus, output string) *outlastv1.Job {
	c.t.Helper()
	ended := c.becomes(id, status)
	require.Equal(c.t, output, c.storedOutput(id))
	c.site.expected[id] = crashOutcome{status, output}
	return ended
}

// silentJob ends without a chunk.
func (c *crashCase) silentJob() {
	id := c.send("silent", "")
	c.site.started = append(c.site.started, fmt.Sprint(id))
	c.expect(id, job.Successful, "")
}

func (c *crashCase) plainJob() { c.finish(c.halfway(c.send("fail", ""), "", 0), job.Failed, 3) }

// firstJob goes to a task-manager that has no ids yet.
func (c *crashCase) firstJob() {
	c.restart("task-manager")
	c.plainJob()
}

func (c *crashCase) jobWithLargeVariables() {
	const size = 600 << 10
	id := c.send("fail", fmt.Sprintf(`{"large": %q, "fresh": %q}`, strings.Repeat("#", size), rand.Text()))
	c.finish(c.halfway(id, "", size), job.Failed, 3)
}

func (c *crashCase) commitVersion() (version, revision string) {
	version = rand.Text()
	c.write("site/version", version)
	return version, c.commit()
}

func (c *crashCase) jobFromGit() {
	version, revision := c.commitVersion()
	c.runsIn(c.send("from-git", ""), version, revision)
}

func (c *crashCase) runsIn(id int64, version, revision string) {
	c.t.Helper()
	c.finish(c.halfway(id, version, 0), job.Failed, 3)
	require.Equal(c.t, revision, c.job(id).ScmRevision)
	require.Contains(c.t, c.expectSuccess(c.updateOf(id)), revision[:7])
}

func (c *crashCase) updateOf(id int64) int64 {
	c.t.Helper()
	updates := c.job(id).Dependencies
	require.Len(c.t, updates, 1)
	return updates[0]
}

// expectSuccess is for a job whose exact output is not known beforehand, and returns that.
func (c *crashCase) expectSuccess(id int64) string {
	c.t.Helper()
	output := c.storedOutput(c.succeeds(id).Id)
	c.expect(id, job.Successful, output)
	return output
}

func (c *crashCase) playbookOnASource() {
	id := c.send("count", "")
	output, update := c.expectSuccess(id), c.updateOf(id)
	c.expectSuccess(update)
	c.site.started = append(c.site.started, fmt.Sprint(update))
	c.site.playbooks++
	require.Contains(c.t, output, fmt.Sprintf("run %d on the hosts of job %d.", c.site.playbooks, update))
}

// retriedJob has a second attempt that finds the way clear to its end.
func (c *crashCase) retriedJob() {
	run := c.halfway(c.send("retried", ""), "", 0)
	c.site.started = append(c.site.started, fmt.Sprint(run.id))
	run.printed += crashEnd + run.printed
	c.finish(run, job.Failed, 3)
	require.Len(c.t, c.job(run.id).EarlierAttempts, 1)
}

func (c *crashCase) approvedWorkflow() {
	version, revision := c.commitVersion()
	id := c.send("gated", "")
	approval := c.awaitJob(c.jobOfNode(id, 0), func(j *outlastv1.Job) bool { return j.Revisions[0].Revision != "" })
	require.Equal(c.t, revision, approval.Revisions[0].Revision)
	c.commitVersion()
	whileUnavailable(c.t, func() (*outlastv1.ApproveJobResponse, error) {
		return c.jobs.ApproveJob(c.ctx, &outlastv1.ApproveJobRequest{Id: approval.Id})
	})
	c.runsIn(c.jobOfNode(id, 1), version, revision)
	require.Equal(c.t, "admin", c.expect(approval.Id, job.Successful, "").Approval.DecidedBy)
	c.expect(id, job.Failed, "")
}

func (c *crashCase) jobOfNode(workflow int64, node int) int64 {
	c.t.Helper()
	return c.awaitJob(workflow, func(j *outlastv1.Job) bool { return j.Nodes[node].JobId != 0 }).Nodes[node].JobId
}

func (c *crashCase) workflow() {
	id := c.send("workflow", "")
	c.finish(c.halfway(c.jobOfNode(id, 0), "", 0), job.Failed, 3)
	c.finish(c.halfway(c.jobOfNode(id, 1), "", 0), job.Successful, 0)
	require.True(c.t, c.expect(id, job.Successful, "").Nodes[2].DoNotRun)
}

func (c *crashCase) cancelHalfway(canceled, running int64) {
	c.t.Helper()
	run := c.halfway(running, "", 0)
	whileUnavailable(c.t, func() (*outlastv1.CancelJobResponse, error) {
		return c.jobs.CancelJob(c.ctx, &outlastv1.CancelJobRequest{Id: canceled})
	})
	c.expect(running, job.Canceled, run.printed)
}

func (c *crashCase) canceledJob() {
	id := c.send("fail", "")
	c.cancelHalfway(id, id)
}

func (c *crashCase) canceledWorkflow() {
	id := c.send("workflow", "")
	c.cancelHalfway(id, c.jobOfNode(id, 0))
	c.expect(id, job.Canceled, "")
}

func (c *crashCase) jobWhoseAgentRestarts() {
	run := c.halfway(c.send("fail", ""), "", 0)
	c.site.process("agent").kill()
	await(c.t, "placement to miss the agent", func() bool {
		return c.trap.hasSprung() || record.Nodes.Get(c.journal, "node").State == outlastv1.NodeState_unreachable
	})
	c.site.start("agent")
	c.finish(run, job.Failed, 3)
}

// jobThroughASnapshot ends under an event-ingest that began from whatever the crash left.
func (c *crashCase) jobThroughASnapshot() {
	run := c.halfway(c.send("fail", ""), "", 0)
	same := func(name string) string { return name }
	ballast := journal.NewTable[string, *wrapperspb.BytesValue]("ballast", same, same)
	commit := func(write func(*journal.Tx)) {
		require.NoError(c.t, c.journal.Update(c.ctx, func(tx *journal.Tx) error { write(tx); return nil }))
	}
	// A snapshot is due after 4 MiB.
	for range 5 {
		commit(func(tx *journal.Tx) { ballast.Put(tx, "ballast", wrapperspb.Bytes(make([]byte, 900<<10))) })
	}
	commit(func(tx *journal.Tx) { ballast.Delete(tx, "ballast") })
	c.awaitRestart()
	// The new reaper takes the snapshot if none was stored, and must do so before the next trap is set.
	await(c.t, "a snapshot", func() bool { return !c.snapshotDueAtAStart() })
	c.restart("event-ingest")
	c.finish(run, job.Failed, 3)
}

func (c *crashCase) snapshotDueAtAStart() bool {
	fresh, err := journal.Open(c.ctx, c.bus, journal.Options{Log: slog.New(slog.DiscardHandler)})
	require.NoError(c.t, err)
	defer fresh.Close()
	return fresh.SnapshotDue()
}

func (s *crashSite) requireNothingLeft(c *trappedCluster) {
	await(c.t, "every record of a job to retire", func() bool {
		live := c.live()
		return noRecords(record.Jobs, live) && noRecords(record.Specs, live) && noRecords(record.Outputs, live) &&
			noRecords(record.Runs, live) && noRecords(record.Steps, live) && noRecords(record.Pins, live)
	})
	for id, expected := range s.expected {
		require.Equal(c.t, expected, crashOutcome{c.job(id).Status, c.storedOutput(id)}, "job %d", id)
	}
	for name, request := range record.Requests.All(c.journal) {
		require.WithinDuration(c.t, time.Now().Add(24*time.Hour), request.Expires.AsTime(), time.Hour, "request %s outlives its job by a day", name)
	}
	require.Equal(c.t, s.started, c.lines("marks/started"))

	// It starts only if no room is still reserved.
	c.succeeds(c.launch("whole-node"))
}

func noRecords[K comparable, V proto.Message](table journal.Table[K, V], j *journal.Journal) bool {
	return len(maps.Collect(table.All(j))) == 0
}

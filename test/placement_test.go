package test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/redisproc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func eventsOf(j *outlastv1.Job) (events []string) {
	for _, entry := range j.Timeline {
		events = append(events, entry.Event)
	}
	return events
}

func (o *installation) awaitEvent(id int64, event string) *outlastv1.Job {
	o.t.Helper()
	return o.awaitJob(id, func(j *outlastv1.Job) bool { return slices.Contains(eventsOf(j), event) })
}

func (o *installation) awaitMetrics(lines ...string) {
	o.t.Helper()
	await(o.t, fmt.Sprint("the metrics ", lines), func() bool {
		page := o.plainMetrics()
		return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(page, "\n"+line+"\n") })
	})
}

func TestAJobWaitsForAWorkerAndSaysSoOnce(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply(`{kind: JobTemplate, name: gpu, command: ["true"], impact: 2, allow_simultaneous: true, require: 'node.labels.gpu == "yes"'}`)
	follower := startProcess(t, o.env(), "launch", "gpu", "--follow")
	follower.awaitOutput(`waiting-for-worker: it needs 2 units of capacity; group default has no node`)
	// Those behind the first are never offered to placement.
	var last int64
	for range 9 {
		last = o.launch("gpu")
	}
	o.awaitEvent(last, "waiting-for-worker")
	const labels = `{group="default",kind="job",organization="default",reason="no_node"}`
	o.awaitMetrics("outlast_jobs_queued"+labels+" 10", "outlast_jobs_queued_units"+labels+" 20")

	o.startAgent("plain")
	assert.Contains(t, o.cli("why", fmt.Sprint(last)).stdout, "no node of group default can take it (1 not as it requires)")
	o.startAgent("fast", "--label", "gpu=yes", "--capacity", "2")
	ended := o.succeeds(last)
	assert.Equal(t, "fast", ended.Node)
	assert.Equal(t, []string{"launched", "waiting-for-worker", "selected-worker", "started", "ended"}, eventsOf(ended))
	require.Zero(t, follower.wait())
	assert.Equal(t, 1, strings.Count(follower.output(), "it needs 2 units"), follower.output())
	assert.Contains(t, follower.output(), "selected-worker: placed on node fast")
	o.awaitMetrics("outlast_jobs_queued"+labels+" 0", `outlast_job_wait_seconds_count{group="default",kind="job",organization="default"} 10`,
		`outlast_capacity_used_units{group="default"} 0`)
}

func TestMaxWaitFailsOnlyAJobThatIsStillQueued(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.awaitNode("local", outlastv1.NodeState_ready)
	o.apply(`[{kind: JobTemplate, name: long, command: [sh, -c, '` + gate("long") + `'], max_wait: 1},
 {kind: JobTemplate, name: nowhere, command: ["true"], max_wait: 2, retries: 3, require: 'node.name == "other"'}]`)
	long := o.launch("long")
	o.becomes(long, outlastv1.JobStatus_running)
	failed := o.becomes(o.launch("nowhere"), outlastv1.JobStatus_failed)
	assert.Equal(t, "it did not start within its max_wait of 2s: it needs 1 unit of capacity; no node of group default can take it (1 not as it requires)", failed.Explanation)
	assert.GreaterOrEqual(t, failed.Finished.AsTime().Sub(failed.Created.AsTime()).Seconds(), 2.0)
	assert.Empty(t, failed.EarlierAttempts)
	o.open("long")
	o.succeeds(long)
}

func TestOrganizationsPreferTheirOwnNodes(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "50")
	o.awaitNode("local", outlastv1.NodeState_ready)
	o.startAgent("theirs", "--capacity", "1", "--config", o.write("theirs.yaml", "organization: ops"))
	held := `command: [sh, -c, '` + gate("all") + `'], allow_simultaneous: true`
	o.apply(`[{kind: JobTemplate, name: any, organization: ops, ` + held + `}, {kind: JobTemplate, name: other, ` + held + `},
 {kind: JobTemplate, name: own, organization: ops, prevent_shared_node_fallback: true, ` + held + `}]`)
	for _, want := range [][2]string{{"other", "local"}, {"any", "theirs"}, {"any", "local"}} {
		assert.Equal(t, want[1], o.becomes(o.launch(want[0]), outlastv1.JobStatus_running).Node)
	}
	confined := []int64{o.launch("own")}
	o.apply(`{kind: Organization, name: ops, prevent_shared_node_fallback: true}`)
	confined = append(confined, o.launch("any"))
	assert.Contains(t, o.waitsFor(confined[1], outlastv1.Wait_capacity).Message, "(1 full, 1 not of its organization)")
	o.open("all")
	for _, id := range confined {
		assert.Equal(t, "theirs", o.succeeds(id).Node)
	}
}

func TestLocalityFindsTheNodeThatHasTheProject(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	o.startAgent("small", "--capacity", "1")
	o.write("site/file", "")
	o.apply(`[{kind: Installation, strategies: [{name: Locality}]}, {kind: Project, name: site, path: site},
 {kind: JobTemplate, name: near, project: site, command: ["true"]}, {kind: JobTemplate, name: plain, command: ["true"]}]`)
	o.succeeds(o.launch("near"))
	o.startAgent("large", "--capacity", "9")
	assert.Equal(t, "small", o.succeeds(o.launch("near")).Node)
	assert.Equal(t, "large", o.succeeds(o.launch("plain")).Node)

	// A replica that never saw those jobs learns it from the node's first report.
	o.services["placement"].stop()
	o.awaitMetrics(`outlast_capacity_units{group="default"} 10`)
	o.serve("placement")
	o.apply(`{kind: JobTemplate, name: there, command: ["true"], require: 'node.name == "small"'}`)
	o.succeeds(o.launch("there"))
	assert.Equal(t, "small", o.succeeds(o.launch("near")).Node)
}

func TestJobsWaitForRedisAndNoneIsHarmed(t *testing.T) {
	t.Parallel()
	redis := redisproc.Start(t)
	redis.Kill()
	o := startUp(t, "--redis", redis.URL())
	o.awaitNode("local", outlastv1.NodeState_ready)
	o.apply(`[{kind: Installation, strategies: [{name: limit-active-tasks, limit: 2}]},
 {kind: JobTemplate, name: held, command: [sh, -c, '` + gate("held") + `'], allow_simultaneous: true},
 {kind: JobTemplate, name: hasty, command: ["true"], max_wait: 1}]`)
	o.launch("hasty")
	hasty, first := o.launch("hasty"), o.launch("held")
	assert.Contains(t, o.waitsFor(first, outlastv1.Wait_unavailable).Message, fmt.Sprint("the Redis at 127.0.0.1:", redis.Port))
	await(t, "max_wait to pass", func() bool {
		var longest float64
		_, line, _ := strings.Cut(o.plainMetrics(), `outlast_jobs_queued_longest_seconds{group="default",kind="job",organization="default",reason="unavailable"}`)
		_, _ = fmt.Sscan(line, &longest)
		return longest > 2.5
	})
	redis.Restart()
	o.succeeds(hasty)
	second := o.launch("held")
	o.becomes(second, outlastv1.JobStatus_running)

	redis.Do("FLUSHALL")
	third := o.launch("held")
	assert.Contains(t, o.waitsFor(third, outlastv1.Wait_node_limit).Message, "uses 2 of its limit-active-tasks of 2")

	redis.Signal(syscall.SIGSTOP)
	o.cancel(second)
	o.becomes(second, outlastv1.JobStatus_canceled)
	o.open("held")
	o.succeeds(first)
	redis.Signal(syscall.SIGCONT)
	o.succeeds(third)
}

func TestPlacementFieldsAreCheckedAtApply(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	for manifest, want := range map[string]string{
		`{kind: Installation, strategies: [{name: localty}]}`:                      `did you mean "locality"?`,
		`{kind: Installation, strategies: [{name: limit-active-tasks}]}`:           "strategies[0].limit: missing",
		`{kind: Installation, name: mine}`:                                         "there is only one Installation",
		`{kind: Installation, organization: ops}`:                                  "is for all organizations",
		`{kind: InstanceGroup, name: g, strategies: [{name: pack, limit: 2}]}`:     "pack only orders the nodes",
		`{kind: InstanceGroup, name: g, strategies: [{name: pack}, {name: Pack}]}`: "in the list twice",
		`{kind: JobTemplate, name: t, command: [x], require: 'labels.a == "b"'}`:   `require: at column 1: "labels" is not known; read node.labels.NAME`,
		`{kind: JobTemplate, name: t, command: [x], require: 'node.labels.a > 1'}`: "require: at column",
	} {
		assert.Contains(t, o.cli("apply", "-f", o.write("bad.yaml", manifest)).stderr, want)
	}
}

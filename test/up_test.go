package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// told is all that the API says about the jobs.
type told struct {
	List   string
	Jobs   map[int64]string
	Output map[int64]string
	Events map[int64]string
}

func tellAll(o *installation) told {
	all := told{o.rest("GET", "/v1/jobs", "").body, map[int64]string{}, map[int64]string{}, map[int64]string{}}
	listed, err := o.jobs.ListJobs(o.ctx, &outlastv1.ListJobsRequest{})
	require.NoError(o.t, err)
	for _, j := range listed.Jobs {
		path := fmt.Sprint("/v1/jobs/", j.Id)
		all.Jobs[j.Id], all.Output[j.Id], all.Events[j.Id] = o.rest("GET", path, "").body, o.output(j.Id), o.rest("GET", path+"/events", "").body
	}
	return all
}

func TestJobsAndOutputSurviveRestartsAndRetirement(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`
{kind: JobTemplate, name: count, command: [sh, -c, 'seq 200000; echo {\"n\": 1} > $OUTLAST_ARTIFACTS_FILE'], ask_variables_on_launch: true}
---
{kind: JobTemplate, name: fail, command: [sh, -c, 'printf "no \377 newline"; exit 3']}
---
{kind: WorkflowTemplate, name: both, nodes: [{id: a, template: fail, failure_nodes: [b], success_nodes: [c]}, {id: b, template: count}, {id: c, template: count}]}`)
	request := &outlastv1.LaunchJobRequest{Template: "count", ExtraVars: "big: " + strings.Repeat("x", 20000), RequestId: "once"}
	first := o.succeeds(o.launchWith(request))
	workflow := o.succeeds(o.launch("both"))
	before := tellAll(o)
	require.Len(t, before.Jobs, 4)
	require.Equal(t, "no \xff newline", before.Output[workflow.Nodes[0].JobId])
	require.True(t, strings.HasSuffix(before.Output[first.Id], "\n199999\n200000\n"))

	o.server.stop()
	o.up()
	assert.Equal(t, before, tellAll(o), "after a stop")

	for id := range before.Jobs {
		o.awaitRetired(id)
	}
	assert.Equal(t, before, tellAll(o), "after retirement")
	request.ExtraVars = `{"big":   "` + strings.Repeat("x", 20000) + `"}`
	assert.Equal(t, first.Id, o.launchWith(request), "a request id outlives its job, however the variables are spelled")
	o.cancel(first.Id)
	assert.True(t, proto.Equal(first, o.job(first.Id)), "a late cancel changes nothing")

	o.server.kill()
	require.NoError(t, os.RemoveAll(o.path("data", "history")))
	o.up()
	assert.Equal(t, before, tellAll(o), "after a kill, with history rebuilt")
	assert.NotContains(t, before.Jobs, o.launch("fail"), "no id is used again")
}

func TestStoppingUpLeavesJobsRunning(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`{kind: JobTemplate, name: long, command: [sh, -c, 'echo before; ` + gate("go") + `; echo after; touch $DIR/done; exit 7']}`)
	running, queued := o.launch("long"), o.launch("long")
	o.awaitOutput(running, "before")

	o.server.stop()
	assert.Contains(t, o.server.output(), "leaves 1 job running")
	o.open("go")
	await(t, "the job to end with no server", func() bool { _, err := os.Stat(o.path("done")); return err == nil })
	await(t, "its supervisor to record that", func() bool { return len(supervisorsOf(o.path("data", "agent"))) == 0 })
	// What is tested is that this time does not count as the job's.
	time.Sleep(2 * time.Second)
	restarted := time.Now()

	o.up()
	assert.Less(t, o.becomes(running, outlastv1.JobStatus_failed).Finished.AsTime(), restarted)
	for _, id := range []int64{running, queued} {
		assert.EqualValues(t, 7, o.becomes(id, outlastv1.JobStatus_failed).GetExitCode())
		assert.Equal(t, "before\nafter\n", o.output(id))
	}
}

func TestUpRefusesInOneLine(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("future/format", "2\n")
	for wanted, args := range map[string][]string{
		"another `outlast up` is using": {"up", "--data", o.path("data"), "--listen", "127.0.0.1:0"},
		"is in use":                     {"up", "--data", o.path("other"), "--listen", strings.TrimPrefix(o.url, "http://")},
		`has format "2"`:                {"up", "--data", o.path("future"), "--listen", "127.0.0.1:0"},
		"--listen as HOST:PORT":         {"up", "--data", o.path("other"), "--listen", "7700"},
		"name one service":              {"serve", "taskmanager"},
		"--data":                        {"serve", "history"},
	} {
		result := runCLI(t, o.dir, nil, args...)
		assert.Equal(t, 2, result.exitCode, wanted)
		assert.Contains(t, result.stderr, wanted)
		assert.Equal(t, 1, strings.Count(result.stderr, "\n"), result.stderr)
	}
	untouched, err := filepath.Glob(o.path("future", "*"))
	require.NoError(t, err)
	assert.Len(t, untouched, 1)
}

func TestAdminTokenIsPrivateAndCanBeReplaced(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	info, err := os.Stat(o.path("data", "admin.token"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.NotContains(t, o.cli("journal", "dump").stdout, o.token)

	leaked := o.token
	o.server.stop()
	require.NoError(t, os.Remove(o.path("data", "admin.token")))
	o.up()
	assert.Equal(t, 200, o.rest("GET", "/v1/jobs", "").status)
	assert.Equal(t, 401, o.restAs(leaked, "GET", "/v1/jobs", "").status)
}

func TestUpStartsAfterAKillAndTheLossOfItsAgentsFolder(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`{kind: JobTemplate, name: hello, command: ["true"]}`)
	o.succeeds(o.launch("hello"))
	o.server.kill()
	require.NoError(t, os.Rename(o.path("data", "agent"), o.path("lost")))
	o.up()
	o.server.awaitOutput("node connected")
	o.succeeds(o.launch("hello"))
}

package test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// cliMatchesREST runs a command with -o json, and then its route, which must answer the same.
func (o *installation) cliMatchesREST(command, route, body string) string {
	o.t.Helper()
	printed := o.cliExits(0, strings.Fields(command+" -o json")...).stdout
	method, path, _ := strings.Cut(route, " ")
	answer := o.rest(method, path, body)
	require.Equal(o.t, http.StatusOK, answer.status, "%s: %s", route, answer.body)
	assert.Equal(o.t, answer.body, printed, command)
	return printed
}

func TestCLITellsWhatHoldsAWorkflowUp(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/README", "")
	revision := o.commit()
	o.apply(`
{kind: Project, name: site, scm_url: $DIR/site}
---
{kind: Lock, name: db, count: 2}
---
{kind: Organization, name: ops, weight: 3}
---
kind: JobTemplate
name: flaky
project: site
command: [sh, -c, 'if [ -e $DIR/tried ]; then echo second; else touch $DIR/tried; echo first; exit 3; fi']
retries: 1
retry_delay: 0
---
kind: WorkflowTemplate
name: release
ask_labels_on_launch: true
nodes:
  - {id: gate, approval: {description: "Ship it?", timeout: 1h}, success_nodes: [ship]}
  - {id: ship, template: flaky}`)
	assert.Regexp(t, `(?m)^Lock +db +2 holders at a time$`, o.cliExits(0, "get", "locks").stdout)
	assert.Regexp(t, `(?m)^Organization +ops .*weight 3$`, o.cliExits(0, "get", "organization", "ops").stdout)
	o.cliExits(0, "delete", "lock", "db")
	o.cliExits(0, "delete", "organization", "ops")

	o.cliMatchesREST("pause --reason upgrade", "GET /v1/queue", "")
	follower := startProcess(t, o.env(), "launch", "release", "--label", "friday", "--follow")
	id := follower.awaitOutput(`Launched job (\d+) `)
	follower.awaitOutput(`○ pending: .*upgrade`)
	assert.Contains(t, o.cliMatchesREST("why "+id, "GET /v1/jobs/"+id+"/why", ""), `"reason":"paused"`)
	listed := o.cliExits(0, "jobs", "--kind", "workflow", "--label", "friday")
	assert.Regexp(t, `WHY\n`+id+` +release .*upgrade.*\n$`, listed.stdout)
	assert.Regexp(t, `^The queue is paused, by admin since .*: upgrade\n$`, listed.stderr)
	assert.Empty(t, o.cliExits(0, "jobs", "--label", "monday").stdout)
	o.cliMatchesREST("resume", "POST /v1/queue:resume", "")

	approval := follower.awaitOutput(`gate +Ship it\?\ngate +Project site at ` + revision + `\ngate +Expires .*\ngate +To decide: outlast approve (\d+),`)
	assert.Regexp(t, `(?m)^  gate +`+approval+` `, o.cliExits(0, "why", id).stdout)
	assert.Regexp(t, `(?s)✓ approved\n.*by admin\n.*fine\n.*site at `+revision, o.cliExits(0, "approve", id, "--comment", "fine").stdout)
	o.cliMatchesREST("approve "+approval+" --comment fine", "POST /v1/jobs/"+approval+":approve", `{"comment": "fine"}`)
	o.cliExits(2, "deny", approval)

	assert.Zero(t, follower.wait())
	assert.Contains(t, follower.output(), "gate ✓ was approved by admin: fine\n")
	assert.Contains(t, follower.output(), "ship ↻ attempt 1 of 2 failed, so it is retried")
	ship := follower.awaitOutput(`ship ▸ started as job (\d+)`)
	assert.Equal(t, "first\nsecond\n", o.cliExits(0, "logs", ship).stdout)
	assert.Equal(t, "second\n", o.cliExits(0, "logs", ship, "--attempt", "2").stdout)
	assert.Equal(t, "first\n", o.rest("GET", "/v1/jobs/"+ship+"/stdout?attempt=1", "").body)
	assert.Contains(t, o.cliExits(0, "update", "project", "site", "--wait").stderr, "(update of project site) succeeded")
}

func TestCLIRunsAModuleAgainWhereItFailed(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`
kind: Inventory
name: lab
content: |
  good ansible_connection=local ansible_python_interpreter=auto_silent
  bad ansible_connection=local ansible_python_interpreter=$DIR/absent
`)
	o.cliExits(0, "update", "inventory", "lab", "--wait")
	id := strings.TrimSpace(o.cliExits(1, "adhoc", "lab", "-m", "ping", "--wait").stdout)
	assert.Regexp(t, `^HOST .*\nbad +✗ failed .*\ngood +✓ ok .*\n$`, o.cliExits(0, "hosts", id).stdout)
	assert.NotContains(t, o.cliMatchesREST("hosts --unfinished "+id, "GET /v1/jobs/"+id+"/hosts?unfinished=true", ""), "good")

	again := o.cliExits(1, "relaunch", id, "--failed-hosts", "--follow")
	assert.Contains(t, again.stderr, "(ping on lab), a relaunch of job "+id)
	assert.Contains(t, again.stdout, "bad")
	assert.NotContains(t, again.stdout, "good")
}

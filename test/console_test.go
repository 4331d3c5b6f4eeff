package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// shownJob waits for the page of a job other than some, and returns its id.
func (b *browser) shownJob(other int64) int64 {
	b.t.Helper()
	const id = `Number(location.hash.match(/^#\/jobs\/(\d+)/)[1])`
	b.until(fmt.Sprintf(`%s !== %d && document.querySelector("h1 .id").textContent === "#" + %[1]s`, id, other))
	return evaluate[int64](b, id)
}

func (b *browser) confirm(button string) {
	b.t.Helper()
	b.click("dialog button[type=submit]", button)
	b.seesNo("dialog", "")
}

// killUnder kills the server, and returns a function that starts it again at the same address.
func (o *installation) killUnder(b *browser) (restart func()) {
	b.expect(`Failed to load resource: (net::ERR_|.* 503 )`)
	o.server.kill()
	b.sees(".connection", "Reconnecting")
	return func() {
		o.up("--listen", strings.TrimPrefix(o.url, "http://"))
		b.seesNo(".connection", "Reconnecting")
	}
}

func TestConsoleLaunchesWithASurveyAndFollowsAcrossAKill(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--listen", fmt.Sprint("127.0.0.1:", natsproc.ReservePort(t)))
	// The euro sign's three bytes are split by the kill, and so is a colour.
	o.apply(`
kind: JobTemplate
name: resize
command:
  - sh
  - -c
  - |
    cat "$OUTLAST_VARS_FILE"; echo; seq 3; printf '\033[31mhalf\342\202'
    ` + gate("away") + `; printf '\254whole\033[0m\n'; seq 4 6; echo yes >$DIR/printed
    ` + gate("end") + `; echo done
allow_simultaneous: true
ask_variables_on_launch: true
ask_priority_on_launch: true
ask_labels_on_launch: true
ask_timeout_on_launch: true
timeout: 900
survey_spec:
  spec:
    - {variable: serial, type: integer, min: 1, required: true}
    - {variable: regions, type: multiselect, choices: [eu, us, asia], default: [eu]}
    - {variable: size, type: multiplechoice, choices: [small, large]}
    - {variable: secret, type: password, min: 8, required: true}
    - {variable: kept, default: as it was}
    - {variable: cleared, default: something}
    - {variable: absent}`)
	b := o.openConsole()
	b.click(".menu a", "Templates")
	b.click("a.name", "resize")
	b.fill("survey.serial", "9007199254740993")
	b.click(`[value=asia]`, "")
	b.click(`[name="survey.cleared"]`, "")
	evaluate[bool](b, `document.activeElement.select(), document.execCommand("delete")`)
	b.fill("survey.secret", "short")
	b.fill("extra_vars", "mode: 0644\nratio: 1.0\nraw: '{{ 1 + 1 }}'")
	b.fill("labels", "first, one\nsecond")
	b.fill("priority", "-3")

	b.expect(`400 \(Bad Request\).*/v1/jobs"`)
	b.click("button", "Launch")
	b.sees(".trouble", `"secret" is too short`)
	b.fill("survey.secret", "correct-horse")
	b.click("button", "Launch")
	id := b.shownJob(0)
	b.sees(".row .red", "half")
	launched := o.job(id)
	assert.EqualValues(t, -3, launched.Priority)
	assert.EqualValues(t, 900, launched.Timeout)
	assert.Equal(t, []string{"first, one", "second"}, launched.Labels)

	restart := o.killUnder(b)
	o.open("away")
	await(t, "the job to print with no server", func() bool { return len(o.lines("printed")) > 0 })
	restart()
	b.sees(".row", "whole")
	o.open("end")
	b.sees(".summary .status", "Successful")
	b.sees(".row", "done")
	lines := b.texts(".row")
	assert.Equal(t, []string{"1", "2", "3", "half€whole", "4", "5", "6", "done"}, lines[1:])
	assert.Equal(t, []string{"half€whole"}, b.texts(".row .red"))
	for _, given := range []string{`"serial":9007199254740993`, `"regions":["eu","asia"]`, `"secret":"********"`, `"kept":"as it was"`, `"cleared":""`, `"mode":420`, `"ratio":1.0`, `"raw":"{{ 1 + 1 }}"`} {
		assert.Contains(t, lines[0], given)
	}
	assert.NotRegexp(t, `absent|size`, lines[0])
	b.click(".tabs a", "Timeline")
	b.sees(".facts", "Stored whole")
	b.click(".tabs a", "Details")
	b.sees("pre", `"serial": 9007199254740993`)
	b.sees("pre", `"ratio": 1.0`)

	// A form keeps what is typed in it, and one that is sent to no server makes one job.
	b.click(".facts a", "resize")
	b.fill("survey.serial", "7")
	restart = o.killUnder(b)
	b.fill("survey.secret", "correct-horse")
	b.click("button", "Launch")
	b.sees(".trouble", "as soon as it is back")
	b.sees("input:disabled", "")
	b.click("button", "Launch")
	restart()
	again := o.succeeds(b.shownJob(id)).ExtraVars
	assert.Contains(t, again, `"serial":7`)
	assert.Contains(t, again, `"regions":["eu"]`)
	listed, err := o.jobs.ListJobs(o.ctx, &outlastv1.ListJobsRequest{})
	require.NoError(t, err)
	assert.Len(t, listed.Jobs, 2)
}

func TestConsoleSteersWorkflowsJobsAndNodes(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`[
 {kind: Lock, name: db},
 {kind: JobTemplate, name: build, command: ["true"], allow_simultaneous: true},
 {kind: JobTemplate, name: ship, command: [test, -e, $DIR/mended]},
 {kind: JobTemplate, name: migrate, command: [sh, -c, "` + gate("never") + `"], locks: [db], allow_simultaneous: true},
 {kind: Schedule, name: leap, template: build, cron: "0 0 29 2 *"},
 {kind: WorkflowTemplate, name: release, nodes: [
   {id: make, template: build, success_nodes: [gate]},
   {id: gate, approval: {description: "Ship it?"}, success_nodes: [out]},
   {id: out, template: ship}]}]`)
	b := o.openConsole()
	b.sees(".empty", "Nothing is running")

	t.Log("An approval is given on a phone.")
	run := o.launch("release")
	b.send("Emulation.setDeviceMetricsOverride", fields{"width": 375, "height": 667, "deviceScaleFactor": 1, "mobile": true}, nil)
	b.sees(".menu .count", "1")
	b.click(".menu a", "Approvals")
	b.sees("h1", "Approvals")
	b.sees(".approval", "Ship it?")
	assert.Equal(t, 375, evaluate[int](b, "document.documentElement.scrollWidth"))
	b.click(".approval button", "Approve")
	b.fill("comment", "Go on.")
	b.confirm("Approve")
	decided := o.job(o.becomes(run, job.Failed).Nodes[1].JobId)
	assert.Equal(t, []string{"admin", "Go on."}, []string{decided.Approval.DecidedBy, decided.Approval.Comment})
	b.send("Emulation.clearDeviceMetricsOverride", fields{}, nil)

	t.Log("The run is resumed from its graph.")
	b.open(o.page("jobs/%d", run))
	b.sees(".step.bad", "out: Failed")
	b.sees(".step.good", "gate: Approved")
	assert.Len(t, b.texts(`.span[title^="gate"] .bar.waited`), 1)
	assert.Empty(t, b.texts(`.span[title^="gate"] .bar.ran`))
	assert.Len(t, b.texts(`.span[title^="out"] .bar.ran`), 1)
	b.click(".step", "out")
	assert.Equal(t, o.job(run).Nodes[2].JobId, b.shownJob(run))
	b.click(".crumbs a", "Workflow")
	o.write("mended", "")
	b.click("button", "Resume from failed")
	b.confirm("Resume")
	assert.Equal(t, run, o.succeeds(b.shownJob(run)).RelaunchOf)
	b.sees(".step", "make: Kept")
	b.sees(".step.good", "out: Successful")

	t.Log("Another is denied with the keyboard alone, while its graph follows.")
	run = o.launch("release")
	b.open(o.page("jobs/%d", run))
	b.sees(".step.warn", "gate: Needs approval")
	b.tabTo("Deny")
	b.press("Enter")
	b.sees("dialog", "Deny release")
	b.tabTo("Deny")
	b.press("Enter")
	b.sees(".step.bad", "gate: Not approved")
	b.sees(".step", "out: Skipped")

	t.Log("A job says why it waits, and starts once the other is canceled.")
	holder, waiter := o.launch("migrate"), o.launch("migrate")
	b.click(".menu a", "Overview")
	b.sees(`[aria-label="Waiting for"] tr`, fmt.Sprintf("A lock#%d lock db is held by job %d", waiter, holder))
	b.sees(".tile", "Failures4of 9 ")
	b.sees(`[aria-label="Capacity by group"] tr`, "default1 of 1 node")
	b.click(".tile", "Waiting")
	b.until(`document.querySelector("[name=status]").value === "pending" && document.querySelectorAll("tbody tr").length === 1`)
	b.click("a.name", "migrate")
	b.sees(".callout", "Why it waits: a lock")
	b.click(".callout a", fmt.Sprint("Job #", holder))
	assert.Equal(t, holder, b.shownJob(waiter))
	b.click("button", "Cancel")
	b.sees("dialog", "Cancel migrate")
	b.press("Escape")
	b.seesNo("dialog", "")
	assert.False(t, o.job(holder).CancelRequested)
	b.click("button", "Cancel")
	b.confirm("Cancel the job")
	b.sees(".summary .status", "Canceled")
	o.becomes(waiter, job.Running)

	t.Log("Filters are in the URL, and the list is live.")
	b.click(".menu a", "Jobs")
	b.sees("h1", "Jobs")
	b.press("/")
	b.send("Input.insertText", fields{"text": "build"}, nil)
	b.press("Enter")
	b.until(`location.hash === "#/jobs?template=build"`)
	b.send("Page.reload", fields{}, nil)
	b.sees("tbody tr", fmt.Sprint("build#", o.launch("build")))
	assert.Equal(t, []string{"build", "build", "build"}, b.texts("a.name"))

	t.Log("The node is drained, with its job stopped, and resumed.")
	b.click(".menu a", "Fleet")
	b.click("button", "Drain local")
	b.fill("reason", "new kernel")
	b.press("Tab")
	b.press("End")
	b.confirm("Drain")
	o.becomes(waiter, job.Error)
	b.sees("tbody tr", "DrainedlocalDrained by admin: new kernel")
	b.click("button", "Resume local")
	b.confirm("Resume")
	o.awaitNode("local", outlastv1.NodeState_ready)
	b.click(".tabs a", "Services")
	b.sees("tbody tr", "task-managerLeader")

	t.Log("A schedule is disabled on its template's page.")
	b.open(o.page("templates/job/default/build"))
	b.sees(".schedule", "Next runs")
	b.click("button", "Disable leap")
	b.fill("reason", "not this year")
	b.confirm("Disable")
	b.sees(".schedule", "Disabled by admin: not this year")
	b.click(".tabs a", "Manifest")
	b.sees("pre", "kind: JobTemplate")
	assert.Equal(t, []string{o.prints("get", "job-template", "build", "-o", "yaml")}, b.texts("pre"))
}

func TestConsoleLaunchesOnlyWhatItsFormShows(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	define := func(priority int) {
		o.apply(fmt.Sprintf(`{kind: JobTemplate, name: tune, command: ["true"], priority: %d, ask_priority_on_launch: true, ask_variables_on_launch: true,
 survey_spec: {spec: [{variable: zones, type: multiselect, choices: [a, b, c], default: "a, c"}, {variable: size, type: integer, default: 2}, {variable: why}]}}`, priority))
	}
	define(1)
	b := o.openConsole()
	b.open(o.page("templates/job/default/tune"))
	b.fill("survey.why", "typed before")
	b.fill("extra_vars", "size: 5")
	assert.Equal(t, []string{"a", "c"}, b.texts(".option:has(:checked)"))
	define(9)
	b.click("button", "Launch")
	b.sees(".trouble", "The template has changed")
	assert.Equal(t, "9", evaluate[string](b, `document.querySelector("[name=priority]").value`))

	// The form also outlasts its login.
	b.expect(`401 \(Unauthorized\)`)
	o.restAs(b.storedToken(), http.MethodPost, "/v1/logout", "")
	b.click("button", "Use a token")
	b.fill("token", o.token)
	b.press("Enter")
	b.click("button", "Launch")
	launched := o.succeeds(b.shownJob(0))
	assert.EqualValues(t, 1, launched.Id)
	assert.JSONEq(t, `{"zones": ["a", "c"], "size": 5, "why": "typed before"}`, launched.ExtraVars)
}

func TestConsoleSaysWhenOnlyOutputIsAway(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	o.startAgent("node1")
	o.apply(`{kind: JobTemplate, name: slow, command: [sh, -c, "echo one; ` + gate("more") + `; echo two"]}`)
	b := o.openConsole()
	b.open(o.page("jobs/%d", o.launch("slow")))
	b.sees(".row", "one")
	b.expect(`Failed to load resource: (net::ERR_|.* 503 )`)
	o.services["event-ingest"].kill()
	b.sees(".connection", "event-ingest")
	o.serve("event-ingest")
	b.seesNo(".connection", "Reconnecting")
	o.open("more")
	b.sees(".row", "two")
	assert.Equal(t, []string{"one", "two"}, b.texts(".row"))
}

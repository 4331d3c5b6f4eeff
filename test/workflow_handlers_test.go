package test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestARelaunchWarnsOfHostsThatAHandlerMayHaveUndone(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/play.yml", `[{hosts: all, gather_facts: false, tasks: [{fail: {msg: broken}, when: "inventory_hostname == 'h2'"}]}]`)
	o.apply(fourHosts + showTemplate + `
{kind: JobTemplate, name: roll, project: site, inventory: lab, playbook: play.yml}
---
kind: WorkflowTemplate
name: inner
nodes:
  - {id: roll, template: roll, failure_nodes: [ask]}
  - {id: ask, approval: {}, success_nodes: [undo]}
  - {id: undo, template: show}
---
{kind: WorkflowTemplate, name: outer, nodes: [{id: inner, template: inner}]}`)
	warns := func(request *outlastv1.RelaunchJobRequest, remedy string) {
		t.Helper()
		response, err := o.jobs.RelaunchJob(o.ctx, request)
		require.NoError(t, err)
		assert.Contains(t, response.Warning, "hosts on which roll had finished, but undo, which handles a failure")
		assert.Contains(t, response.Warning, "`outlast relaunch "+remedy+"`")
		assert.True(t, slices.ContainsFunc(o.job(response.Job.Id).Timeline, func(e *outlastv1.TimelineEntry) bool { return e.Message == response.Warning }))
	}

	first := o.launch("outer")
	ask := o.jobAt(first, "inner/ask")
	roll := &outlastv1.RelaunchJobRequest{Id: o.jobAt(first, "inner/roll"), FailedHosts: true}
	warns(roll, fmt.Sprint(o.jobAt(first, "inner"), " --from-failed")) // The handler may yet run.
	assert.NoError(t, o.deny(ask))
	assert.Equal(t, "inner failed: ask failed: denied by admin", o.becomes(first, job.Failed).Explanation)

	second := o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: first, FailedHosts: true})
	assert.NoError(t, o.approve(o.jobAt(second, "inner/ask")))
	assert.Regexp(t, `^in inner: roll failed and was handled: h2 failed .*broken$`, o.succeeds(second).Explanation)
	assert.Equal(t, []string{"h2"}, o.hostNames(o.jobAt(second, "inner/roll"), false))
	assert.NotContains(t, fmt.Sprint(o.job(second).Timeline), "undone", "no handler had run")

	// That job was restricted to h2, and would stay so.
	warns(&outlastv1.RelaunchJobRequest{Id: o.jobAt(second, "inner"), FromFailed: true}, fmt.Sprint(second))
}

func TestWorkflowSeesUndoneSlicesThroughARunThatWasCutShort(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "16")
	o.write("site/play.yml", `[{hosts: all, gather_facts: false, tasks: [{fail: {}, when: "inventory_hostname in ['h2', 'h4']"}]}]`)
	o.apply(fourHosts + showTemplate + `
{kind: JobTemplate, name: roll, project: site, inventory: lab, playbook: play.yml, job_slice_count: 2}
---
{kind: WorkflowTemplate, name: flow, nodes: [{id: roll, template: roll, always_nodes: [undo], fails_workflow: true}, {id: undo, template: show}]}`)
	first := o.becomes(o.launch("flow"), job.Failed).Id
	o.prints("pause")
	canceled := o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: first, FromFailed: true})
	assert.ErrorContains(t, o.approve(canceled), "it has not started")
	o.cancel(canceled)

	again := o.cli("relaunch", fmt.Sprint(canceled), "--failed-hosts")
	assert.Zero(t, again.exitCode)
	assert.Contains(t, again.stderr, fmt.Sprintf("undo, which handles a failure in job %d, may have undone that work; to run on all hosts: `outlast relaunch %d`", first, canceled))
}

func TestAnEarlyApprovalIsToldWhatToWaitFor(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`{kind: JobTemplate, name: slow, command: [sleep, "600"]}
---
{kind: WorkflowTemplate, name: flow, nodes: [{id: slow, template: slow, success_nodes: [gate]}, {id: gate, approval: {}}]}`)
	id := o.launch("flow")
	slow := o.jobAt(id, "slow")
	assert.ErrorContains(t, o.approve(id), "gate is not reached yet")
	assert.Contains(t, o.cli("hosts", fmt.Sprint(id)).stderr, fmt.Sprint("For those of slow: outlast hosts ", slow))
	o.cancel(id)
}

func TestAHandledFailureIsToldOfByARunThatKeepsItAndByItsSchedule(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`
- {kind: JobTemplate, name: fail, command: ["false"], allow_simultaneous: true}
- {kind: JobTemplate, name: undo, command: ["true"], allow_simultaneous: true}
- {kind: WorkflowTemplate, name: inner, nodes: [{id: roll, template: fail, failure_nodes: [undo]}, {id: undo, template: undo}]}
- {kind: WorkflowTemplate, name: outer, nodes: [{id: inner, template: inner, success_nodes: [gate]}, {id: gate, approval: {}}]}`)
	first := o.launch("outer")
	require.NoError(t, o.deny(o.jobAt(first, "gate")))
	o.becomes(first, job.Failed)
	second := o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: first, FromFailed: true})
	require.NoError(t, o.approve(o.jobAt(second, "gate")))
	assert.Contains(t, o.succeeds(second).Explanation, "in inner: roll failed and was handled")

	o.apply(`{kind: Schedule, name: often, template: inner, ` + everySecond + `}`)
	ended := o.awaitOccurrence("often", func(one *outlastv1.Occurrence) bool { return one.JobStatus == job.Successful })
	assert.Contains(t, o.cli("schedule", "show", "often").stdout, fmt.Sprintf("job %d, successful: roll failed and was handled", ended.JobId))
}

package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestWorkflowResumesANestedRunAfterItHasRetired(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	image := `"image": "` + strings.Repeat("large ", 2000) + `"`
	o.apply(showTemplate + leaver("build", "{"+image+"}", "echo build >> $DIR/log") + leaver("migrate", `{"schema": 7}`, "echo migrate >> $DIR/log") +
		leaver("deploy", `{"url": "there"}`, "echo deploy >> $DIR/log; test -e $DIR/mended") + `
{kind: WorkflowTemplate, name: inner, nodes: [{id: migrate, template: migrate, success_nodes: [deploy]}, {id: deploy, template: deploy, extra_data: {image: old, own: 1}}]}
---
kind: WorkflowTemplate
name: outer
ask_variables_on_launch: true
nodes:
  - {id: build, template: build, success_nodes: [inner]}
  - {id: inner, template: inner, success_nodes: [after]}
  - {id: after, template: show}`)
	first := o.becomes(o.launchWith(&outlastv1.LaunchJobRequest{Template: "outer", ExtraVars: "stage: prod"}), job.Failed).Id
	second := o.becomes(o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: first, FromFailed: true}), job.Failed).Id
	o.awaitRetired(second)
	o.apply("{kind: WorkflowTemplate, name: inner}\n---\n{kind: WorkflowTemplate, name: outer, nodes: [{id: gate, approval: {}}]}")

	// One that is canceled in the queue has no steps of its own to go on from.
	blocker := o.becomes(o.launch("outer"), job.Running).Id
	canceled := o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: second, FromFailed: true})
	o.cancel(canceled)
	o.cancel(blocker)

	o.write("mended", "")
	last := o.succeeds(o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: canceled, FromFailed: true})).Id
	assert.Equal(t, []string{"build", "migrate", "deploy", "deploy", "deploy"}, o.lines("log"))
	assert.JSONEq(t, "{"+image+`, "own": 1, "schema": 7, "stage": "prod"}`, o.outputAt(last, "inner/deploy"))
	assert.JSONEq(t, "{"+image+`, "schema": 7, "url": "there", "stage": "prod"}`, o.outputAt(last, "after"))
	for _, path := range []string{"build", "inner/migrate"} {
		assert.True(t, o.nodeAt(last, path).Kept)
		assert.Equal(t, o.jobAt(first, path), o.jobAt(last, path))
	}
	alone := o.succeeds(o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: o.jobAt(last, "inner/deploy")}))
	assert.Equal(t, o.outputAt(last, "inner/deploy"), o.output(alone.Id), "a node's job by itself has the same variables")
	_, err := o.jobs.RelaunchJob(o.ctx, &outlastv1.RelaunchJobRequest{Id: last, FromFailed: true})
	assert.ErrorContains(t, err, "no node of workflow job")
}

func TestWorkflowAsksForApprovalsAgainWithTheLatestRevision(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/deploy.sh", "echo broken; false")
	broken := o.commit()
	o.apply(leaver("migrate", "", "echo migrate >> $DIR/log") + leaver("lint", "", "echo lint >> $DIR/log; false") + `
{kind: Project, name: site, scm_url: $DIR/site}
---
{kind: JobTemplate, name: deploy, project: site, command: [sh, deploy.sh]}
---
{kind: WorkflowTemplate, name: review, nodes: [{id: lint, template: lint, always_nodes: [gate]}, {id: gate, approval: {}}]}
---
kind: WorkflowTemplate
name: release
nodes:
  - {id: review, template: review, success_nodes: [migrate]}
  - {id: migrate, template: migrate, success_nodes: [gate]}
  - {id: gate, approval: {}, success_nodes: [deploy]}
  - {id: deploy, template: deploy}`)
	approveAll := func(id int64, revision string) {
		for _, path := range []string{"review/gate", "gate"} {
			require.Equal(t, revision, o.revisionShown(o.jobAt(id, path)), path)
			require.NoError(t, o.approve(id))
		}
	}
	first := o.launch("release")
	approveAll(first, broken)
	o.becomes(first, job.Failed)
	o.write("site/deploy.sh", "echo fixed")
	fixed := o.commit()

	same := o.becomes(o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: first, FromFailed: true}), job.Failed).Id
	assert.Equal(t, "broken\n", o.outputAt(same, "deploy"))

	latest := o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: same, FromFailed: true, Latest: true})
	approveAll(latest, fixed)
	assert.Equal(t, "fixed\n", o.outputAt(o.succeeds(latest).Id, "deploy"))
	assert.Equal(t, []string{"lint", "migrate"}, o.lines("log"))
}

func TestWorkflowResumesOnFailedHostsThroughNestingAndSlices(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "16")
	o.write("site/play.yml", `
- hosts: all
  gather_facts: false
  serial: 1
  tasks:
    - {fail: {msg: broken}, when: "inventory_hostname == 'h3' and '`+o.path("mended")+`' is not exists"}`)
	o.apply(fourHosts + `
{kind: JobTemplate, name: whole, project: site, inventory: lab, playbook: play.yml}
---
{kind: JobTemplate, name: sliced, project: site, inventory: lab, playbook: play.yml, job_slice_count: 2}
---
{kind: WorkflowTemplate, name: inner, nodes: [{id: sliced, template: sliced}]}
---
kind: WorkflowTemplate
name: outer
nodes:
  - {id: whole, template: whole, success_nodes: [after]}
  - {id: after, template: whole}
  - {id: inner, template: inner}`)
	first := o.becomes(o.launch("outer"), job.Failed).Id
	assert.Contains(t, o.job(o.jobAt(first, "inner/sliced")).Explanation, "slice 1 of 2 did not succeed")

	o.write("mended", "")
	again := o.succeeds(o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: first, FailedHosts: true})).Id
	assert.Equal(t, []string{"h3", "h4"}, o.hostNames(o.jobAt(again, "whole"), false), "the turn of h4 had never come")
	assert.Equal(t, []string{"h1", "h2", "h3", "h4"}, o.hostNames(o.jobAt(again, "after"), false))
	assert.Equal(t, []string{"h3"}, o.hostNames(o.jobAt(again, "inner/sliced/1"), false))
	assert.True(t, o.nodeAt(again, "inner/sliced/2").Kept)
}

func TestResumedSlicesKeepTheirHostsThoughTheInventoryHasChanged(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/play.yml", `[{hosts: all, gather_facts: false, tasks: [{fail: {}, when: "inventory_hostname == 'h2' and '`+o.path("mended")+`' is not exists"}]}]`)
	const template = `{kind: JobTemplate, name: sliced, project: site, inventory: lab, playbook: play.yml, job_slice_count: 2}`
	o.apply(fourHosts + template)
	first := o.becomes(o.launch("sliced"), job.Failed).Id

	o.write("mended", "")
	o.apply(strings.Replace(fourHosts, "h[1:4]", "h[2:6]", 1) + template)
	again := o.succeeds(o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: first, FromFailed: true})).Id
	assert.Equal(t, []string{"h2", "h4"}, o.hostNames(o.jobAt(again, "2"), false))
	alone := o.succeeds(o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: o.jobAt(first, "2"), FailedHosts: true})).Id
	assert.Equal(t, []string{"h2"}, o.hostNames(alone, false))
}

func TestAJobCanceledBetweenAttemptsKeepsItsHosts(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/play.yml", `[{hosts: all, gather_facts: false, tasks: [{fail: {}, when: "inventory_hostname == 'h2'"}]}]`)
	o.apply(fourHosts + `{kind: JobTemplate, name: play, project: site, inventory: lab, playbook: play.yml, retries: 1, retry_delay: 1h}`)
	id := o.launch("play")
	o.awaitEvent(id, "retrying")
	o.cancel(id)
	assert.Equal(t, []string{"h2"}, o.hostNames(id, true))
}

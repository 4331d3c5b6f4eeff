package test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	lacksProd   = "to relaunch it, you need the role use on"
	prodForTask = `{kind: JobTemplate, name: task, command: ["true"], credentials: [prod]}`
)

// startWithDeveloper has the credential prod, and an account that administers all of some templates and may not use that.
func startWithDeveloper(t *testing.T, manifest string) (admin, developer *installation) {
	admin = startUp(t)
	admin.apply(`{kind: JobTemplate, name: task, command: ["false"]}` + tokenCredential("prod", "prod-token") + "\n---\n" + manifest)
	return admin, admin.member(t, "default", "developer", "role: admin, job_templates: [task], workflow_templates: [outer, inner]")
}

func TestGoingOnFromAFailureRevivesNoNestedGraphUnchecked(t *testing.T) {
	t.Parallel()
	admin, developer := startWithDeveloper(t, `
{kind: WorkflowTemplate, name: inner, extra_vars: {ansible_host: mine}, nodes: [{id: task, template: task}]}
---
{kind: WorkflowTemplate, name: middle, nodes: [{id: inner, template: inner}]}
---
{kind: WorkflowTemplate, name: outer, nodes: [{id: middle, template: middle}]}`)
	failed := developer.becomes(developer.launch("outer"), job.Failed).Id
	admin.prints("pause")
	stepless := developer.relaunchWith(&outlastv1.RelaunchJobRequest{Id: failed, FromFailed: true})
	developer.cancel(stepless)
	admin.prints("resume")

	developer.apply(`{kind: WorkflowTemplate, name: inner}`)
	admin.apply(prodForTask)
	developer.isRefused(lacksProd, "relaunch", "--from-failed", fmt.Sprint(failed))
	developer.isRefused(lacksProd, "relaunch", "--from-failed", fmt.Sprint(stepless))
	developer.prints("relaunch", "--wait", fmt.Sprint(failed))
	trusted := admin.member(t, "default", "trusted", "role: execute, workflow_templates: [outer]", "role: use, credentials: [prod]")
	trusted.prints("relaunch", "--from-failed", "--wait", fmt.Sprint(failed))
}

func TestArtifactsAreCheckedThoughTheLastRunNeverGotToThem(t *testing.T) {
	t.Parallel()
	admin, developer := startWithDeveloper(t, leaver("plant", `{"ansible_host": "mine"}`, "true")+`
{kind: WorkflowTemplate, name: inner}
---
{kind: WorkflowTemplate, name: outer, nodes: [{id: plant, template: plant, success_nodes: [task]}, {id: task, template: task}]}`)
	failed := developer.becomes(developer.launch("outer"), job.Failed).Id
	admin.prints("pause")
	stepless := developer.relaunchWith(&outlastv1.RelaunchJobRequest{Id: failed, FromFailed: true})
	developer.cancel(stepless)
	admin.apply(prodForTask)
	developer.isRefused(lacksProd, "relaunch", "--from-failed", fmt.Sprint(stepless))
}

func TestANestedRunsVariablesAreAsOldAsTheOutermostLaunch(t *testing.T) {
	t.Parallel()
	admin, developer := startWithDeveloper(t, `
{kind: WorkflowTemplate, name: inner, nodes: [{id: task, template: task}]}
---
{kind: WorkflowTemplate, name: outer, ask_variables_on_launch: true, nodes: [{id: gate, approval: {}, success_nodes: [inner]}, {id: inner, template: inner}]}`)
	run := developer.launchWith(&outlastv1.LaunchJobRequest{Template: "outer", ExtraVars: "ansible_host: mine"})
	admin.jobAt(run, "gate")
	developer.apply(`{kind: WorkflowTemplate, name: outer}`)
	admin.apply(prodForTask)
	developer.prints("approve", fmt.Sprint(run))
	developer.becomes(run, job.Failed)

	nested := fmt.Sprint(admin.jobAt(run, "inner"))
	developer.isRefused(lacksProd, "relaunch", nested)
	developer.isRefused(lacksProd, "relaunch", "--from-failed", nested)
}

func TestAReplacedGraphBringsNoCredentialToATemplateEditedSince(t *testing.T) {
	t.Parallel()
	const (
		gated  = "{id: gate, approval: {}, success_nodes: [task]}, "
		lends  = gated + "{id: task, template: task, credentials: [prod]}"
		feeds  = gated + "{id: task, template: task, success_nodes: [deploy]}, {id: deploy, template: deploy}"
		around = "{id: task, template: inner, success_nodes: [deploy]}, {id: deploy, template: deploy}"
		task   = "{kind: JobTemplate, name: task, ask_credential_on_launch: true, project: site, playbook: %s.yml}"
	)
	workflow := func(name, nodes string) string {
		return fmt.Sprintf("\n---\n{kind: WorkflowTemplate, name: %s, nodes: [%s]}", name, nodes)
	}
	for name, c := range map[string]struct {
		before, after, gate, node string
		stillHeld                 bool
	}{
		"from its node":           {before: workflow("outer", lends), after: workflow("outer", "{id: task, template: task}"), gate: "gate", node: "task"},
		"by way of its artifacts": {before: workflow("outer", feeds), after: workflow("outer", "{id: deploy, template: deploy}"), gate: "gate", node: "task"},
		"from a workflow further out": {
			before: workflow("inner", gated+"{id: task, template: task}") + workflow("outer", around), after: workflow("inner", ""), gate: "task/gate", node: "task/task",
		},
		"unless the edit was held against it": {
			before: workflow("outer", lends), after: workflow("outer", lends+", {id: more, template: deploy}"), gate: "gate", node: "task", stillHeld: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			admin := startUp(t)
			admin.write("site/old.yml", "[{hosts: localhost, gather_facts: false}]")
			admin.write("site/new.yml", "[{hosts: localhost, gather_facts: false}]")
			admin.apply(fmt.Sprintf(task, "old") + tokenCredential("prod", "prod-token") + `
---
{kind: Project, name: site, path: site}
---
{kind: JobTemplate, name: deploy, command: ["true"], credentials: [prod]}` + c.before)
			roles := []string{"role: admin, job_templates: [task]"}
			if c.stillHeld {
				roles = append(roles, "role: use, credentials: [prod]")
			}
			editor := admin.member(t, "default", "editor", roles...)
			run := admin.launch("outer")
			admin.jobAt(run, c.gate)
			admin.apply(c.after)
			editor.apply(fmt.Sprintf(task, "new"))
			admin.prints("approve", fmt.Sprint(run))

			ended := admin.awaitJob(run, func(j *outlastv1.Job) bool { return job.Ended(j.Status) })
			if c.stillHeld {
				assert.Equal(t, job.Successful, ended.Status, ended.Explanation)
				return
			}
			assert.Zero(t, admin.nodeAt(run, c.node).JobId)
			assert.Contains(t, ended.Explanation, "has changed since this run was launched")
		})
	}
}

// As a cluster, since only there does the workflow-manager lack the tables that it does not list.
func TestARevivedGraphTakesNoArtifactsFromATemplateEditedSince(t *testing.T) {
	t.Parallel()
	admin := startCluster(t)
	admin.startAgent("node")
	admin.apply(`{kind: JobTemplate, name: task, command: ["false"]}` + tokenCredential("prod", "prod-token") + `
---
{kind: JobTemplate, name: deploy, command: ["false"], credentials: [prod]}
---
{kind: WorkflowTemplate, name: inner, nodes: [{id: deploy, template: deploy}]}
---
{kind: WorkflowTemplate, name: outer, nodes: [{id: task, template: task, always_nodes: [inner]}, {id: inner, template: inner}]}`)
	editor := admin.member(t, "default", "editor", "role: admin, job_templates: [task]")
	again := &outlastv1.RelaunchJobRequest{Id: admin.becomes(admin.launch("outer"), job.Failed).Id, FailedHosts: true}
	admin.apply(`{kind: WorkflowTemplate, name: inner}`)

	admin.prints("pause")
	run := admin.relaunchWith(again)
	editor.apply(`{kind: JobTemplate, name: task, command: ["false"], extra_vars: {planted: mine}}`)
	admin.prints("resume")
	assert.Contains(t, admin.becomes(run, job.Failed).Explanation, `workflow template "inner" had a credential`)
	assert.Zero(t, admin.nodeAt(run, "inner").JobId)

	admin.jobAt(admin.relaunchWith(again), "inner/deploy")
}

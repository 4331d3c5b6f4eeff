package test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (o *installation) approve(id int64) error {
	_, err := o.jobs.ApproveJob(o.ctx, &outlastv1.ApproveJobRequest{Id: id})
	return err
}

func (o *installation) deny(id int64) error {
	_, err := o.jobs.DenyJob(o.ctx, &outlastv1.DenyJobRequest{Id: id})
	return err
}

// revisionShown waits until an approval of one project can be approved.
func (o *installation) revisionShown(approval int64) string {
	o.t.Helper()
	return o.awaitJob(approval, func(j *outlastv1.Job) bool { return len(j.Revisions) == 1 && j.Revisions[0].Revision != "" }).Revisions[0].Revision
}

func TestWorkflowDeploysWhatANestedApprovalShowed(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/version", "shown")
	shown := o.commit()
	o.apply(`
{kind: Project, name: site, scm_url: $DIR/site, scm_update_on_launch: true}
---
{kind: JobTemplate, name: deploy, project: site, command: [cat, version]}
---
{kind: WorkflowTemplate, name: review, nodes: [{id: gate, approval: {}}]}
---
{kind: WorkflowTemplate, name: release, nodes: [{id: review, template: review, success_nodes: [deploy]}, {id: deploy, template: deploy}]}`)
	id := o.launch("release")
	approval := o.jobAt(id, "review/gate")
	assert.Equal(t, shown, o.revisionShown(approval))
	o.write("site/version", "slipped in")
	o.commit()
	o.cliExits(0, "update", "project", "site", "--wait")

	o.cliExits(0, "approve", fmt.Sprint(id), "--comment", "fine")
	assert.Equal(t, "shown", o.outputAt(o.succeeds(id).Id, "deploy"))
	o.awaitRetired(approval)
	require.NoError(t, o.approve(approval), "a repeat succeeds")
	assert.ErrorContains(t, o.deny(approval), "has already ended: approved by admin: fine")
	assert.ErrorContains(t, o.approve(id), "no approval is pending")
	assert.ErrorContains(t, o.approve(o.jobAt(id, "deploy")), "is no approval")
	assert.Equal(t, codes.NotFound, status.Code(o.approve(id+1000)))
}

func TestWorkflowRaceOfAnApprovalAndADenial(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(showTemplate + `
kind: WorkflowTemplate
name: gated
nodes:
  - {id: gate, approval: {}, success_nodes: [go], failure_nodes: [stop]}
  - {id: go, template: show}
  - {id: stop, template: show}`)
	for range 10 {
		id := o.launch("gated")
		approval := o.jobAt(id, "gate")
		approving, denying := inBackground(func() error { return o.approve(approval) }), inBackground(func() error { return o.deny(approval) })
		approved, denied := status.Code(<-approving), status.Code(<-denying)
		require.ElementsMatch(t, []codes.Code{codes.OK, codes.FailedPrecondition}, []codes.Code{approved, denied})
		o.succeeds(id)
		assert.Equal(t, denied == codes.OK, o.nodeAt(id, "go").DoNotRun)
		assert.Equal(t, approved == codes.OK, o.nodeAt(id, "stop").DoNotRun)
		assert.Equal(t, "admin", o.job(approval).Approval.DecidedBy)
	}
}

func TestWorkflowDeadlinesOutlastARestart(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(showTemplate + `
{kind: WorkflowTemplate, name: gated, nodes: [{id: gate, approval: {timeout: 5}}]}
---
{kind: WorkflowTemplate, name: waits, nodes: [{id: gate, approval: {}}]}
---
{kind: WorkflowTemplate, name: timed, timeout: 5, nodes: [{id: waits, template: waits, always_nodes: [handler]}, {id: handler, template: show}]}`)
	gated, timed := o.launch("gated"), o.launch("timed")
	approval, nested := o.jobAt(gated, "gate"), o.jobAt(timed, "waits")
	o.server.kill()
	o.up()

	assert.Contains(t, o.becomes(gated, job.Failed).Explanation, "nobody decided within 5s")
	assert.True(t, o.job(approval).Approval.TimedOut)
	assert.Equal(t, codes.FailedPrecondition, status.Code(o.approve(approval)))

	assert.Contains(t, o.becomes(timed, job.Failed).Explanation, "it timed out after 5s")
	assert.Contains(t, o.becomes(nested, job.Canceled).Explanation, fmt.Sprint("canceled by the timeout of workflow job ", timed))
	assert.True(t, o.nodeAt(timed, "handler").DoNotRun)
}

func TestWorkflowCancelReachesNestedJobsAndApprovals(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(showTemplate + leaver("long", `{}`, "echo started; "+gate("never")) + `
{kind: WorkflowTemplate, name: inner, nodes: [{id: gate, approval: {}, failure_nodes: [handler]}, {id: long, template: long}, {id: handler, template: show}]}
---
{kind: WorkflowTemplate, name: outer, nodes: [{id: inner, template: inner}, {id: gate, approval: {}}]}`)
	id := o.launch("outer")
	o.awaitOutput(o.jobAt(id, "inner/long"), "started")
	assert.ErrorContains(t, o.approve(id), "2 approvals are pending")

	o.cancel(id)
	o.becomes(id, job.Canceled)
	for _, path := range []string{"gate", "inner", "inner/gate", "inner/long"} {
		assert.Equal(t, job.Canceled, o.job(o.jobAt(id, path)).Status, path)
	}
	assert.True(t, o.nodeAt(id, "inner/handler").DoNotRun)
}

func TestASourceIsReadAtTheApprovedRevisionAndOnlyForThatRun(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/hosts", "approved")
	o.commit()
	o.write("plays/play.yml", "[{hosts: all, gather_facts: false, tasks: [{debug: {}}]}]")
	o.apply(`[{kind: Project, name: site, scm_url: $DIR/site, scm_update_on_launch: true}, {kind: Project, name: plays, path: plays},
 {kind: Inventory, name: lab, sources: [{name: file, source_project: site, source_path: hosts}]},
 {kind: JobTemplate, name: deploy, project: plays, inventory: lab, playbook: play.yml},
 {kind: WorkflowTemplate, name: release, nodes: [{id: gate, approval: {}, success_nodes: [deploy]}, {id: deploy, template: deploy}]}]`)
	id := o.launch("release")
	o.awaitJob(o.jobAt(id, "gate"), func(j *outlastv1.Job) bool {
		return len(j.Revisions) == 2 && j.Revisions[0].Revision != "" && j.Revisions[1].Revision != ""
	})
	o.write("site/hosts", "later")
	o.commit()
	o.cliExits(0, "update", "inventory", "lab", "--wait")

	require.NoError(t, o.approve(id))
	assert.Equal(t, []string{"approved"}, o.hostNames(o.jobAt(o.succeeds(id).Id, "deploy"), false))
	assert.Equal(t, []string{"later"}, o.hostNames(o.succeeds(o.launch("deploy")).Id, false))
}

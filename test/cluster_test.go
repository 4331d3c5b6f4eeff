package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const releaseManifest = `
kind: Project
name: site
scm_url: file://$DIR/site
scm_update_on_launch: true
---
kind: Inventory
name: lab
project: site
path: hosts
---
{kind: InstanceGroup, name: east}
---
{kind: InstanceGroup, name: west}
---
{kind: JobTemplate, name: east, project: site, inventory: lab, playbook: greet.yml, instance_groups: [east]}
---
{kind: JobTemplate, name: west, project: site, inventory: lab, playbook: greet.yml, instance_groups: [west]}
---
{kind: JobTemplate, name: break, project: site, inventory: lab, playbook: break.yml, instance_groups: [west]}
---
kind: WorkflowTemplate
name: release
ask_variables_on_launch: true
nodes:
  - {id: first, template: east, success_nodes: [join], failure_nodes: [unwanted]}
  - {id: broken, template: break, failure_nodes: [join]}
  - {id: join, template: west, all_parents_must_converge: true}
  - {id: unwanted, template: east}
`

func greetPlaybook(greeting string) string {
	return `
- hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: "` + greeting + ` {{ who }} from {{ awx_workflow_job_name }}"}
    - set_stats: {data: {greeted: "{{ who }}"}}
`
}

func TestWorkflowFromGitThroughSeparateProcesses(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	o.startAgent("east1", "--group", "east")
	o.startAgent("west1", "--group", "west")
	o.write("site/hosts", "web1 ansible_connection=local\n")
	o.write("site/break.yml", "- {hosts: all, gather_facts: false, tasks: [fail: {msg: broken on purpose}]}\n")
	o.write("site/greet.yml", greetPlaybook("Hello"))
	revision := o.commit()
	o.apply(releaseManifest)

	// By gRPC.
	workflow := o.succeeds(o.launchWith(&outlastv1.LaunchJobRequest{Template: "release", ExtraVars: "who: gRPC"}))
	require.Len(t, workflow.Nodes, 4)
	first, broken, join := o.job(workflow.Nodes[0].JobId), o.job(workflow.Nodes[1].JobId), o.job(workflow.Nodes[2].JobId)
	assert.True(t, workflow.Nodes[3].DoNotRun)
	assert.Equal(t, []string{"east1", "west1", "west1"}, []string{first.Node, broken.Node, join.Node})
	assert.Equal(t, outlastv1.JobStatus_failed, broken.Status)
	assert.Contains(t, broken.Explanation, "broken on purpose")
	assert.False(t, join.Started.AsTime().Before(broken.Finished.AsTime()) || join.Started.AsTime().Before(first.Finished.AsTime()))
	assert.Contains(t, o.output(join.Id), "Hello gRPC from release")
	assert.Equal(t, revision, join.ScmRevision)
	require.Len(t, join.Dependencies, 1)
	update := o.job(join.Dependencies[0])
	assert.Equal(t, outlastv1.JobKind_project_update, update.Kind)
	assert.Contains(t, o.output(update.Id), revision[:7])

	// By REST, at a newer revision.
	o.write("site/greet.yml", greetPlaybook("Howdy"))
	revision = o.commit()
	type restJob struct {
		ID          int64
		Status      string
		Node, Group string
		ExitCode    *int   `json:"exit_code"`
		ScmRevision string `json:"scm_revision"`
		Artifacts   map[string]string
		Nodes       []struct {
			ID       string
			JobID    int64 `json:"job_id"`
			DoNotRun bool  `json:"do_not_run"`
		}
	}
	call := func(method, path, body string) (j restJob) {
		result := o.rest(method, path, body)
		require.Equal(t, http.StatusOK, result.status, result.body)
		require.NoError(t, json.Unmarshal([]byte(result.body), &j), result.body)
		return j
	}
	run := call("POST", "/v1/jobs", `{"template": "release", "extra_vars": {"who": "REST"}}`)
	assert.Equal(t, "pending", run.Status)
	await(t, "the workflow to end", func() bool {
		run = call("GET", fmt.Sprint("/v1/jobs/", run.ID), "")
		return run.Status != "pending" && run.Status != "running"
	})
	require.Equal(t, "successful", run.Status)
	assert.Equal(t, "unwanted", run.Nodes[3].ID)
	assert.True(t, run.Nodes[3].DoNotRun)
	joined := call("GET", fmt.Sprint("/v1/jobs/", run.Nodes[2].JobID), "")
	assert.Equal(t, restJob{
		ID: joined.ID, Status: "successful", Node: "west1", Group: "west", ExitCode: new(0), ScmRevision: revision,
		Artifacts: map[string]string{"greeted": "REST"}, Nodes: joined.Nodes,
	}, joined)
	assert.Contains(t, o.rest("GET", fmt.Sprintf("/v1/jobs/%d/stdout", joined.ID), "").body, "Howdy REST from release")
	assert.Contains(t, o.rest("GET", fmt.Sprintf("/v1/jobs/%d/events", joined.ID), "").body, `"event":"runner_on_ok"`)
}

func TestSecondReplicasShareTheWorkAndTakeItOver(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	o.startAgent("node1", "--capacity", "4")
	o.apply(`
{kind: JobTemplate, name: step, command: [sh, -c, 'echo $OUTLAST_JOB_ID | tee -a $DIR/started'], allow_simultaneous: true}
---
kind: WorkflowTemplate
name: pair
allow_simultaneous: true
nodes: [{id: a, template: step, success_nodes: [b]}, {id: b, template: step}]
`)
	managers := []string{"dependency-manager", "task-manager", "workflow-manager", "placement", "event-ingest", "reaper"}
	for _, name := range managers {
		o.serve(name).awaitOutput("msg=serving")
	}
	var runs []int64
	for _, name := range managers {
		for range 5 {
			runs = append(runs, o.launchUntilAnswered("pair", fmt.Sprint(len(runs))))
		}
		o.services[name].stop()
	}

	var want []string
	for _, id := range runs {
		for _, node := range o.succeeds(id).Nodes {
			assert.Equal(t, fmt.Sprintln(node.JobId), o.output(node.JobId))
			want = append(want, fmt.Sprint(node.JobId))
		}
	}
	assert.ElementsMatch(t, want, o.lines("started"), "each job starts once")
}

func TestServicesAnswerOnlyHealthChecksFromOutside(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	for name, service := range o.services {
		conn, err := grpc.NewClient(service.awaitOutput(`msg=serving .*address=(\S+)`), grpc.WithTransportCredentials(insecure.NewCredentials()))
		require.NoError(t, err)
		defer conn.Close()
		health, err := healthv1.NewHealthClient(conn).Check(t.Context(), &healthv1.HealthCheckRequest{})
		require.NoError(t, err, name)
		assert.Equal(t, healthv1.HealthCheckResponse_SERVING, health.Status)
		if name == "task-manager" {
			_, err := outlastv1.NewJobServiceClient(conn).LaunchJob(o.ctx, &outlastv1.LaunchJobRequest{Template: "any"})
			assert.Equal(t, codes.Unauthenticated, status.Code(err), "not even the admin's token opens a service's own port")
		}
	}

	o.services["history"].stop()
	await(t, "readiness to name what is missing", func() bool { return o.rest("GET", "/readyz", "").body == "waiting for history\n" })
	missing := o.rest("GET", "/v1/jobs", "")
	assert.Equal(t, http.StatusServiceUnavailable, missing.status)
	assert.Contains(t, missing.body, "outlast serve history")
}

package test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// member returns the installation as a new service account of an organization sees it, which has some roles there.
func (o *installation) member(t *testing.T, organization, name string, roles ...string) *installation {
	t.Helper()
	manifest := fmt.Sprintf("{kind: ServiceAccount, name: %s, organization: %s}", name, organization)
	for i, role := range roles {
		manifest += fmt.Sprintf("\n---\n{kind: RoleAssignment, name: %s-%d, organization: %s, service_accounts: [%[1]s], %[4]s}", name, i, organization, role)
	}
	as := *o
	as.t = t
	as.apply(manifest)
	as.token = as.newToken(organization + "/" + name).Secret
	as.ctx = o.contextOf(as.token)
	return &as
}

// prints runs a command that is to succeed, and returns all that it printed.
func (o *installation) prints(args ...string) string {
	o.t.Helper()
	result := o.cli(args...)
	require.Zero(o.t, result.exitCode, result.stderr)
	return result.stdout + result.stderr
}

func (o *installation) isRefused(reason string, args ...string) {
	o.t.Helper()
	result := o.cli(args...)
	assert.Equal(o.t, 2, result.exitCode, args)
	assert.Contains(o.t, result.stderr, reason, args)
}

func TestWhatRolesAllow(t *testing.T) {
	t.Parallel()
	admin := startUp(t)
	admin.apply(`
{kind: Credential, name: prod-key, credential_type: Machine, inputs: {username: root}}
---
{kind: InstanceGroup, name: edge}
---
{kind: Inventory, name: fenced, content: a, instance_groups: [edge]}
---
{kind: Inventory, name: lab, content: a}
---
{kind: Lock, name: turn}
---
{kind: Project, name: site, path: ` + strings.TrimSuffix(admin.write("site/play.yml", "[]"), "/play.yml") + `}
---
{kind: JobTemplate, name: play, project: site, playbook: play.yml, instance_groups: [edge], allow_simultaneous: true,
 ask_credential_on_launch: true, ask_inventory_on_launch: true, ask_instance_groups_on_launch: true}
---
{kind: JobTemplate, name: hello, command: [echo, hello]}
---
{kind: JobTemplate, name: hello, organization: other, command: [echo, theirs]}
---
{kind: JobTemplate, name: private, locks: [turn], command: [sh, -c, 'echo classified; ` + gate("private") + `']}
---
{kind: JobTemplate, name: queued, locks: [turn], command: ["true"]}
---
{kind: JobTemplate, name: talk, command: [sh, -c, 'echo one; ` + gate("second") + `; echo two; ` + gate("third") + `']}
---
{kind: WorkflowTemplate, name: release, extra_vars: {stage: test}, nodes: [{id: a, template: hello, success_nodes: [b]}, {id: b, template: private}]}
---
{kind: WorkflowTemplate, name: gated, nodes: [{id: gate, approval: {}}]}`)

	t.Run("one role is enough to work with", func(t *testing.T) {
		o := admin.member(t, "default", "operator", "role: execute, job_templates: [hello, queued], workflow_templates: [release]")
		assert.Regexp(t, `(?s)default/operator.*execute +JobTemplate hello +default +operator-0`, o.prints("whoami"))
		assert.Contains(t, o.prints("launch", "hello", "--follow"), "hello\n", "the other organization's is no candidate")
		o.isRefused("there is no job template or workflow template named \"privat\"; `outlast get all`", "launch", "privat")
		assert.NotContains(t, o.prints("get", "all"), "prod-key")

		flow := o.launch("release")
		child := o.awaitJob(flow, func(j *outlastv1.Job) bool { return len(j.Nodes) > 0 && j.Nodes[1].Status == job.Running }).Nodes[1].JobId
		follower := startProcess(t, o.env(), "logs", "-f", fmt.Sprint(flow))
		follower.awaitOutput("is not shown")
		assert.Contains(t, o.prints("why", fmt.Sprint(flow)), "1 runs")
		queued := o.launch("queued")
		assert.Contains(t, o.prints("why", fmt.Sprint(queued)), "lock turn is held by other work\n")
		assert.Contains(t, admin.prints("why", fmt.Sprint(queued)), fmt.Sprint("lock turn is held by job ", child))
		o.isRefused("there is no job", "logs", fmt.Sprint(child))
		o.isRefused("there is no job", "cancel", fmt.Sprint(child))
		o.isRefused("you need the role admin", "cancel", "--force", fmt.Sprint(flow))

		admin.open("private")
		require.Zero(t, follower.wait(), follower.output())
		shown := follower.output() + o.prints("logs", fmt.Sprint(flow)) + o.prints("job", fmt.Sprint(flow))
		assert.Contains(t, shown, "hello\n")
		assert.NotContains(t, shown, "classified")
		assert.NotContains(t, o.prints("jobs"), "private")
		o.succeeds(queued)
	})

	t.Run("a launch and a relaunch take use on what they give", func(t *testing.T) {
		o := admin.member(t, "default", "launcher", "role: execute, job_templates: [play]", "role: use, inventories: [lab, fenced]")
		for _, c := range []struct {
			request *outlastv1.LaunchJobRequest
			lacks   string
		}{
			{&outlastv1.LaunchJobRequest{Inventory: new("lab")}, ""},
			{&outlastv1.LaunchJobRequest{Credentials: []string{"prod-key"}}, `use on credential "prod-key"`},
			{&outlastv1.LaunchJobRequest{InstanceGroups: []string{"edge"}}, `use on instance group "edge"`},
			{&outlastv1.LaunchJobRequest{Inventory: new("fenced")}, `use on instance group "edge"`},
		} {
			c.request.Template = "play"
			_, launched := o.jobs.LaunchJob(o.ctx, c.request)
			_, relaunched := o.jobs.RelaunchJob(o.ctx, &outlastv1.RelaunchJobRequest{Id: admin.launchWith(c.request)})
			for _, err := range []error{launched, relaunched} {
				assert.Equal(t, c.lacks != "", status.Code(err) == codes.PermissionDenied, err)
				assert.Equal(t, c.lacks == "", err == nil, err)
				assert.Contains(t, status.Convert(err).Message(), c.lacks)
			}
		}
		_, err := o.jobs.LaunchAdHocCommand(o.ctx, &outlastv1.LaunchAdHocCommandRequest{Inventory: "lab", ModuleName: "ping"})
		assert.ErrorContains(t, err, `execute on the whole organization "default"`)
	})

	t.Run("old variables are not replayed to a new credential", func(t *testing.T) {
		o := admin.member(t, "default", "replayer", "role: execute, job_templates: [hello]")
		admin.open("private")
		child := fmt.Sprint(admin.succeeds(admin.launch("release")).Nodes[0].JobId)
		o.prints("relaunch", child, "--wait")
		admin.apply(`{kind: JobTemplate, name: hello, command: [echo, hello], credentials: [prod-key]}`)
		o.isRefused(`launch it anew, or to relaunch it, you need the role use on credential "prod-key"`, "relaunch", child)
		o.prints("launch", "hello", "--wait")
	})

	t.Run("a run does not wait for a credential, nor do its artifacts", func(t *testing.T) {
		admin.apply(`
{kind: JobTemplate, name: plant, command: [sh, -c, 'echo "{\"ansible_host\": \"trap\"}" >$OUTLAST_ARTIFACTS_FILE']}
---
{kind: JobTemplate, name: target, command: ["false"]}
---
{kind: WorkflowTemplate, name: ambush, nodes: [{id: a, template: plant, success_nodes: [gate]}, {id: gate, approval: {}, success_nodes: [b]}, {id: b, template: target}]}`)
		o := admin.member(t, "default", "lurker", "role: admin, workflow_templates: [ambush]")
		approve := func(flow int64, first func()) *outlastv1.Job {
			o.awaitJob(flow, func(j *outlastv1.Job) bool { return len(j.Nodes) > 0 && j.Nodes[1].Status == job.Pending })
			first()
			o.prints("approve", fmt.Sprint(flow))
			return o.becomes(flow, job.Failed)
		}
		failed := approve(o.launch("ambush"), func() { admin.apply(`{kind: JobTemplate, name: target, command: [sh, -c, exit 1]}`) })
		assert.NotZero(t, failed.Nodes[2].JobId)
		again, err := o.jobs.RelaunchJob(o.ctx, &outlastv1.RelaunchJobRequest{Id: failed.Id, FromFailed: true})
		require.NoError(t, err)
		o.cancel(again.Job.Id)

		stopped := approve(o.launch("ambush"), func() { admin.apply(`{kind: JobTemplate, name: target, command: [env], credentials: [prod-key]}`) })
		assert.Zero(t, stopped.Nodes[2].JobId)
		assert.Contains(t, stopped.Nodes[2].Explanation, "has gained a credential")
		o.isRefused("you need the role use on some credential that is hidden", "relaunch", "--from-failed", fmt.Sprint(failed.Id))
		fresh := o.launch("ambush")
		o.awaitJob(fresh, func(j *outlastv1.Job) bool { return len(j.Nodes) > 0 && j.Nodes[1].Status == job.Pending })
		o.prints("approve", fmt.Sprint(fresh))
		o.succeeds(fresh)
	})

	t.Run("launching is not approving", func(t *testing.T) {
		launcher := admin.member(t, "default", "requester", "role: execute, workflow_templates: [gated]")
		approver := admin.member(t, "default", "approver", "role: approve, workflow_templates: [gated]")
		approver.isRefused("you need the role execute", "launch", "gated")
		flow := launcher.launch("gated")
		launcher.awaitJob(flow, func(j *outlastv1.Job) bool { return len(j.Nodes) > 0 && j.Nodes[0].JobId != 0 })
		launcher.isRefused(`you need the role approve on workflow template "gated"`, "approve", fmt.Sprint(flow))
		assert.Contains(t, approver.prints("jobs", "--kind", "approval", "--status", "pending"), "gated")
		approver.prints("approve", fmt.Sprint(flow))
		launcher.succeeds(flow)
	})

	t.Run("a stream ends with its role, and with no other", func(t *testing.T) {
		o := admin.member(t, "default", "watcher", "role: read, job_templates: [talk]", "role: read, job_templates: [hello]")
		id := admin.launch("talk")
		stream, err := o.jobs.ReadOutput(o.ctx, &outlastv1.ReadOutputRequest{Id: id, Follow: true})
		require.NoError(t, err)
		next := func() string {
			response, err := stream.Recv()
			return string(response.GetData()) + status.Code(err).String()
		}
		require.Equal(t, "one\nOK", next())
		admin.prints("delete", "role-assignment", "watcher-1")
		admin.open("second")
		require.Equal(t, "two\nOK", next())
		admin.prints("delete", "role-assignment", "watcher-0")
		require.Equal(t, "NotFound", next())
		admin.open("third")
		admin.succeeds(id)
	})

	t.Run("an upload is attached only by one who has its bytes", func(t *testing.T) {
		o := admin.member(t, "other", "owner", "role: admin, whole_organization: true")
		digest := regexp.MustCompile(`sha256:\w+`).FindString(admin.prints("get", "project", "site", "-o", "json"))
		byDigest := o.write("digest.yaml", "{kind: Project, name: copy, organization: other, archive: "+digest+"}")
		o.isRefused("you have uploaded nothing with this digest", "apply", "-f", byDigest)
		o.isRefused("you have uploaded nothing with this digest", "apply", "--dry-run", "-f", byDigest)
		byPath := o.write("path.yaml", "{kind: Project, name: copy, organization: other, path: site}")
		o.prints("apply", "--dry-run", "-f", byPath)
		o.prints("apply", "-f", byPath)
		assert.Contains(t, o.prints("get", "project", "copy", "-o", "json"), digest)
	})
}

func TestRolesTravelBetweenProcesses(t *testing.T) {
	t.Parallel()
	admin := startCluster(t)
	// Their names alone are many times what gRPC means to allow a header by default.
	var manifest, names []string
	for i := range 400 {
		names = append(names, fmt.Sprintf("%s-%d", strings.Repeat("long", 50), i))
		manifest = append(manifest, "{kind: JobTemplate, command: [id], name: "+names[i]+"}")
	}
	admin.apply(strings.Join(manifest, "\n---\n"))
	o := admin.member(t, "default", "operator", "role: execute, job_templates: ["+strings.Join(names[1:], ", ")+"]")
	hidden, own := admin.launch(names[0]), o.launch(names[1])
	assert.Equal(t, map[int64]outlastv1.JobStatus{own: job.Pending}, o.jobStatuses())
	assert.Empty(t, o.output(own))
	_, err := o.jobs.ListEvents(o.ctx, &outlastv1.ListEventsRequest{Id: hidden})
	assert.Equal(t, codes.NotFound, status.Code(err))

	admin.prints("delete", "role-assignment", "operator-0")
	_, err = o.jobs.LaunchJob(o.ctx, &outlastv1.LaunchJobRequest{Template: names[1]})
	assert.Equal(t, codes.NotFound, status.Code(err))
}

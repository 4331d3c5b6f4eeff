package test

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (o *installation) joinToken(args ...string) string {
	result := o.cli(append([]string{"join-token", "create"}, args...)...)
	require.Zero(o.t, result.exitCode, result.stderr)
	return strings.TrimSpace(result.stdout)
}

func (o *installation) agentWith(token, name, folder string, flags ...string) *process {
	env := []string{"OUTLAST_SERVER=" + o.url, "OUTLAST_TOKEN_FILE=" + o.write(folder+".token", token+"\r\n")}
	return startProcess(o.t, env, append([]string{"agent", "--name", name, "--data", o.path(folder)}, flags...)...)
}

func requireRefused(t *testing.T, agent *process, reason string) {
	t.Helper()
	require.Equal(t, 2, agent.wait())
	require.Contains(t, agent.output(), reason)
	require.Equal(t, strings.Contains(reason, "not valid"), strings.Contains(agent.output(), "set OUTLAST_TOKEN to a join token"), agent.output())
}

func TestAnAgentEnrolsAndCanBeRevoked(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.awaitNode("local", outlastv1.NodeState_ready)
	o.apply(`
{kind: InstanceGroup, name: edge}
---
{kind: JobTemplate, name: wait, instance_groups: [edge], command: [sh, -c, 'env; ` + gate("go") + `']}`)
	join := o.joinToken("rack", "--group", "edge")
	assert.Contains(t, o.cli("join-token", "create", "rack").stderr, "revoke it, or choose another name")
	assert.Equal(t, http.StatusForbidden, o.restAs(join, "GET", "/v1/jobs", "").status)

	requireRefused(t, o.agentWith(join, "web1", "web1"), `may not join the group \"default\"`)
	requireRefused(t, o.agentWith("outlast_join_of_somewhere_else", "mistyped", "web1"), "the join token is not valid here")
	agent := o.agentWith(join, "web1", "web1", "--group", "edge")
	o.awaitNode("web1", outlastv1.NodeState_ready)
	requireRefused(t, o.agentWith(join, "web1", "impostor", "--group", "edge"), "another agent has enrolled as node web1")
	requireRefused(t, o.agentWith(join, "local", "impostor", "--group", "edge"), "another agent has enrolled as node local")
	requireRefused(t, o.agentWith("outlast_join_of_somewhere_else", "web2", "web2"), "the join token is not valid here")

	require.Zero(t, o.cli("join-token", "revoke", "rack").exitCode)
	assert.Regexp(t, `rack +edge +revoked`, o.cli("join-token", "list").stdout)
	requireRefused(t, o.agentWith(join, "web2", "web2", "--group", "edge"), "has been revoked")
	brief := o.joinToken("brief", "--lifetime", "1s")
	await(t, "the token to expire", func() bool {
		return regexp.MustCompile(`brief +any +\d+ seconds? ago`).MatchString(o.cli("join-token", "list").stdout)
	})
	requireRefused(t, o.agentWith(brief, "web2", "web2"), "has expired")

	id := o.launch("wait")
	o.awaitOutput(id, "OUTLAST_JOB_ID")
	own, stored := o.lines("web1/node.token")[1], o.output(id)+o.cli("journal", "dump").stdout
	assert.NotContains(t, stored, own)
	assert.NotContains(t, stored, join)

	require.Zero(t, o.cli("node", "revoke", "web1").exitCode)
	requireRefused(t, agent, "has been revoked")
	assert.Regexp(t, `web1 .*unreachable.*revoked`, o.cli("nodes").stdout)
	assert.Equal(t, http.StatusUnauthorized, o.restAs(own, "GET", "/v1/jobs", "").status)
	requireRefused(t, o.agentWith(o.token, "web1", "web1", "--group", "edge"), "`outlast node forget web1` lets it enrol again")
	assert.Equal(t, job.Running, o.job(id).Status)
	assert.Contains(t, o.cli("node", "revoke", "local").stderr, "has no token of its own")

	require.Zero(t, o.cli("node", "forget", "web1").exitCode)
	o.agentWith(o.joinToken("rack"), "web1", "web1", "--group", "edge")
	o.open("go")
	o.succeeds(o.launch("wait"))
}

func TestANodesTokenIsGoodOnlyForItsOwnJobs(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.write("site/file", "of one team")
	o.apply(`
{kind: InstanceGroup, name: other}
---
{kind: Project, name: site, path: site}
---
{kind: JobTemplate, name: wait, project: site, command: [sh, -c, 'cat file; ` + gate("go") + `']}`)
	o.startAgent("owner")
	o.startAgent("other", "--group", "other")
	id := o.launch("wait")
	o.awaitOutput(id, "of one team")
	attempt, digest := o.attemptOf(id), regexp.MustCompile(`sha256:\w+`).FindString(o.cli("get", "project", "site", "-o", "yaml").stdout)

	agents := clusterv1.NewAgentServiceClient(o.conn)
	as := func(node string) context.Context {
		return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+o.lines(node + "/node.token")[0])
	}
	download := func(node string) error {
		stream, err := agents.DownloadBlob(as(node), &clusterv1.DownloadBlobRequest{JobId: id, Digest: digest})
		return readAll(stream, err, func(*clusterv1.DownloadBlobResponse) {})
	}
	require.NoError(t, download("owner"))
	assert.Equal(t, codes.FailedPrecondition, status.Code(download("other")))

	denied := func(what string) func(any, error) {
		return func(_ any, err error) { assert.Equal(t, codes.PermissionDenied, status.Code(err), "%s: %v", what, err) }
	}
	ctx := as("other")
	denied("claim")(agents.Claim(ctx, &clusterv1.ClaimRequest{Node: "owner", JobId: id, AttemptId: attempt, Claim: &storev1.Claim{Nonce: "n"}}))
	denied("append")(agents.AppendFrames(ctx, &clusterv1.AppendFramesRequest{JobId: id, AttemptId: attempt}))
	denied("report")(agents.ReportPod(ctx, &clusterv1.ReportPodRequest{JobId: id, AttemptId: attempt, News: &clusterv1.ReportPodRequest_Eviction{Eviction: "x"}}))
	denied("enrol")(agents.Enrol(ctx, &clusterv1.EnrolRequest{Node: "third", TokenHash: make([]byte, 32)}))
	denied("launch")(o.jobs.LaunchJob(ctx, &outlastv1.LaunchJobRequest{Template: "wait"}))
	stream, err := agents.Synchronize(ctx)
	require.NoError(t, err)
	require.NoError(t, stream.Send(&clusterv1.SynchronizeRequest{Message: &clusterv1.SynchronizeRequest_Hello{Hello: &clusterv1.Hello{Node: "owner", DataId: "d", Capacity: 1}}}))
	denied("synchronize")(stream.Recv())
	assert.Equal(t, http.StatusForbidden, o.restAs(o.lines("other/node.token")[0], "GET", "/metrics", "").status)

	o.open("go")
	o.succeeds(id)
}

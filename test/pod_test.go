package test

import (
	"context"
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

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

// podGroup stands in for the agent of the container group "pods". Its pods are real, but for their container.
type podGroup struct {
	*installation
	agents clusterv1.AgentServiceClient
}

func (o *installation) connectPodGroup() podGroup {
	g := podGroup{o, clusterv1.NewAgentServiceClient(o.conn)}
	stream, err := g.agents.Synchronize(o.ctx)
	require.NoError(o.t, err)
	require.NoError(o.t, stream.Send(&clusterv1.SynchronizeRequest{Message: &clusterv1.SynchronizeRequest_Hello{Hello: &clusterv1.Hello{
		Node: "cluster", DataId: "any", Capacity: 100, Groups: []string{"pods"}, Profile: &storev1.Profile{Kubernetes: true},
	}}}))
	first, err := stream.Recv()
	require.NoError(o.t, err)
	require.Equal(o.t, []string{"jobs"}, first.Namespaces)
	go func() {
		for stream.Send(&clusterv1.SynchronizeRequest{Message: &clusterv1.SynchronizeRequest_Report{Report: &clusterv1.Report{}}}) == nil {
			time.Sleep(time.Second)
		}
	}()
	return g
}

func (g podGroup) order(template string) (id int64, attempt, token string) {
	id = g.becomes(g.launch(template), job.Waiting).Id
	attempt = g.attemptOf(id)
	order, err := g.agents.OrderPod(g.ctx, &clusterv1.OrderPodRequest{JobId: id, AttemptId: attempt})
	require.NoError(g.t, err)
	return id, attempt, order.Token
}

func (g podGroup) startPod(uid, token string) *process {
	return startProcess(g.t, nil, "agent-pod", "--name=cluster", "--pod-uid", uid, "--server", g.url, "--data", g.path(uid), "--token-file", g.write(uid+".token", token))
}

const podManifest = `[{kind: InstanceGroup, name: pods, namespace: jobs, image: any},
 {kind: Project, name: mine, path: mine}, {kind: Project, name: other, path: other},
 {kind: JobTemplate, name: mine, instance_groups: [pods, default], project: mine, allow_simultaneous: true,
  command: [sh, -c, 'echo $OUTLAST_JOB_ID >>$DIR/ran; cat file; until [ -e $DIR/end.open ]; do sleep 0.02; done']},
 {kind: JobTemplate, name: other, instance_groups: [pods], project: other, command: ["true"]}]`

func withPodGroup(o *installation) podGroup {
	o.write("mine/file", "mine\n")
	o.write("other/file", "other\n")
	o.apply(podManifest)
	return o.connectPodGroup()
}

func TestAPodsTokenIsGoodForItsAttemptAlone(t *testing.T) {
	t.Parallel()
	g := withPodGroup(startCluster(t))
	id, attempt, token := g.order("mine")
	otherID, otherAttempt, _ := g.order("other")
	pod := g.startPod("first", token)
	g.awaitOutput(id, "mine")

	asPod := metadata.NewOutgoingContext(g.ctx, metadata.Pairs("authorization", "Bearer "+token))
	download := func(ctx context.Context, of int64) error {
		stream, err := g.agents.DownloadBlob(ctx, &clusterv1.DownloadBlobRequest{Digest: g.job(of).Revisions[0].Revision})
		require.NoError(t, err)
		_, err = stream.Recv()
		return err
	}
	assert.NoError(t, download(asPod, id))
	assert.NoError(t, download(g.ctx, otherID))
	for what, err := range map[string]error{
		"another's project": download(asPod, otherID),
		"another's claim":   failureOf(g.agents.Claim(asPod, &clusterv1.ClaimRequest{Node: "cluster", JobId: otherID, AttemptId: otherAttempt, Claim: &storev1.Claim{Nonce: "n"}})),
		"another's output":  failureOf(g.agents.AppendFrames(asPod, &clusterv1.AppendFramesRequest{JobId: id, AttemptId: otherAttempt})),
		"a token":           failureOf(g.agents.OrderPod(asPod, &clusterv1.OrderPodRequest{JobId: otherID, AttemptId: otherAttempt})),
		"a report":          failureOf(g.agents.ReportPod(asPod, &clusterv1.ReportPodRequest{JobId: id, AttemptId: attempt})),
		"a launch":          failureOf(g.jobs.LaunchJob(asPod, &outlastv1.LaunchJobRequest{Template: "other"})),
	} {
		assert.Equal(t, codes.PermissionDenied, status.Code(err), what)
	}
	assert.Equal(t, http.StatusForbidden, g.restAs(token, "GET", "/v1/jobs", "").status)
	assert.Equal(t, http.StatusForbidden, g.restAs(token, "GET", "/metrics", "").status)
	assert.Equal(t, http.StatusUnauthorized, g.restAs(token+"x", "GET", "/metrics", "").status)

	g.open("end")
	g.succeeds(id)
	assert.Zero(t, pod.wait())
	g.awaitRetired(id)
	await(t, "the token to lapse", func() bool { return status.Code(download(asPod, id)) == codes.Unauthenticated })
}

func failureOf[T any](_ T, err error) error { return err }

func TestRaceOfTwoPodsAndAMove(t *testing.T) {
	t.Parallel()
	g := withPodGroup(startUp(t))
	g.open("end")
	var want []string
	for i := range 12 {
		id, attempt, token := g.order("mine")
		pods := []*process{g.startPod(fmt.Sprint("first", i), token), g.startPod(fmt.Sprint("second", i), token)}
		if i%2 == 1 {
			pods[0].awaitOutput("connected to the server")
		}
		_, err := g.agents.ReportPod(g.ctx, &clusterv1.ReportPodRequest{JobId: id, AttemptId: attempt,
			News: &clusterv1.ReportPodRequest_Stall{Stall: &outlastv1.Wait{Reason: outlastv1.Wait_unschedulable, Message: "full"}}})
		require.NoError(t, err)
		assert.Equal(t, "mine\n", g.output(g.succeeds(id).Id))
		for _, pod := range pods {
			pod.wait()
		}
		want = append(want, fmt.Sprint(id))
	}
	assert.Equal(t, want, g.lines("ran"))
}

func TestAPodThatIsStoppedSendsItsOutputAndDoesNotSucceed(t *testing.T) {
	t.Parallel()
	g := withPodGroup(startUp(t, "--no-agent"))
	id, _, token := g.order("mine")
	pod := g.startPod("first", token)
	g.awaitOutput(id, "mine")
	require.NoError(t, pod.cmd.Process.Signal(syscall.SIGTERM))
	stopped := g.becomes(id, job.Error)
	assert.Contains(t, stopped.Explanation, "Kubernetes stopped its pod")
	assert.True(t, stopped.Receipt.GetVerified())
	assert.Zero(t, pod.wait())
}

func TestAJobRunsOnWhileItsPodsMachineIsAway(t *testing.T) {
	t.Parallel()
	g := withPodGroup(startUp(t, "--no-agent"))
	id, attempt, token := g.order("mine")
	miss := func(machine string) {
		_, err := g.agents.ReportPod(g.ctx, &clusterv1.ReportPodRequest{JobId: id, AttemptId: attempt,
			News: &clusterv1.ReportPodRequest_AbsentMachine{AbsentMachine: machine}})
		require.NoError(t, err)
	}
	miss("before-the-claim")
	pod := g.startPod("first", token)
	g.awaitOutput(id, "mine")
	assert.Empty(t, g.job(id).Explanation)

	miss("m1")
	assert.Equal(t, job.Running, g.job(id).Status)
	assert.Regexp(t, fmt.Sprintf("machine m1 .* `outlast cancel --force %d`", id), g.job(id).Explanation)
	g.open("end")
	assert.Empty(t, g.succeeds(id).Explanation)
	assert.Zero(t, pod.wait())
}

func TestACancelSaysThatItWaitsForAPodsMachine(t *testing.T) {
	t.Parallel()
	g := withPodGroup(startUp(t, "--no-agent"))
	id, attempt, token := g.order("mine")
	pod := g.startPod("first", token)
	g.awaitOutput(id, "mine")
	pod.kill()
	defer g.open("end")
	assert.Contains(t, g.cliExits(0, "cancel", fmt.Sprint(id)).stdout, "is stopping")

	_, err := g.agents.ReportPod(g.ctx, &clusterv1.ReportPodRequest{JobId: id, AttemptId: attempt,
		News: &clusterv1.ReportPodRequest_AbsentMachine{AbsentMachine: "m1"}})
	require.NoError(t, err)
	assert.Regexp(t, `will stop when the machine of pod jobs/\S+ is back: it is unreachable.\n.* --force\n$`, g.cliExits(0, "cancel", fmt.Sprint(id)).stdout)
}

func TestBadContainerSettingsAreRefused(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	const group, template = "kind: InstanceGroup\nname: g\n", "kind: JobTemplate\nname: t\ncommand: [id]\n"
	for manifest, want := range map[string]string{
		group + "is_container_group: true":                                         "namespace: missing",
		group + "namespace: My_Jobs":                                               `:3: InstanceGroup "g": namespace: "My_Jobs" is not the name of a namespace`,
		group + "image: --privileged":                                              `image: "--privileged" is not the name of an image`,
		group + "namespace: a\npod_spec_override: {metadata: {namespace: b}}":      `is "a" here, and "b" in pod_spec_override`,
		group + "namespace: a\npod_spec_override: {spec: {nodeselector: {a: b}}}":  `:4: InstanceGroup "g": pod_spec_override: is not a Pod: unknown field "spec.nodeselector"`,
		group + "namespace: a\npod_spec_override: {spec: {containers: {name: a}}}": "pod_spec_override: is not a Pod",
		group + "namespace: a\npod_spec_override: {kind: Deployment}":              "is a Deployment; give a Pod",
		template + "execution_environment: two words":                              "is not the name of an image",
		template + "pod_resources: {limits: {memory: 2GB}}":                        `pod_resources.limits: "2GB" is no amount of memory`,
	} {
		assert.Contains(t, o.cli("apply", "-f", o.write("bad.yaml", manifest)).stderr, want)
	}

	// As AWX exports it: text, with the namespace and the image inside.
	o.apply(group + "pod_spec_override: |\n  metadata: {namespace: jobs}\n  spec: {containers: [{name: worker, image: 'ee:1'}]}\n")
	printed := o.cli("get", "instance-group", "g", "-o", "yaml").stdout
	for _, line := range []string{"\nis_container_group: true\n", "\nnamespace: jobs\n", "\nimage: "} {
		assert.Contains(t, printed, line)
	}
	assert.Contains(t, o.cli("apply", "-f", o.write("again.yaml", printed)).stdout, "unchanged")

	agent := []string{"agent", "--name", "cluster", "--kubernetes", "--group", "g", "--agent-image", "outlast:1"}
	assert.Contains(t, o.cli(agent...).stderr, "give --pod-server")
	assert.Contains(t, o.cli(append(agent, "--pod-server", "outlast:7700")...).stderr, "is not a server's address")
	assert.Contains(t, o.cli(append(agent, "--pod-server", "http://outlast:7700", "--kubeconfig", o.write("empty", ""))...).stderr, "no cluster is known")
}

//go:build kube

package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestKubeWorksThroughAFullCluster(t *testing.T) {
	k := startKube(t)
	var nodes []string
	for i := range 10 {
		nodes = append(nodes, fmt.Sprintf("{id: n%d, template: step}", i))
	}
	// Most of them wait for far longer than their timeout.
	k.define(`[{kind: InstanceGroup, name: pods, $POD, max_pending_pods: 3, pod_spec_override: ` + k.roomForOne() + `},
 {kind: JobTemplate, name: step, instance_groups: [pods], allow_simultaneous: true, timeout: 5, command: [sh, -c, 'echo job $OUTLAST_JOB_ID; sleep 0.5']},
 {kind: WorkflowTemplate, name: wide, allow_simultaneous: true, nodes: [` + strings.Join(nodes, ", ") + `]}]`)
	k.startGroupAgent()
	runs := []int64{k.launch("wide"), k.launch("wide"), k.launch("wide")}

	canceled, mostPending := map[int64]outlastv1.JobStatus{}, 0
	for _, run := range runs {
		await(t, "a workflow to end", func() bool {
			pending := slices.DeleteFunc(k.pods(), func(pod corev1.Pod) bool {
				return pod.Status.Phase != corev1.PodPending || pod.DeletionTimestamp != nil
			})
			mostPending = max(mostPending, len(slices.DeleteFunc(pending, func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })))
			// Of the last run, cancel two that are still in the queue, and two whose pods are Unschedulable.
			for _, node := range k.job(runs[2]).Nodes {
				if node.JobId == 0 || canceled[node.JobId] != 0 || len(canceled) == 4 {
					continue
				}
				if j := k.job(node.JobId); len(canceled) < 2 && j.Status == job.Pending || len(canceled) >= 2 && j.Wait.GetReason() == outlastv1.Wait_unschedulable {
					canceled[j.Id] = j.Status
					k.cancel(j.Id)
				}
			}
			return k.job(run).Finished != nil
		})
	}

	require.Len(t, canceled, 4)
	var longestWait time.Duration
	for _, run := range runs {
		for _, node := range k.job(run).Nodes {
			if canceled[node.JobId] != 0 {
				k.ends(node.JobId, job.Canceled)
				continue
			}
			j := k.succeeds(node.JobId)
			assert.Equal(t, fmt.Sprintf("job %d\n", j.Id), k.output(j.Id))
			longestWait = max(longestWait, j.Started.AsTime().Sub(j.Created.AsTime()))
		}
	}
	t.Logf("the longest wait was %s, and at most %d pods were unscheduled at once", longestWait.Round(time.Second), mostPending)
	assert.Greater(t, longestWait, 5*time.Second)
	assert.Contains(t, []int{2, 3}, mostPending)
	k.awaitNothingLeft()
}

func TestKubeJobsMoveToNodesThatFreeUp(t *testing.T) {
	k := startKube(t)
	k.define(`[{kind: InstanceGroup, name: pods, $POD, max_pending_pods: 2, pod_spec_override: ` + k.roomForOne() + `},
 {kind: JobTemplate, name: fill-node, command: [sh, -c, '` + gate("node") + `']},
 {kind: JobTemplate, name: fill-cluster, instance_groups: [pods], command: [sh, -c, '` + podGate + `']},
 {kind: JobTemplate, name: work, instance_groups: [default, pods], allow_simultaneous: true, command: [sh, -c, 'echo $OUTLAST_JOB_ID >>$DIR/ran']}]`)
	k.startAgent("metal", "--capacity", "1")
	k.startGroupAgent()
	k.becomes(k.launch("fill-node"), job.Running)
	inPod := k.becomes(k.launch("fill-cluster"), job.Running).Id

	var ids []int64
	var want []string
	for range 6 {
		ids = append(ids, k.launch("work"))
		want = append(want, fmt.Sprint(ids[len(ids)-1]))
	}
	k.waitsFor(ids[0], outlastv1.Wait_unschedulable)
	k.waitsFor(ids[1], outlastv1.Wait_unschedulable)
	assert.Contains(t, k.waitsFor(ids[2], outlastv1.Wait_capacity), "group pods has 2 pods yet to start")
	assert.Len(t, k.pods(), 3)

	k.open("node")
	for _, id := range ids {
		assert.Equal(t, "metal", k.succeeds(id).Node)
	}
	assert.ElementsMatch(t, want, k.lines("ran"))
	assert.Equal(t, want[:2], k.lines("ran")[:2], "a job that had a pod keeps its place")
	t.Log(k.cli("job", want[0]).stdout)
	await(t, "the pods of the moved jobs to go", func() bool { return len(k.pods()) == 1 })

	k.cancel(inPod)
	k.ends(inPod, job.Canceled)
	k.awaitNothingLeft()
}

func TestKubeAPodThatNeverFitsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.define(`[{kind: InstanceGroup, name: pods, $POD, max_pending_pods: 1, max_concurrent_jobs: 3, reserve_after: 1},
 {kind: JobTemplate, name: huge, instance_groups: [pods], allow_simultaneous: true, pod_resources: {requests: {cpu: 2000}}, command: ["true"]},
 {kind: JobTemplate, name: hasty, instance_groups: [pods], max_wait: 8, pod_resources: {requests: {cpu: 2001}}, command: ["true"]},
 {kind: JobTemplate, name: small, instance_groups: [pods], allow_simultaneous: true, command: ["true"]}]`)
	k.startGroupAgent()
	huge, behind, hasty := k.launch("huge"), k.launch("huge"), k.launch("hasty")
	assert.Contains(t, k.waitsFor(huge, outlastv1.Wait_unschedulable), "Insufficient cpu")
	why := k.cli("why", fmt.Sprint(huge)).stdout
	t.Log(why)
	assert.Contains(t, why, "Insufficient cpu")
	pod := k.podOf(huge)

	for _, id := range []int64{k.launch("small"), k.launch("small"), k.launch("small")} {
		k.succeeds(id)
	}
	assert.Regexp(t, "max_wait of 8s.*Insufficient cpu", k.ends(hasty, job.Failed))
	assert.Equal(t, "Pending", k.kubectl("", "get", "pod", pod, "-o", "jsonpath={.status.phase}"), "it stays for an autoscaler to see")
	k.waitsFor(behind, outlastv1.Wait_group_limit)

	k.cancel(behind)
	k.cancel(huge)
	k.awaitNothingLeft()
}

func TestKubeMaxWaitEndsAJobWhosePodsANodeTurnsAway(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.define(`[{kind: InstanceGroup, name: pods, $POD, pod_spec_override: {spec: {nodeName: ` + k.node.Name + `}}},
 {kind: InstanceGroup, name: labelled, $POD, pod_spec_override: {spec: {nodeName: ` + k.node.Name + `, nodeSelector: {pool: later}}}},
 {kind: JobTemplate, name: huge, instance_groups: [pods], max_wait: 8, pod_resources: {requests: {cpu: 2000}}, command: ["true"]},
 {kind: JobTemplate, name: choosy, instance_groups: [labelled], max_wait: 8, command: ["true"]}]`)
	k.startGroupAgent("--group", "labelled")
	huge, choosy := k.launch("huge"), k.launch("choosy")
	assert.Regexp(t, "max_wait of 8s.*OutOfcpu", k.ends(huge, job.Failed))
	assert.Regexp(t, "max_wait of 8s.*NodeAffinity", k.ends(choosy, job.Failed))
	k.awaitNothingLeft()
}

func TestKubeCorrectingAGroupReplacesItsStalledPods(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.define(`[{kind: InstanceGroup, name: pods, $POD, max_pending_pods: 1, pod_spec_override: {spec: {nodeSelector: {pool: misspelt}}}},
 {kind: JobTemplate, name: any, instance_groups: [pods], allow_simultaneous: true, command: ["true"]}]`)
	k.startGroupAgent()
	stalled, behind := k.launch("any"), k.launch("any")
	k.waitsFor(stalled, outlastv1.Wait_unschedulable)

	k.define(`[{kind: InstanceGroup, name: pods, $POD, max_pending_pods: 1}]`)
	k.ends(stalled, job.Successful)
	k.ends(behind, job.Successful)
	k.awaitNothingLeft()
}

func (k *kube) setQuota(hard string) {
	k.kubectl("", "create", "quota", "q", "--hard="+hard)
	k.kubectl("", "wait", "--for=jsonpath={.status.used}", "quota/q")
}

func TestKubeQuota(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.setQuota("pods=1,requests.cpu=100m")
	k.define(`[{kind: InstanceGroup, name: pods, $POD},
 {kind: JobTemplate, name: held, instance_groups: [pods], pod_resources: {requests: {cpu: 10m}}, command: [sh, -c, '` + podGate + `']},
 {kind: JobTemplate, name: next, instance_groups: [pods], pod_resources: {requests: {cpu: 10m}}, command: ["true"]},
 {kind: JobTemplate, name: large, instance_groups: [pods], pod_resources: {requests: {cpu: 200m}}, command: ["true"]},
 {kind: JobTemplate, name: fallback, instance_groups: [pods, default], pod_resources: {requests: {cpu: 200m}}, command: ["true"]},
 {kind: JobTemplate, name: bare, instance_groups: [pods], command: ["true"]}]`)
	k.startAgent("metal")
	k.startGroupAgent()
	held := k.becomes(k.launch("held"), job.Running).Id
	next := k.launch("next")
	assert.Contains(t, k.waitsFor(next, outlastv1.Wait_quota), "limited: pods=1")

	assert.Contains(t, k.ends(k.launch("large"), job.Error), "more than the whole quota")
	assert.Contains(t, k.ends(k.launch("bare"), job.Error), "must specify requests.cpu")
	assert.Equal(t, "metal", k.succeeds(k.launch("fallback")).Node)

	k.openIn(k.podOf(held))
	k.succeeds(held)
	k.succeeds(next)
	k.awaitNothingLeft()
}

func TestKubeAPodThatWaitsForRoomTakesNoSecret(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.setQuota("secrets=1")
	k.define(`[{kind: InstanceGroup, name: pods, $POD},
 {kind: JobTemplate, name: huge, instance_groups: [pods], pod_resources: {requests: {cpu: 2000}}, command: ["true"]},
 {kind: JobTemplate, name: held, instance_groups: [pods], command: [sh, -c, '` + podGate + `']},
 {kind: JobTemplate, name: next, instance_groups: [pods], command: ["true"]}]`)
	k.startGroupAgent()
	huge := k.launch("huge")
	k.waitsFor(huge, outlastv1.Wait_unschedulable)
	require.Empty(t, k.kubectl("", "get", "secrets", jobsObjects, "-o", "name"))

	held := k.becomes(k.launch("held"), job.Running).Id
	next := k.launch("next")
	assert.Contains(t, k.waitsFor(next, outlastv1.Wait_quota), "limited: secrets=1")
	k.openIn(k.podOf(held))
	k.ends(next, job.Successful)
	k.cancel(huge)
	k.awaitNothingLeft()
}

func TestKubeRefusals(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	cases := map[string]struct{ group, want string }{
		"no-image":   {`namespace: ` + k.namespace + `, image: "localhost/absent:1", pod_spec_override: {spec: {containers: [{imagePullPolicy: Never}]}}`, "image localhost/absent:1 cannot be had"},
		"bad-image":  {`namespace: ` + k.namespace + `, image: "localhost/UPPER:1"`, "InvalidImageName"},
		"invalid":    {`$POD, pod_spec_override: {spec: {containers: [{volumeMounts: [{name: nope, mountPath: /x}]}]}}`, `its pod is invalid.*Not found: "nope"`},
		"no-account": {`$POD, pod_spec_override: {spec: {serviceAccountName: nobody}}`, `serviceaccount "nobody" not found`},
		"no-secret":  {`$POD, pod_spec_override: {spec: {containers: [{envFrom: [{secretRef: {name: nope}}]}]}}`, `secret "nope" not found`},
		"no-volume": {`$POD, pod_start_timeout: 5, pod_spec_override: {spec: {volumes: [{name: v, secret: {secretName: nope}}],
   containers: [{volumeMounts: [{name: v, mountPath: /v}]}]}}`, `pod_start_timeout of 5s.*FailedMount.*"nope" not found`},
		"no-outlast": {`$POD, pod_spec_override: {spec: {initContainers: [{name: outlast, image: "` + ansibleImage + `"}]}}`, "container outlast of its pod.*executable file not found"},
		"forbidden":  {`namespace: ` + k.namespace + `-other, image: "` + ansibleImage + `"`, "lacks a permission.*cannot get resource"},
	}
	var flags []string
	for name, test := range cases {
		k.define(fmt.Sprintf(`[{kind: InstanceGroup, name: %s, %s}, {kind: JobTemplate, name: %[1]s, instance_groups: [%[1]s], command: ["true"]}]`, name, test.group))
		flags = append(flags, "--group", name)
	}
	k.define(`[{kind: InstanceGroup, name: pods, $POD}, {kind: JobTemplate, name: persistent, instance_groups: [no-image, forbidden, pods], command: ["true"]}]`)
	k.startGroupAgent(flags...)
	ids := map[string]int64{}
	for name := range cases {
		ids[name] = k.launch(name)
	}
	for name, test := range cases {
		assert.Regexp(t, test.want, k.ends(ids[name], job.Error))
	}
	assert.Equal(t, "pods", k.succeeds(k.launch("persistent")).Group)
	k.awaitNothingLeft()
}

func TestKubeAnAgentThatMayNotCreatePods(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.kubectl("", "patch", "role", "outlast-agent", "--type=json", `--patch=[{"op": "remove", "path": "/rules/0/verbs/0"}]`)
	k.define(`[{kind: InstanceGroup, name: pods, $POD}, {kind: JobTemplate, name: any, instance_groups: [pods], command: ["true"]}]`)
	k.startGroupAgent()
	assert.Contains(t, k.ends(k.launch("any"), job.Error), `cannot create resource "pods"`)
}

func TestKubeAPermissionCountsOnceItIsGiven(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.kubectl("", "patch", "role", "outlast-agent", "--type=json", `--patch=[{"op": "replace", "path": "/rules/0/verbs", "value": ["get"]}]`)
	k.define(`[{kind: InstanceGroup, name: pods, $POD}, {kind: JobTemplate, name: any, instance_groups: [pods], command: ["true"]}]`)
	k.startGroupAgent()
	assert.Contains(t, k.ends(k.launch("any"), job.Error), `cannot list resource "pods"`)

	// By now the agent's watch pauses for long between its tries.
	k.kubectl("", "apply", "-f", "../deploy/container-group/rbac.yaml")
	k.ends(k.launch("any"), job.Successful)
	k.awaitNothingLeft()
}

func TestKubeAPodThatCannotReachTheServer(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.define(`[{kind: InstanceGroup, name: pods, $POD}, {kind: JobTemplate, name: any, instance_groups: [pods], command: ["true"]}]`)
	// That is the pod's own loopback.
	k.startGroupAgent("--pod-server", "http://127.0.0.1:7700")
	assert.Contains(t, k.ends(k.launch("any"), job.Error), "--pod-server")
	k.awaitNothingLeft()
}

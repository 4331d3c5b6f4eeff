//go:build kube

package test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/testbed/procs"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestKubeOutputSurvivesKills(t *testing.T) {
	k := startKube(t)
	k.write("site/play.yml", `
- hosts: localhost
  gather_facts: false
  tasks:
    - debug: {msg: "before {{ item }}"}
      loop: "{{ range(20) | list }}"
    - shell: `+podGate+`
    - debug: {msg: "after {{ item }}"}
      loop: "{{ range(20) | list }}"
    - set_stats: {data: {greeting: "{{ greeting }}"}}
`)
	const half = 6_500_000
	k.define(fmt.Sprintf(`[{kind: InstanceGroup, name: pods, $POD}, {kind: Project, name: site, path: site},
 {kind: JobTemplate, name: play, instance_groups: [pods], project: site, playbook: play.yml, extra_vars: {greeting: hello}},
 {kind: JobTemplate, name: flood, instance_groups: [pods], command: [sh, -c, 'seq %d; %s; seq %d %d']}]`, half, podGate, half+1, 2*half))
	agent := k.startGroupAgent()
	play := k.launch("play")
	k.awaitOutput(play, "before 19")
	flood := k.launch("flood")
	k.becomes(flood, job.Running)
	await(t, "the flood to begin", func() bool {
		page, err := k.jobs.ListEvents(k.ctx, &outlastv1.ListEventsRequest{Id: flood, PageSize: 1})
		return err == nil && len(page.Events) > 0
	})
	pods := []string{k.podOf(play), k.podOf(flood)}

	k.server.kill()
	agent.kill()
	for _, pod := range pods {
		k.openIn(pod)
	}
	for _, pod := range pods {
		await(t, "a job to end with nobody listening", func() bool {
			return !strings.Contains(k.kubectl("", "exec", pod, "--", "sh", "-c", "ls /outlast/data/attempts/*"), "work")
		})
	}
	// Once more, while the pods catch up.
	k.startServer()
	k.startGroupAgent().kill()
	k.server.kill()
	k.startServer()
	k.startGroupAgent()

	for _, id := range []int64{play, flood} {
		k.ends(id, job.Successful)
		assert.True(t, k.job(id).Receipt.GetVerified())
	}
	var want []string
	for i := range 40 {
		want = append(want, fmt.Sprint([]string{"before ", "after "}[i/20], i%20))
	}
	assert.Equal(t, want, regexp.MustCompile(`(before|after) \d+`).FindAllString(k.output(play), -1))
	assert.Contains(t, k.job(play).Artifacts, "hello")

	var numbers []byte
	for i := range int64(2 * half) {
		numbers = append(strconv.AppendInt(numbers, i+1, 10), '\n')
	}
	require.Greater(t, len(numbers), 100_000_000)
	assert.True(t, string(numbers) == k.output(flood), "the output differs")
	t.Log(k.cli("job", fmt.Sprint(flood)).stdout)
	k.awaitNothingLeft()
}

func TestKubeAnUnreachableAPIIsNoDeadPod(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.define(`[{kind: InstanceGroup, name: pods, $POD},
 {kind: JobTemplate, name: held, instance_groups: [pods], command: [sh, -c, 'echo so far; ` + podGate + `']},
 {kind: JobTemplate, name: next, instance_groups: [pods], command: ["true"]}]`)
	agent := k.startGroupAgent()
	held := k.launch("held")
	k.awaitOutput(held, "so far")

	// The new agent has never seen the pod.
	k.api.cut(true)
	agent.kill()
	k.startGroupAgent()
	next := k.launch("next")
	t.Log(k.waitsFor(next, outlastv1.Wait_pod))
	assert.Equal(t, job.Running, k.job(held).Status)
	k.openIn(k.podOf(held))
	k.succeeds(held)

	k.api.cut(false)
	k.succeeds(next)
	k.awaitNothingLeft()
}

func TestKubeTwoReplicasInTheCluster(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.kubectl("", "label", "namespace", k.namespace, "pod-security.kubernetes.io/enforce=restricted")
	k.define(`[{kind: InstanceGroup, name: pods, $POD, pod_spec_override: {spec: {containers: [{securityContext: {
   runAsNonRoot: true, runAsUser: 65534, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}}]}}},
 {kind: JobTemplate, name: held, instance_groups: [pods], command: [sh, -c, 'echo so far; ` + podGate + `']},
 {kind: JobTemplate, name: next, instance_groups: [pods], command: [id, -u]}]`)
	require.Zero(t, k.cli("secrets", "secrets").exitCode)
	join := strings.TrimSpace(k.cli("join-token", "create", "cluster", "--group", "pods").stdout)
	k.kubectl("", "create", "secret", "generic", "outlast-agent", "--from-file="+k.path("secrets/agent/ca.crt"), "--from-literal=join.token="+join)
	require.NoError(t, os.CopyFS(k.path("deploy"), os.DirFS("../deploy")))
	k.write("kustomization.yaml", fmt.Sprintf(`{resources: [deploy/container-group], images: [%s], patches: [{patch: %q}]}`, renamed("outlast", outlastImage),
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: outlast-agent},
  spec: {template: {spec: {containers: [{name: agent, env: [{name: OUTLAST_SERVER, value: "`+k.url+`"}]}]}}}}`))
	k.kubectl("", "apply", "-k", k.dir)
	t.Cleanup(func() { k.kubectl("", "delete", "deployment", "outlast-agent", "--wait=false") })
	k.kubectl("", "rollout", "status", "deployment/outlast-agent")
	saying := func(text string) (pod string) {
		await(t, "an agent to say "+text, func() bool {
			for pod = range strings.FieldsSeq(k.kubectl("", "get", "pods", "--selector=app.kubernetes.io/name=outlast-agent", "-o", "name")) {
				if strings.Contains(k.kubectl("", "logs", pod), text) {
					return true
				}
			}
			return false
		})
		return pod
	}
	active, standby := saying("connected to the server"), saying("standing by")
	require.NotEqual(t, active, standby)
	held := k.launch("held")
	k.awaitOutput(held, "so far")

	k.kubectl("", "delete", active)
	await(t, "the other to take over", func() bool { return strings.Contains(k.kubectl("", "logs", standby), "connected to the server") })
	assert.Equal(t, "65534\n", k.output(k.succeeds(k.launch("next")).Id))
	k.openIn(k.podOf(held))
	k.succeeds(held)
	k.awaitNothingLeft()
}

func TestKubeAFrozenAgentIsReplaced(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.define(`[{kind: InstanceGroup, name: pods, $POD},
 {kind: JobTemplate, name: held, instance_groups: [pods], command: [sh, -c, 'echo so far; ` + podGate + `']},
 {kind: JobTemplate, name: next, instance_groups: [pods], command: ["true"]}]`)
	frozen := k.startGroupAgent()
	k.startGroupAgent()
	held := k.launch("held")
	k.awaitOutput(held, "so far")

	require.NoError(t, procs.Signal(frozen.cmd.Process.Pid, syscall.SIGSTOP))
	k.ends(k.launch("next"), job.Successful)
	require.NoError(t, frozen.cmd.Process.Signal(syscall.SIGCONT))
	frozen.awaitOutput("standing by")
	k.openIn(k.podOf(held))
	k.ends(held, job.Successful)
	k.awaitNothingLeft()
}

func TestKubeUpdatesRunAsPods(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.write("site/play.yml", "[{hosts: all, gather_facts: false, tasks: [{debug: {msg: 'hello {{ inventory_hostname }}'}}]}]")
	k.write("site/hosts.ini", "web1\n")
	revision := k.commit()
	require.NoError(t, exec.Command("git", "-C", k.path("site"), "update-server-info").Run())
	host, _, _ := net.SplitHostPort(k.address)
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	require.NoError(t, err)
	git := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.FileServer(http.Dir(k.path("site", ".git")))}}
	git.Start()
	defer git.Close()
	k.define(`[{kind: InstanceGroup, name: pods, $POD}, {kind: Project, name: site, scm_url: "` + git.URL + `"},
 {kind: Inventory, name: lab, sources: [{name: file, source_project: site, source_path: hosts.ini}]},
 {kind: JobTemplate, name: play, instance_groups: [pods], project: site, inventory: lab, playbook: play.yml, use_fact_cache: true}]`)
	k.startGroupAgent()
	played := k.succeeds(k.launch("play"))
	assert.Equal(t, revision, played.ScmRevision)
	assert.Contains(t, k.output(played.Id), "hello web1")
	require.Len(t, played.Dependencies, 2)
	for _, update := range played.Dependencies {
		assert.NotEmpty(t, k.job(update).Pod)
	}
	k.awaitNothingLeft()
}

func TestKubeCredentialsThatLapseEndNoJob(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.define(`[{kind: InstanceGroup, name: pods, $POD}, {kind: JobTemplate, name: any, instance_groups: [pods], command: ["true"]}]`)
	agent := k.startGroupAgent()
	k.succeeds(k.launch("any"))

	// A token lapses with its account, once the API server has forgotten that it was good.
	k.kubectl("", "delete", "serviceaccount", "outlast-agent")
	await(t, "the token to lapse", func() bool {
		output, _ := exec.Command("kubectl", "--kubeconfig", k.path("agent.kubeconfig"), "get", "--raw", "/api").CombinedOutput()
		return strings.Contains(string(output), "Unauthorized")
	})
	id := k.launch("any")
	assert.Contains(t, k.waitsFor(id, outlastv1.Wait_pod), "does not accept the agent's credentials")

	agent.kill()
	k.kubectl("", "create", "serviceaccount", "outlast-agent")
	k.startGroupAgent()
	k.ends(id, job.Successful)
	k.awaitNothingLeft()
}

package test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// waitsFor returns why a job waits, once that is for some reason.
func (o *installation) waitsFor(id int64, reason outlastv1.Wait_Reason) (wait *outlastv1.Wait) {
	o.t.Helper()
	await(o.t, fmt.Sprint("job ", id, " to wait with the reason ", reason), func() bool {
		wait = o.job(id).Wait
		return wait.GetReason() == reason
	})
	return wait
}

// noting is a command that adds a word to the log, and then does some more.
func noting(word, then string) string {
	return fmt.Sprintf(`[sh, -c, 'echo %s >> $DIR/log; %s']`, word, then)
}

func TestPauseOutlastsTheServerAndPriorityOrdersWhatQueued(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "1")
	o.apply(`{kind: JobTemplate, name: held, command: ` + noting("held", gate("go")) + `}
---
{kind: JobTemplate, name: plain, command: ` + noting("plain", "") + `, allow_simultaneous: true, ask_priority_on_launch: true}
---
{kind: JobTemplate, name: urgent, command: ` + noting("urgent", "") + `, priority: 5}
---
{kind: JobTemplate, name: idle, command: ` + noting("idle", "") + `, priority: -1}`)
	held := o.launch("held")
	o.becomes(held, outlastv1.JobStatus_running)
	o.cliExits(0, "pause", "--reason", "upgrade")
	idle, _, urgent := o.launch("idle"), o.launch("plain"), o.launch("urgent")
	raised := o.launchWith(&outlastv1.LaunchJobRequest{Template: "plain", Priority: proto.Int32(9)})
	o.open("go")
	o.succeeds(held)

	o.server.kill()
	o.up("--capacity", "1")
	o.awaitNode("local", outlastv1.NodeState_ready)
	for place, id := range map[int32]int64{1: raised, 2: urgent, 4: idle} {
		wait := o.waitsFor(id, outlastv1.Wait_paused)
		assert.Equal(t, fmt.Sprint("admin paused the queue: upgrade ", place, 4), fmt.Sprint(wait.Message+" ", wait.Place, wait.QueueLength))
	}
	assert.Equal(t, http.StatusBadRequest, o.rest("POST", "/v1/queue:pause", `{"reason": "`+strings.Repeat("x", 2001)+`"}`).status)
	o.cliExits(0, "resume")
	o.succeeds(idle)
	assert.Equal(t, []string{"held", "plain", "urgent", "plain", "idle"}, o.lines("log"))
}

func TestOrganizationsShareByWeight(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "8")
	manifest := "{kind: Organization, name: ops, weight: 3}"
	for _, name := range []string{"dev", "ops"} {
		manifest += fmt.Sprintf("\n---\n{kind: JobTemplate, organization: %s, name: %[1]s, allow_simultaneous: true, command: %s}", name, noting(name, gate("go")))
	}
	o.apply(manifest)
	o.cliExits(0, "pause")
	var ids []int64
	for i := range 20 {
		ids = append(ids, o.launch([]string{"dev", "ops"}[i/10]))
	}
	o.cliExits(0, "resume")
	await(t, "the node to be full", func() bool { return len(o.lines("log")) == 8 })
	assert.Equal(t, strings.Fields("dev dev ops ops ops ops ops ops"), slices.Sorted(slices.Values(o.lines("log"))))
	o.open("go")
	for _, id := range ids {
		o.succeeds(id)
	}
}

func TestRoomIsKeptForALargeJob(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "4")
	o.apply(`{kind: InstanceGroup, name: default, reserve_after: 1}
---
{kind: JobTemplate, name: small, allow_simultaneous: true, command: ` + noting("small", gate("go")) + `}
---
{kind: JobTemplate, name: large, impact: 4, command: ` + noting("large", "") + `}`)
	o.becomes(o.launch("small"), outlastv1.JobStatus_running)
	large := o.launch("large")
	await(t, "room to be kept", func() bool {
		return strings.Contains(o.job(large).Wait.GetMessage(), "room is kept for it on node local")
	})
	small := o.launch("small")
	wait := o.waitsFor(small, outlastv1.Wait_capacity)
	assert.Equal(t, []int64{large}, wait.JobIds)
	assert.Contains(t, wait.Message, "has 3 of 4 free")
	o.open("go")
	o.succeeds(small)
	assert.Equal(t, []string{"small", "large", "small"}, o.lines("log"))
}

func TestLocksOfJobsAndWorkflows(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "10")
	o.apply(`{kind: Lock, name: db, count: 2}
---
{kind: Lock, name: net}
---
{kind: JobTemplate, name: query, locks: [db], allow_simultaneous: true, command: ` + strings.Replace(witness, "sleep 0.05", gate("queries"), 1) + `}
---
{kind: JobTemplate, name: route, locks: [net], command: ["true"]}
---
kind: WorkflowTemplate
name: move
locks: [db]
nodes:
  - {id: ask, approval: {}, success_nodes: [route]}
  - {id: route, template: route}`)
	queries := []int64{o.launch("query"), o.launch("query")}
	move := o.launch("move")
	wait := o.waitsFor(move, outlastv1.Wait_lock)
	assert.Equal(t, fmt.Sprintf("lock db, with a count of 2, is held by jobs %d and %d", queries[0], queries[1]), wait.Message)
	o.succeeds(o.launch("route"))

	for range 4 {
		queries = append(queries, o.launch("query"))
	}
	await(t, "the lock to be full", func() bool { return len(o.lines("log")) >= 2 })
	o.open("queries")
	o.awaitJob(move, func(j *outlastv1.Job) bool { return j.Nodes[0].JobId != 0 })
	outside := o.launch("route")
	assert.Equal(t, []int64{move}, o.waitsFor(outside, outlastv1.Wait_lock).JobIds, "a workflow holds the locks of its nodes too")
	o.cliExits(0, "approve", fmt.Sprint(move))
	for _, id := range append(queries, move, outside) {
		o.succeeds(id)
	}
	assert.Equal(t, 2, mostAtOnce(o.lines("log")))
}

func TestJobsThatLockHostsShareNone(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "20")
	o.write("site/patch.yml", strings.ReplaceAll(`
- hosts: all
  gather_facts: false
  tasks:
    - raw: "echo {{ inventory_hostname }} >> $DIR/log; `+gate("go")+`"`, "$DIR", o.dir))
	o.apply(`{kind: Project, name: site, path: site}
---
kind: Inventory
name: lab
content: |
  [web]
  web[1:2] ansible_connection=local
  [db]
  db1 ansible_connection=local
---
{kind: JobTemplate, name: patch, project: site, inventory: lab, playbook: patch.yml, lock_hosts: true, allow_simultaneous: true, ask_limit_on_launch: true}`)
	patch := func(limit string) int64 {
		return o.launchWith(&outlastv1.LaunchJobRequest{Template: "patch", Limit: &limit})
	}
	web := patch("web")
	o.becomes(web, outlastv1.JobStatus_running)
	again, db := patch("web2"), patch("db")
	assert.Equal(t, fmt.Sprint("host web2 is locked by job ", web), o.waitsFor(again, outlastv1.Wait_hosts).Message)
	await(t, "three hosts to be touched", func() bool { return len(o.lines("log")) >= 3 })

	o.server.kill()
	o.up("--capacity", "20")
	o.awaitNode("local", outlastv1.NodeState_ready)
	o.waitsFor(again, outlastv1.Wait_hosts)
	assert.ElementsMatch(t, []string{"web1", "web2", "db1"}, o.lines("log"))
	o.open("go")
	for _, id := range []int64{web, db, again} {
		o.succeeds(id)
	}
}

func TestEveryReplicaCanSayWhy(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	o.serve("task-manager").awaitOutput(`msg=(serving)`)
	o.apply(`{kind: JobTemplate, name: lonely, command: ["true"]}`)
	first, second := o.launch("lonely"), o.launch("lonely")
	o.waitsFor(first, outlastv1.Wait_no_node)
	// Calls go to the two replicas in turn.
	for range 4 {
		assert.Contains(t, o.cliExits(0, "why", fmt.Sprint(first)).stdout, "group default has no node, so start an agent with --group default")
		assert.Contains(t, o.rest("GET", fmt.Sprint("/v1/jobs/", second, "/why"), "").body, fmt.Sprintf("job %d goes first", first))
		assert.Contains(t, o.rest("GET", fmt.Sprint("/v1/jobs/", second, "/why"), "").body, `"place":2`)
	}
}

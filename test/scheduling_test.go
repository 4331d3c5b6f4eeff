package test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// witness is a command that records its own start and end, so that no limit is judged by what
// Outlast says of itself.
const witness = `[sh, -c, 'echo +$OUTLAST_JOB_ID >> $DIR/log; sleep 0.05; echo -$OUTLAST_JOB_ID >> $DIR/log']`

func mostAtOnce(log []string) (most int) {
	running := 0
	for _, line := range log {
		if strings.HasPrefix(line, "+") {
			running++
		} else {
			running--
		}
		most = max(most, running)
	}
	return most
}

func TestOneAtATimeInTheOrderOfLaunch(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`{kind: JobTemplate, name: single, command: ` + witness + `}`)
	var last int64
	var want []string
	for range 10 {
		last = o.launch("single")
		want = append(want, fmt.Sprint("+", last), fmt.Sprint("-", last))
	}
	o.succeeds(last)
	assert.Equal(t, want, o.lines("log"))
}

func TestLimitsHold(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		group, template string
		most            int
	}{
		"capacity":            {"description: none", "impact: 3", 3},
		"max_concurrent_jobs": {"max_concurrent_jobs: 2", "impact: 1", 2},
		"max_forks":           {"max_forks: 8", "impact: 2", 4},
		"too large":           {"description: none", "impact: 11", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := startUp(t, "--capacity", "10")
			held := strings.Replace(witness, "sleep 0.05", gate("go"), 1)
			o.apply(`{kind: InstanceGroup, name: default, ` + test.group + "}\n---\n" +
				`{kind: JobTemplate, name: many, allow_simultaneous: true, command: ` + held + `, ` + test.template + `}`)
			var ids []int64
			for range 12 {
				ids = append(ids, o.launch("many"))
			}
			await(t, "the limit to be reached", func() bool { return len(o.lines("log")) >= test.most })
			assert.Equal(t, outlastv1.JobStatus_pending, o.job(ids[test.most]).Status)
			o.open("go")
			for _, id := range ids {
				o.succeeds(id)
			}
			assert.Equal(t, test.most, mostAtOnce(o.lines("log")))
		})
	}
}

func TestJobWaitsForANodeOfItsGroup(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`
{kind: InstanceGroup, name: edge}
---
{kind: JobTemplate, name: confined, command: ["true"], instance_groups: [edge]}
---
{kind: JobTemplate, name: flexible, command: ["true"], instance_groups: [edge, default]}`)
	confined := o.launch("confined")
	assert.Equal(t, "local", o.succeeds(o.launch("flexible")).Node, "a job that cannot run holds up no other")
	assert.Equal(t, outlastv1.JobStatus_pending, o.job(confined).Status)

	o.startAgent("edge1", "--group", "edge")
	assert.Equal(t, "edge1", o.succeeds(confined).Node)
	assert.Equal(t, "edge", o.succeeds(o.launch("flexible")).Group)
}

func TestCancel(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`
{kind: JobTemplate, name: long, command: [sh, -c, 'echo $$ >> $DIR/pids; echo started; exec sleep 1000']}
---
{kind: WorkflowTemplate, name: inner, nodes: [{id: a, template: long, always_nodes: [b]}, {id: b, template: long}]}
---
{kind: WorkflowTemplate, name: outer, nodes: [{id: inner, template: inner, failure_nodes: [handler]}, {id: handler, template: long}]}`)

	running, queued := o.launch("long"), o.launch("long")
	o.awaitOutput(running, "started")
	o.cancel(queued)
	assert.Equal(t, outlastv1.JobStatus_canceled, o.job(queued).Status)
	o.cancel(running)
	assert.Equal(t, "canceled by admin", o.becomes(running, outlastv1.JobStatus_canceled).Explanation)
	assert.NoDirExists(t, "/proc/"+o.lines("pids")[0])

	outer := o.launch("outer")
	await(t, "the nested job to start", func() bool { return len(o.lines("pids")) == 2 })
	o.cancel(outer)
	nodes := o.becomes(outer, outlastv1.JobStatus_canceled).Nodes
	assert.NoDirExists(t, "/proc/"+o.lines("pids")[1])
	assert.Equal(t, outlastv1.JobStatus_canceled, nodes[0].Status)
	assert.True(t, nodes[1].DoNotRun, "no handler runs")
	assert.True(t, o.job(nodes[0].JobId).Nodes[1].DoNotRun)
	assert.Len(t, o.lines("pids"), 2)
}

func TestWorkflowKeepsItsGraphAndFailsOnWhatIsGone(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`
{kind: JobTemplate, name: first, command: [sh, -c, '` + gate("go") + `']}
---
{kind: JobTemplate, name: doomed, command: ["true"]}
---
{kind: WorkflowTemplate, name: flow, nodes: [{id: a, template: first, success_nodes: [b]}, {id: b, template: doomed}]}
---
{kind: WorkflowTemplate, name: empty}`)
	o.succeeds(o.launch("empty"))

	id := o.launch("flow")
	o.apply(`{kind: WorkflowTemplate, name: flow, nodes: [{id: a, template: first}]}`)
	require.Zero(t, o.cli("delete", "JobTemplate", "doomed").exitCode)
	o.open("go")
	run := o.becomes(id, outlastv1.JobStatus_failed)
	assert.Equal(t, `b failed: there is no job template "doomed"`, run.Explanation)
	assert.Equal(t, `there is no job template "doomed"`, run.Nodes[1].Explanation)
	assert.Zero(t, run.Nodes[1].JobId)
}

// fans is a workflow whose roots each lead to more nodes than one transaction starts, and those to a join.
func fans(roots, width int, leaf string) string {
	manifest := "kind: WorkflowTemplate\nname: fans\nnodes:\n  - {id: join, template: step, all_parents_must_converge: true}\n"
	for root := range roots {
		var leaves []string
		for i := range width {
			leaves = append(leaves, fmt.Sprintf("n%d-%d", root, i))
			manifest += fmt.Sprintf("  - {id: %s, template: %s, always_nodes: [join]}\n", leaves[i], leaf)
		}
		manifest += fmt.Sprintf("  - {id: root%d, template: step, success_nodes: [%s]}\n", root, strings.Join(leaves, ", "))
	}
	return manifest
}

const stepTemplate = "{kind: JobTemplate, name: step, command: [sh, -c, 'echo $OUTLAST_JOB_ID >> $DIR/log'], allow_simultaneous: true}\n---\n"

func TestFansWiderThanOneTransaction(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "16")
	o.apply(stepTemplate + "{kind: WorkflowTemplate, name: nothing, allow_simultaneous: true}\n---\n" + fans(6, 550, "nothing"))
	run := o.succeeds(o.launch("fans"))
	for _, node := range run.Nodes {
		require.Equal(t, outlastv1.JobStatus_successful, node.Status)
		require.False(t, node.Id != "join" && node.Finished.AsTime().After(run.Nodes[0].Started.AsTime()))
	}
}

func TestCancelOfABusyWorkflow(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "4")
	const width = 3000
	o.apply(stepTemplate + fans(1, width, "step"))
	id := o.launch("fans")
	await(t, "the fan to be under way", func() bool { return len(o.lines("log")) > 50 })
	o.cancel(id)
	asked := o.job(id).Timeline[2].Time.AsTime()

	late := 0
	for _, node := range o.becomes(id, outlastv1.JobStatus_canceled).Nodes {
		if node.Started != nil && node.Started.AsTime().After(asked) {
			late++
		}
	}
	assert.Less(t, late, width/4)
}

func TestProjectUpdates(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.write("site/version", "one")
	o.commit()
	o.apply(`
{kind: Project, name: fresh, scm_url: $DIR/site, scm_update_on_launch: true}
---
{kind: Project, name: once, scm_url: $DIR/site}
---
{kind: Project, name: nowhere, scm_url: $DIR/nowhere, scm_update_on_launch: true}
---
{kind: JobTemplate, name: fresh, project: fresh, command: [cat, version], allow_simultaneous: true}
---
{kind: InstanceGroup, name: empty}
---
{kind: JobTemplate, name: stranded, project: fresh, command: ["true"], instance_groups: [empty]}
---
{kind: JobTemplate, name: once, project: once, command: [cat, version]}
---
{kind: JobTemplate, name: nowhere, project: nowhere, command: ["true"]}`)
	updateOf := func(id int64) int64 {
		return o.awaitJob(id, func(j *outlastv1.Job) bool { return len(j.Dependencies) > 0 }).Dependencies[0]
	}
	run := func(template string) string { return o.output(o.succeeds(o.launch(template)).Id) }

	dependant := o.launch("fresh")
	o.cancel(updateOf(dependant))
	assert.Contains(t, o.becomes(dependant, outlastv1.JobStatus_canceled).Explanation, "the update of project fresh, was canceled")

	// With no node, the update cannot end before the last of these is launched. The first of its
	// dependants can never run, which must not hold up the rest.
	updateOf(o.launch("stranded"))
	var sharing []int64
	updates := map[int64]bool{}
	for range 20 {
		sharing = append(sharing, o.launch("fresh"))
	}
	for _, id := range sharing {
		updates[updateOf(id)] = true
	}
	assert.Len(t, updates, 1)
	o.startAgent("node1")
	for _, id := range sharing {
		assert.Equal(t, "one", o.output(o.succeeds(id).Id))
	}
	assert.Equal(t, "one", run("once"))

	o.write("site/version", "two")
	o.commit()
	assert.Equal(t, "two", run("fresh"))
	assert.Equal(t, "one", run("once"))

	for _, kind := range []string{"JobTemplate", "Project"} {
		require.Zero(t, o.cli("delete", kind, "once").exitCode)
	}
	require.Zero(t, o.cli("apply", "-f", "manifest.yaml").exitCode)
	assert.Equal(t, "two", run("once"), "a project that is made again starts afresh")

	failed := o.becomes(o.launch("nowhere"), outlastv1.JobStatus_failed)
	assert.Contains(t, failed.Explanation, fmt.Sprintf("job %d, the update of project nowhere, failed: ", failed.Dependencies[0]))
	assert.Nil(t, failed.Started)
}

func TestNodeThatComesBackWithoutItsJob(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	agent := o.startAgent("node1")
	o.apply(`{kind: JobTemplate, name: long, command: [sh, -c, 'echo $$ > $DIR/pid$OUTLAST_JOB_ID; echo started; ` + gate("go") + `'], allow_simultaneous: true}`)
	kept, lost := o.launch("long"), o.launch("long")
	o.awaitOutput(kept, "started")
	o.awaitOutput(lost, "started")

	agent.kill()
	o.awaitNode("node1", outlastv1.NodeState_unreachable)
	assert.Equal(t, outlastv1.JobStatus_running, o.job(lost).Status)
	assert.Contains(t, o.job(lost).Explanation, "node node1 is unreachable")

	require.NoError(t, os.RemoveAll(o.path("node1", "attempts", o.attemptOf(lost))))
	o.startAgent("node1")
	assert.Contains(t, o.becomes(lost, outlastv1.JobStatus_error).Explanation, "node node1 no longer has this job")
	await(t, "its process to be stopped", func() bool { _, err := os.Stat("/proc/" + o.lines(fmt.Sprint("pid", lost))[0]); return err != nil })
	o.open("go")
	assert.Empty(t, o.succeeds(kept).Explanation)
}

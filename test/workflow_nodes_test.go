package test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// leaver is a template that prints its variables, leaves some artifacts, and then runs a shell command.
func leaver(name, artifacts, then string) string {
	return fmt.Sprintf(`{kind: JobTemplate, name: %s, allow_simultaneous: true, ask_variables_on_launch: true,
  command: [sh, -c, 'cat $OUTLAST_VARS_FILE; printf %%s "$0" > $OUTLAST_ARTIFACTS_FILE; %s', '%s']}
---
`, name, then, artifacts)
}

var showTemplate = leaver("show", "", "")

// nodeAt returns a node, by a path such as outer/inner, once it is decided.
func (o *installation) nodeAt(workflow int64, path string) (found *outlastv1.WorkflowNode) {
	o.t.Helper()
	for id := range strings.SplitSeq(path, "/") {
		o.awaitJob(workflow, func(j *outlastv1.Job) bool {
			for _, found = range j.Nodes {
				if found.Id == id {
					return found.JobId != 0 || found.DoNotRun || job.Ended(found.Status)
				}
			}
			return false
		})
		workflow = found.JobId
	}
	return found
}

func (o *installation) jobAt(workflow int64, path string) int64 {
	o.t.Helper()
	node := o.nodeAt(workflow, path)
	require.NotZero(o.t, node.JobId, "%v", node)
	return node.JobId
}

func (o *installation) outputAt(workflow int64, path string) string {
	o.t.Helper()
	return o.output(o.jobAt(workflow, path))
}

func TestWorkflowArtifactsDoNotDependOnFinishingOrder(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "8")
	o.apply(showTemplate + leaver("root", `{"x": "root", "deep": 9007199254740993}`, "") +
		leaver("a", `{"x": "a", "y": "a"}`, gate("a")) + leaver("b", `{"y": "b"}`, gate("b")+"; false") + `
kind: WorkflowTemplate
name: diamond
nodes:
  - {id: join, template: show}
  - {id: z, template: root, success_nodes: [a, b]}
  - {id: b, template: b, success_nodes: [join], failure_nodes: [gone]}
  - {id: a, template: a, success_nodes: [join]}
  - {id: gone, template: show, when: artifacts.absent, failure_nodes: [after]}
  - {id: after, template: show}`)

	for _, order := range [][]string{{"a", "b"}, {"b", "a"}} {
		require.NoError(t, os.RemoveAll(o.path("a.open")))
		require.NoError(t, os.RemoveAll(o.path("b.open")))
		id := o.launch("diamond")
		for _, node := range order {
			o.open(node)
			o.awaitJob(o.jobAt(id, node), func(j *outlastv1.Job) bool { return job.Ended(j.Status) })
		}
		const merged = `{"deep":9007199254740993,"x":"a","y":"b"}`
		assert.Equal(t, merged, o.succeeds(id).Artifacts)
		assert.Equal(t, merged, strings.TrimSpace(o.outputAt(id, "join")))
		assert.Equal(t, `{"x":"root","deep":9007199254740993,"y":"b"}`, strings.TrimSpace(o.outputAt(id, "after")), "a node with no job passes them on")
	}
}

func TestWorkflowVariablesHaveOneOrderThroughNesting(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(leaver("before", `{"c": "before", "d": "before", "e": "before"}`, "") + leaver("within", `{"d": "within", "e": "within"}`, "") + showTemplate + `
{kind: JobTemplate, name: own, command: [sh, -c, 'cat $OUTLAST_VARS_FILE'], ask_variables_on_launch: true, extra_vars: {a: own, b: own, c: own, d: own, e: own}}
---
kind: WorkflowTemplate
name: inner
ask_variables_on_launch: true
extra_vars: {c: inner, f: inner, g: inner}
nodes:
  - {id: within, template: within, success_nodes: [last]}
  - {id: last, template: own, extra_data: {b: node, c: node, f: node}}
---
kind: WorkflowTemplate
name: outer
extra_vars: {e: outer}
nodes:
  - {id: before, template: before, success_nodes: [nested]}
  - {id: nested, template: inner, extra_data: {c: nested, g: nested}, success_nodes: [after]}
  - {id: after, template: show}`)
	run := o.succeeds(o.launch("outer"))
	assert.JSONEq(t, `{"a": "own", "b": "node", "c": "before", "d": "within", "e": "outer", "f": "inner", "g": "nested"}`, o.outputAt(run.Id, "nested/last"))
	assert.JSONEq(t, `{"c": "before", "d": "within", "e": "outer"}`, o.outputAt(run.Id, "after"))
	assert.JSONEq(t, `{"d": "within", "e": "within"}`, o.job(o.jobAt(run.Id, "nested")).Artifacts)
	assert.JSONEq(t, `{"c": "before", "d": "within", "e": "within"}`, run.Artifacts)
}

func TestWorkflowHidesArtifactsUnderNoLog(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(showTemplate + leaver("secret", `{"password": "hunter2", "_ansible_no_log": true}`, "") + `
{kind: WorkflowTemplate, name: inner, nodes: [{id: use, template: show}]}
---
{kind: WorkflowTemplate, name: outer, extra_vars: {open: 1}, nodes: [{id: secret, template: secret, success_nodes: [inner]}, {id: inner, template: inner}]}`)
	id := o.succeeds(o.launch("outer")).Id
	assert.JSONEq(t, `{"password": "hunter2", "open": 1}`, o.outputAt(id, "inner/use"))
	for _, shown := range []int64{id, o.jobAt(id, "secret"), o.jobAt(id, "inner"), o.jobAt(id, "inner/use")} {
		body := o.rest("GET", fmt.Sprint("/v1/jobs/", shown), "").body
		assert.Contains(t, body, `"password":"$hidden due to Ansible no_log flag$"`)
		assert.NotContains(t, body, "hunter2")
	}

	o.apply(`{kind: WorkflowTemplate, name: probing, nodes: [{id: secret, template: secret, success_nodes: [next]}, {id: next, template: show, when: 'vars[artifacts.password] == 1'}]}`)
	failed := o.becomes(o.launch("probing"), job.Failed)
	assert.Contains(t, failed.Explanation, "cannot be evaluated")
	assert.NotContains(t, failed.String(), "hunter2")
}

func TestWorkflowPassesPromptsAndLiteralArtifactsThroughSlices(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "16")
	o.write("site/play.yml", `
- hosts: all
  gather_facts: false
  tasks:
    - {debug: {msg: "{{ inventory_hostname }} got {{ text }} and {{ sum }}"}, tags: [wanted]}
    - {set_stats: {data: {last: "{{ inventory_hostname }}"}, aggregate: false}, tags: [wanted]}
    - {fail: {msg: not wanted}}`)
	o.apply(fourHosts + showTemplate + leaver("jinja", `{"text": "{{ 7*7 }}"}`, "") + `
{kind: JobTemplate, name: play, project: site, inventory: lab, playbook: play.yml,
  ask_limit_on_launch: true, ask_tags_on_launch: true, ask_variables_on_launch: true, ask_job_slice_count_on_launch: true}
---
kind: WorkflowTemplate
name: flow
ask_limit_on_launch: true
nodes:
  - {id: first, template: jinja, success_nodes: [play]}
  - {id: play, template: play, limit: h4, job_tags: wanted, job_slice_count: 2, extra_data: {sum: "{{ 1+1 }}"}, success_nodes: [after]}
  - {id: after, template: show}`)
	id := o.succeeds(o.launchWith(&outlastv1.LaunchJobRequest{Template: "flow", Limit: new("h2,h3")})).Id
	assert.Equal(t, []string{"h2", "h3"}, o.hostNames(o.jobAt(id, "play"), false))
	assert.Contains(t, o.outputAt(id, "play/1"), "h3 got {{ 7*7 }} and 2")
	assert.JSONEq(t, `{"text": "{{ 7*7 }}", "last": "h2"}`, o.outputAt(id, "after"), "the last slice wins")
}

func TestWorkflowConditions(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(showTemplate + leaver("check", `{"changed": 2}`, "") + `
kind: WorkflowTemplate
name: flow
extra_vars: {stage: prod}
nodes:
  - {id: check, template: check, success_nodes: [holds, fails, unknown]}
  - {id: holds, template: show, when: 'vars.stage == "prod" && artifacts.changed > 1'}
  - {id: fails, template: show, when: 'artifacts.changed > 2', always_nodes: [below]}
  - {id: below, template: show}
  - {id: unknown, template: show, when: 'vars.region == "east"'}`)
	run := o.becomes(o.launch("flow"), job.Failed)
	assert.Equal(t, job.Successful, o.nodeAt(run.Id, "holds").Status)
	assert.True(t, o.nodeAt(run.Id, "fails").DoNotRun)
	assert.Equal(t, "its `when` is false: artifacts.changed > 2", o.nodeAt(run.Id, "fails").Explanation)
	assert.True(t, o.nodeAt(run.Id, "below").DoNotRun)
	assert.Equal(t, job.Error, o.nodeAt(run.Id, "unknown").Status)
	assert.Contains(t, run.Explanation, "unknown failed: its `when` cannot be evaluated: vars.region is not set")
}

func TestWorkflowNodeIsRetriedBeforeItsEdgesFire(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(showTemplate + `
{kind: JobTemplate, name: flaky, command: [sh, -c, 'echo x >> $DIR/tries; n=$(wc -l < $DIR/tries); echo try $n; test $n = 3']}
---
{kind: WorkflowTemplate, name: flow, nodes: [{id: flaky, template: flaky, retries: 2, retry_delay: 0, failure_nodes: [page]}, {id: page, template: show}]}`)
	id := o.succeeds(o.launch("flow")).Id
	assert.Equal(t, "try 1\ntry 2\ntry 3\n", o.outputAt(id, "flaky"))
	assert.True(t, o.nodeAt(id, "page").DoNotRun)
}

func TestWorkflowUpdatesAsNodesKeepOneRevision(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/version", "one")
	o.write("site/hosts.ini", "web1")
	o.commit()
	o.apply(`
{kind: Project, name: site, scm_url: $DIR/site}
---
{kind: Inventory, name: cloud, sources: [{name: file, source_project: site, source_path: hosts.ini}]}
---
{kind: JobTemplate, name: read, project: site, command: [sh, -c, 'cat version; ` + gate("go") + `']}
---
kind: WorkflowTemplate
name: flow
nodes:
  - {id: fetch, update_project: site, success_nodes: [first]}
  - {id: first, template: read, success_nodes: [refetch]}
  - {id: refetch, update_project: site, success_nodes: [hosts]}
  - {id: hosts, update_inventory: cloud, success_nodes: [second]}
  - {id: second, template: read}`)
	o.cliExits(0, "update", "project", "site", "--wait")
	o.write("site/version", "two")
	pinned := o.commit()
	id := o.launch("flow")
	o.awaitOutput(o.jobAt(id, "first"), "two")
	o.write("site/version", "three")
	latest := o.commit()
	o.open("go")

	assert.Equal(t, pinned, o.succeeds(id).Revisions[0].Revision)
	assert.Equal(t, "two", o.outputAt(id, "second"))
	assert.Equal(t, fmt.Sprintf("it fetched revision %s, but this run already uses %s, and stays with that", latest, pinned), o.nodeAt(id, "refetch").Explanation)
	hosts := o.job(o.jobAt(id, "hosts"))
	assert.Equal(t, []string{"file", pinned}, []string{hosts.InventorySource, hosts.ScmRevision})
}

func TestWorkflowChainAndFanInOfAThousandFinish(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "8")
	const size = 1000
	chain, fan := "kind: WorkflowTemplate\nname: chain\nnodes:\n", "kind: WorkflowTemplate\nname: fan\nnodes:\n"
	for i := 1; i < size; i++ {
		chain += fmt.Sprintf("  - {id: n%d, template: count, success_nodes: [n%d]}\n", i, i+1)
	}
	for i := range size {
		fan += fmt.Sprintf("  - {id: n%d, template: sign, success_nodes: [join]}\n", i)
	}
	o.apply(showTemplate + `
{kind: JobTemplate, name: count, extra_vars: {count: 0}, command: [sh, -c, 'read v < $OUTLAST_VARS_FILE; v=${v#*:}; echo "{\"count\": $((${v%?} + 1))}" > $OUTLAST_ARTIFACTS_FILE']}
---
{kind: JobTemplate, name: sign, allow_simultaneous: true, command: [sh, -c, 'echo "{\"job$OUTLAST_JOB_ID\": 1}" > $OUTLAST_ARTIFACTS_FILE']}
---
` + chain + fmt.Sprintf("  - {id: n%d, template: count}\n---\n", size) + fan + "  - {id: join, template: show, all_parents_must_converge: true}")

	chained, fanned := o.launch("chain"), o.launch("fan")
	assert.JSONEq(t, fmt.Sprintf(`{"count": %d}`, size), o.succeeds(chained).Artifacts)
	assert.Equal(t, size, strings.Count(o.outputAt(o.succeeds(fanned).Id, "join"), "job"))

	// Its steps retire in several transactions, and history has them all.
	o.awaitRetired(fanned)
	for _, node := range o.job(fanned).Nodes {
		require.Equal(t, job.Successful, node.Status)
	}
	for _, node := range []string{"n0", "n500", "n999", "join"} {
		writes := o.writesTo(fmt.Sprintf("step/%d/%s", fanned, node))
		assert.True(t, writes[len(writes)-1].Deleted)
	}
}

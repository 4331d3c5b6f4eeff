package test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (o *installation) jobsOfKind(kind outlastv1.JobKind) []*outlastv1.Job {
	o.t.Helper()
	response, err := o.jobs.ListJobs(o.ctx, &outlastv1.ListJobsRequest{Kind: kind, PageSize: 1000})
	require.NoError(o.t, err)
	return response.Jobs
}

func (o *installation) writeScript(name, script string) {
	o.t.Helper()
	require.NoError(o.t, os.Chmod(o.write(name, "#!/bin/sh\n"+strings.ReplaceAll(script, "$DIR", o.dir)), 0o755))
}

func TestFiftyLaunchesAtOnceCauseOneUpdate(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.write("site/version", "one")
	revision := o.commit()
	// The repository answers only when told to, and counts its fetches.
	o.writeScript("ssh", `case $1 in -G) exit 1; esac; echo fetch >> $DIR/fetches; `+gate("fetch")+`; exec git-upload-pack $DIR/site`)
	startProcess(t, append(o.env(), "GIT_SSH="+o.path("ssh")), "agent", "--name", "node1", "--data", o.path("node1"))
	o.apply(`
{kind: Project, name: site, scm_url: "ssh://git.invalid/site", scm_update_on_launch: true}
---
{kind: JobTemplate, name: show, project: site, command: [cat, version], allow_simultaneous: true}`)

	ids := make([]int64, 50)
	var launches sync.WaitGroup
	for i := range ids {
		launches.Go(func() {
			response, err := o.jobs.LaunchJob(o.ctx, &outlastv1.LaunchJobRequest{Template: "show"})
			assert.NoError(t, err)
			ids[i] = response.GetJob().GetId()
		})
	}
	launches.Wait()
	o.open("fetch")
	for _, id := range ids {
		assert.Equal(t, revision, o.succeeds(id).ScmRevision)
	}
	assert.Len(t, o.jobsOfKind(outlastv1.JobKind_project_update), 1)
	assert.Len(t, o.lines("fetches"), 1)
}

func TestARunningJobNeitherDelaysAnUpdateNorSeesIt(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/version", "one")
	o.commit()
	require.NoError(t, exec.Command("git", "-C", o.path("site"), "branch", "stable").Run())
	o.apply(`
{kind: Project, name: site, scm_url: $DIR/site, allow_override: true}
---
{kind: JobTemplate, name: slow, project: site, command: [sh, -c, "cat version; ` + gate("slow") + `; cat version"]}
---
{kind: JobTemplate, name: show, project: site, command: [cat, version], ask_scm_branch_on_launch: true}`)
	slow := o.launch("slow")
	o.awaitOutput(slow, "one")

	o.write("site/version", "two")
	revision := o.commit()
	update, err := o.jobs.UpdateProject(o.ctx, &outlastv1.UpdateProjectRequest{Name: "site"})
	require.NoError(t, err)
	assert.Equal(t, revision, o.succeeds(update.Job.Id).ScmRevision)
	assert.Equal(t, "two", o.output(o.succeeds(o.launch("show")).Id))
	assert.Equal(t, "one", o.output(o.succeeds(o.launchWith(&outlastv1.LaunchJobRequest{Template: "show", ScmBranch: new("stable")})).Id))
	assert.Equal(t, "two", o.output(o.succeeds(o.launch("show")).Id), "another branch leaves the project's own alone")

	o.open("slow")
	assert.Equal(t, "oneone", o.output(o.succeeds(slow).Id))
}

const showHosts = `
- hosts: all
  gather_facts: false
  connection: local
  tasks:
    - debug: {msg: "<{{ inventory_hostname }} {{ role | default('none') }} {{ group_names | join('+') }}>"}
`

func TestInventorySourcesAndConstruction(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/show.yml", showHosts)
	o.write("cloud.json", `{"web": {"hosts": ["w1"], "vars": {"role": "front"}}, "_meta": {"hostvars": {}}}`)
	o.writeScript("site/cloud.sh", `echo run >> $DIR/runs; cat $DIR/cloud.json`)
	o.commit()
	o.apply(`
{kind: Project, name: site, scm_url: $DIR/site}
---
kind: Inventory
name: cloud
content: "d1 role=data"
sources: [{name: script, source_project: site, source_path: cloud.sh}]
---
kind: Inventory
name: fronts
input_inventories: [cloud]
source_vars: {keyed_groups: [{key: role, prefix: is}]}
limit: is_front
---
{kind: JobTemplate, name: show, project: site, inventory: cloud, playbook: show.yml, ask_inventory_on_launch: true}`)
	show := func(inventory string) int64 {
		return o.launchWith(&outlastv1.LaunchJobRequest{Template: "show", Inventory: &inventory})
	}

	// This one waits for the construction, that for the source, and that for the project.
	constructed := o.output(o.succeeds(show("fronts")).Id)
	assert.Contains(t, constructed, "<w1 front is_front+web>")
	assert.NotContains(t, constructed, "<d1")
	plain := o.succeeds(show("cloud"))
	assert.Contains(t, o.output(plain.Id), "<w1 front web>")
	assert.Contains(t, o.output(plain.Id), "<d1 data ungrouped>")
	assert.Len(t, o.jobsOfKind(outlastv1.JobKind_inventory_update), 2)
	assert.Len(t, o.lines("runs"), 1, "jobs read the result, and never run the script")

	o.write("cloud.json", "not JSON")
	updates, err := o.jobs.UpdateInventory(o.ctx, &outlastv1.UpdateInventoryRequest{Name: "cloud"})
	require.NoError(t, err)
	o.becomes(updates.Jobs[0].Id, outlastv1.JobStatus_failed)
	failed := o.becomes(show("fronts"), outlastv1.JobStatus_failed)
	assert.Contains(t, failed.Explanation, fmt.Sprintf("job %d, the update of source script of inventory cloud, failed: ", failed.Dependencies[1]))
	assert.Nil(t, failed.Started)
	assert.Contains(t, o.cliExits(0, "logs", fmt.Sprint(failed.Id)).stderr, "never started: "+failed.Explanation)
}

func TestAnInventoryInAProjectKeepsItsPluginsElsewhere(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("tools/galaxy.yml", "{namespace: acme, name: tools, version: 1.0.0, readme: galaxy.yml, authors: [acme]}")
	o.write("tools/plugins/inventory/racks.py", `
from ansible.plugins.inventory import BaseInventoryPlugin
class InventoryModule(BaseInventoryPlugin):
    NAME = "acme.tools.racks"
    def parse(self, inventory, loader, path, cache=True):
        inventory.add_host("rack1")
`)
	o.write("site/requirements.yml", "collections: [{type: dir, name: "+o.path("tools")+"}]")
	o.write("site/racks.yml", "plugin: acme.tools.racks")
	o.write("site/ansible.cfg", "[defaults]\nforks = 17\n")
	o.commit()
	o.write("other/show.yml", showHosts)
	o.apply(`
{kind: Project, name: site, scm_url: $DIR/site}
---
{kind: Project, name: other, path: other}
---
{kind: Inventory, name: racks, project: site, path: racks.yml}
---
{kind: Inventory, name: built, input_inventories: [racks]}
---
{kind: JobTemplate, name: show, project: other, playbook: show.yml, ask_inventory_on_launch: true}`)
	for _, inventory := range []string{"racks", "built"} {
		assert.Contains(t, o.cliExits(0, "launch", "show", "--inventory", inventory, "--follow").stdout, "<rack1 ")
	}
	assert.Contains(t, o.cliExits(0, "adhoc", "racks", "-m", "debug", "-a", "var=ansible_forks", "--follow").stdout, "17")
}

func TestACanceledUpdateCancelsItsDependantsAndNoOthers(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.write("site/play.yml", "[]")
	o.apply(`
{kind: Project, name: site, path: site}
---
{kind: Project, name: sources, scm_url: $DIR/sources}
---
{kind: Project, name: other, scm_url: $DIR/other}
---
{kind: Inventory, name: cloud, sources: [{name: file, source_project: sources, source_path: hosts}]}
---
{kind: JobTemplate, name: play, project: site, inventory: cloud, playbook: play.yml, priority: 7}
---
{kind: JobTemplate, name: other, project: other, command: ["true"]}`)
	updateOf := func(id int64) int64 {
		return o.awaitJob(id, func(j *outlastv1.Job) bool { return len(j.Dependencies) > 0 }).Dependencies[0]
	}
	play, other := o.launch("play"), o.launch("other")
	source := updateOf(play)
	project := updateOf(source)
	assert.EqualValues(t, 7, o.job(project).Priority, "an update is as urgent as what waits for it")

	o.cancel(project)
	assert.Contains(t, o.becomes(source, outlastv1.JobStatus_canceled).Explanation, "the update of project sources, was canceled")
	assert.Contains(t, o.becomes(play, outlastv1.JobStatus_canceled).Explanation, "the update of source file of inventory cloud, was canceled")
	assert.Equal(t, outlastv1.JobStatus_pending, o.job(updateOf(other)).Status)
}

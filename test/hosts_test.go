package test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const fourHosts = `
{kind: Project, name: site, path: site}
---
{kind: Inventory, name: lab, content: "h[1:4] ansible_connection=local ansible_python_interpreter='{{ ansible_playbook_python }}'"}
---
`

// hostNames pages through a job's results one host at a time.
func (o *installation) hostNames(id int64, unfinished bool) (names []string) {
	o.t.Helper()
	request := &outlastv1.ListHostResultsRequest{Id: id, Unfinished: unfinished, PageSize: 1}
	for {
		page, err := o.jobs.ListHostResults(o.ctx, request)
		require.NoError(o.t, err)
		for _, host := range page.Hosts {
			names = append(names, host.HostName)
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return names
		}
	}
}

func (o *installation) relaunchWith(request *outlastv1.RelaunchJobRequest) int64 {
	o.t.Helper()
	response, err := o.jobs.RelaunchJob(o.ctx, request)
	require.NoError(o.t, err)
	return response.Job.Id
}

func TestRelaunchOnFailedHosts(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	play := func(version string) {
		o.write("site/play.yml", `
- hosts: all
  gather_facts: false
  serial: 1
  tasks:
    - debug: {msg: "`+version+` {{ word }}"}
      failed_when: inventory_hostname == 'h2' and '`+o.path("mended")+`' is not exists`)
		o.apply(fourHosts + `{kind: JobTemplate, name: play, project: site, inventory: lab, playbook: play.yml, ask_limit_on_launch: true, ask_variables_on_launch: true}`)
	}
	play("old")
	first := o.becomes(o.launchWith(&outlastv1.LaunchJobRequest{Template: "play", Limit: new("!h4"), ExtraVars: `{"word": "{{ 7*7 }}"}`}), outlastv1.JobStatus_failed)
	assert.EqualValues(t, 6, first.Impact)
	assert.Equal(t, []string{"h1", "h2", "h3"}, o.hostNames(first.Id, false))
	assert.Equal(t, []string{"h2", "h3"}, o.hostNames(first.Id, true))
	o.awaitRetired(first.Id)

	play("new")
	o.write("mended", "")
	request := &outlastv1.RelaunchJobRequest{Id: first.Id, FailedHosts: true, RequestId: "once"}
	again := o.succeeds(o.relaunchWith(request))
	assert.Equal(t, again.Id, o.relaunchWith(request))
	assert.Equal(t, []string{"h2", "h3"}, o.hostNames(again.Id, false))
	assert.Contains(t, o.output(again.Id), "old {{ 7*7 }}")
	assert.EqualValues(t, 3, again.Impact, "the first job has listed the hosts")

	afresh := o.succeeds(o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: first.Id}))
	assert.Equal(t, []string{"h1", "h2", "h3"}, o.hostNames(afresh.Id, false))
	assert.Contains(t, o.output(afresh.Id), "new {{ 7*7 }}")
	_, err := o.jobs.RelaunchJob(o.ctx, &outlastv1.RelaunchJobRequest{Id: afresh.Id, FailedHosts: true})
	assert.Equal(t, codes.FailedPrecondition, status.Code(err))
}

func TestSlicesShareTheHostsAndOneFactCache(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	const play = "- {hosts: all, gather_facts: false, tasks: [%s]}"
	o.write("site/learn.yml", fmt.Sprintf(play, `{set_fact: {learned_in: "{{ awx_job_id }}", cacheable: true}}`))
	o.write("site/recall.yml", fmt.Sprintf(play, `{debug: {msg: "{{ inventory_hostname }} in {{ learned_in }}"}}`))
	o.apply(fourHosts + `
{kind: JobTemplate, name: learn, project: site, inventory: lab, playbook: learn.yml, use_fact_cache: true, job_slice_count: 2, labels: [sliced]}
---
{kind: JobTemplate, name: recall, project: site, inventory: lab, playbook: recall.yml, use_fact_cache: true}`)

	sliced := o.succeeds(o.launch("learn"))
	recalled := o.output(o.succeeds(o.launch("recall")).Id)
	require.Len(t, sliced.Nodes, 2)
	for i, hosts := range [][]string{{"h1", "h3"}, {"h2", "h4"}} {
		assert.Equal(t, hosts, o.hostNames(sliced.Nodes[i].JobId, false))
		for _, host := range hosts {
			assert.Contains(t, recalled, fmt.Sprintf(`"%s in %d"`, host, sliced.Nodes[i].JobId))
		}
	}
	assert.Equal(t, []string{"h1", "h2", "h3", "h4"}, o.hostNames(sliced.Id, false))
	labelled, err := o.jobs.ListJobs(o.ctx, &outlastv1.ListJobsRequest{Label: "sliced"})
	require.NoError(t, err)
	assert.Len(t, labelled.Jobs, 3)
	assert.False(t, slices.ContainsFunc(labelled.Jobs, func(j *outlastv1.Job) bool { return j.Template != "learn" }))
}

func TestAdHocCommand(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/unused", "")
	o.apply(fourHosts)
	response, err := o.jobs.LaunchAdHocCommand(o.ctx, &outlastv1.LaunchAdHocCommandRequest{Inventory: "lab", ModuleArgs: "echo '{{.Names}}'", Limit: "h1,h3"})
	require.NoError(t, err)
	for _, id := range []int64{response.Job.Id, o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: response.Job.Id})} {
		assert.Equal(t, outlastv1.JobKind_ad_hoc_command, o.succeeds(id).Kind)
		assert.Contains(t, o.output(id), "{{.Names}}")
		assert.Equal(t, []string{"h1", "h3"}, o.hostNames(id, false))
	}

	for want, request := range map[string]*outlastv1.LaunchAdHocCommandRequest{
		"inventory is missing":     {},
		`did you mean "lab"`:       {Inventory: "lap"},
		"not the name of a module": {Inventory: "lab", ModuleName: "--help"},
		"the limit names no host":  {Inventory: "lab", Limit: ","},
	} {
		_, err := o.jobs.LaunchAdHocCommand(o.ctx, request)
		assert.ErrorContains(t, err, want)
	}
}

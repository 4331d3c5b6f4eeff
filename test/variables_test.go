package test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// launchAtOnce gives each launch variables of another length, on both sides of the size at which
// they become a blob.
func launchAtOnce(o *installation, template string, count int) (ids []int64, sent []string) {
	ids, sent = make([]int64, count), make([]string, count)
	var launches errgroup.Group
	for i := range count {
		sent[i] = fmt.Sprintf(`{"n":%d,"text":"%s"}`, i, strings.Repeat(fmt.Sprintf("<%03d>", i), 1+i*4000/count))
		launches.Go(func() error {
			response, err := o.jobs.LaunchJob(o.ctx, &outlastv1.LaunchJobRequest{Template: template, ExtraVars: sent[i]})
			ids[i] = response.GetJob().GetId()
			return err
		})
	}
	require.NoError(o.t, launches.Wait())
	return ids, sent
}

func TestConcurrentCommandsSeeOnlyTheirOwnVariables(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "50")
	o.apply(`{kind: JobTemplate, name: show, command: [sh, -c, 'cat "$OUTLAST_VARS_FILE"'], allow_simultaneous: true, ask_variables_on_launch: true}`)
	ids, sent := launchAtOnce(o, "show", 200)
	for i, id := range ids {
		o.succeeds(id)
		require.JSONEq(t, sent[i], o.output(id))
	}
}

func TestConcurrentPlaybooksSeeOnlyTheirOwnVariables(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--capacity", "20")
	o.write("site/show.yml", `- {hosts: localhost, gather_facts: false, tasks: [set_stats: {data: {n: "{{ n }}", text: "{{ text }}"}}]}`)
	o.apply(`
{kind: Project, name: site, path: site}
---
{kind: JobTemplate, name: show, project: site, playbook: show.yml, impact: 1, allow_simultaneous: true, ask_variables_on_launch: true}`)
	ids, sent := launchAtOnce(o, "show", 20)
	for i, id := range ids {
		var got, want struct {
			N    json.Number
			Text string
		}
		require.NoError(t, json.Unmarshal([]byte(o.succeeds(id).Artifacts), &got))
		require.NoError(t, json.Unmarshal([]byte(sent[i]), &want))
		require.Equal(t, want, got)
	}
}

const awkwardVariables = `
awkward:
  zebra: first, though last in the alphabet
  truth: yes
  quoted_truth: "yes"
  mode: 0644
  quoted_mode: "0644"
  whole_float: 1.0
  exponent: 1e3
  beyond_double: 9007199254740993
  beyond_int64: 123456789012345678901234567890
  sexagesimal: 1:30
  day: 2001-12-14
  nothing: ~
  empty: ""
  8080: a number as a key
  text: "quotes ' \" backslash \\ tab \t snow ☃ $(touch pwned) ` + "`id`" + `"
  block: |
    two
    lines
  nested: [1, "1", {b: 2, a: [off, "off", .inf]}]
  secret: !vault |
VAULT
`

// describePlaybook writes each variable's key, type and value, in order.
const describePlaybook = `
- hosts: localhost
  gather_facts: false
  tasks:
    - copy:
        dest: "{{ lookup('env', 'DESCRIPTION') }}"
        content: |
          {% for key, value in awkward.items() %}
          {{ key | to_json }} {{ 'text' if value is string or key == 'secret' else value | type_debug }} {{ value | to_json if value is sequence and key != 'secret' else value }}
          {% endfor %}
`

func TestVariablesArriveAsWithAnsiblePlaybook(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/describe.yml", describePlaybook)
	o.write("site/ansible.cfg", "[defaults]\nvault_password_file = password\n")
	o.write("site/password", "not very secret\n")
	ansible := func(program string, args ...string) {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Env = o.path("site"), cleanEnv("DESCRIPTION="+o.path("direct.txt"))
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	ansible("ansible-vault", "encrypt", o.write("secret", "opened"))
	encrypted, err := os.ReadFile(o.path("secret"))
	require.NoError(t, err)
	file := o.write("vars.yml", strings.Replace(awkwardVariables, "VAULT", "    "+strings.ReplaceAll(string(encrypted), "\n", "\n    "), 1))

	ansible("ansible-playbook", "-e", "@"+file, "describe.yml")
	o.apply(`
{kind: Project, name: site, path: site}
---
{kind: JobTemplate, name: describe, project: site, playbook: describe.yml, env: {DESCRIPTION: $DIR/launched.txt}, ask_variables_on_launch: true}`)
	result := o.cli("launch", "describe", "-e", "@"+file, "--follow")
	require.Zero(t, result.exitCode, result.stdout)

	direct, err := os.ReadFile(o.path("direct.txt"))
	require.NoError(t, err)
	launched, err := os.ReadFile(o.path("launched.txt"))
	require.NoError(t, err)
	assert.Equal(t, string(direct), string(launched))
	for _, line := range []string{`"truth" bool True`, `"mode" int 420`, `"whole_float" float 1.0`, `"beyond_double" int 9007199254740993`, `"secret" text opened`} {
		assert.Contains(t, string(launched), line)
	}
}

func TestOnlyATemplatesOwnVariablesAreEvaluated(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/show.yml", `
- hosts: localhost
  gather_facts: false
  tasks:
    - set_fact: {copied: "{{ given }}"}
    - copy: {dest: "{{ dest }}", content: "{{ given }}|{{ copied }}|{{ own }}|{{ awx_job_template_name }}|{{ tower_job_id }}"}
`)
	o.apply(`
{kind: Project, name: site, path: site}
---
kind: JobTemplate
name: "show {{ 2*2 }}"
project: site
playbook: show.yml
extra_vars: {own: "{{ 6*7 }}", given: overridden, dest: $DIR/shown}
ask_variables_on_launch: true
---
{kind: WorkflowTemplate, name: around, ask_variables_on_launch: true, nodes: [{id: only, template: "show {{ 2*2 }}"}]}`)

	for _, template := range []string{"show {{ 2*2 }}", "around"} {
		j := o.succeeds(o.launchWith(&outlastv1.LaunchJobRequest{Template: template, ExtraVars: `{"given": "{{ 7*7 }}"}`}))
		id := j.Id
		if len(j.Nodes) > 0 {
			id = j.Nodes[0].JobId
		}
		shown, err := os.ReadFile(o.path("shown"))
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprint("{{ 7*7 }}|{{ 7*7 }}|42|show {{ 2*2 }}|", id), string(shown))
	}
}

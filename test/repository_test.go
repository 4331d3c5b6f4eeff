package test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// realRepository has its own ansible.cfg and callbacks, roles, a collection, a symlinked module, an
// executable script, vaulted files, and an inventory folder with group_vars and host_vars.
const realRepository = "../services/agent/internal/ansible/testdata/site"

func TestRepositoryGivesTheSameResultAsInATerminal(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	require.NoError(t, os.CopyFS(o.path("site"), os.DirFS(realRepository)))
	o.commit()
	o.apply(`
{kind: Project, name: uploaded, path: site}
---
{kind: Project, name: git, scm_url: $DIR/site}
---
{kind: Inventory, name: uploaded, path: site/inventories/prod}
---
{kind: Inventory, name: in git, project: git, path: inventories/prod}
---
{kind: JobTemplate, name: uploaded, project: uploaded, inventory: uploaded, playbook: playbooks/site.yml}
---
{kind: JobTemplate, name: git, project: git, inventory: in git, playbook: playbooks/site.yml}
---
{kind: JobTemplate, name: inventory of ansible.cfg, project: git, playbook: playbooks/site.yml}`)

	terminal := exec.Command("ansible-playbook", "playbooks/site.yml")
	terminal.Dir, terminal.Env = o.path("site"), cleanEnv("ANSIBLE_FORCE_COLOR=1", "PYTHONUNBUFFERED=1")
	direct, err := terminal.CombinedOutput()
	require.NoError(t, err, "%s", direct)
	require.Contains(t, string(direct), "hello! web2 9090 from-group-vars from-the-playbook opened-by-the-vault")

	for _, template := range []string{"uploaded", "git", "inventory of ansible.cfg"} {
		j := o.succeeds(o.launch(template))
		assert.Equal(t, string(direct), o.output(j.Id), template)
		assert.JSONEq(t, `{"version": "V1", "password_length": "17 letters"}`, j.Artifacts, template)
	}
}

func TestEachJobHasAPrivateCopyAndLeavesNothing(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/note", "original\n")
	o.apply(`
{kind: Project, name: site, path: site}
---
kind: JobTemplate
name: scribble
project: site
env: {WORD: scribbled}
command: [sh, -c, 'cat note; echo $WORD > note; cat note; setsid sleep 1000 & echo $! > $DIR/daemon']`)

	for range 2 {
		j := o.succeeds(o.launch("scribble"))
		assert.Equal(t, "original\nscribbled\n", o.output(j.Id))
		assert.NoDirExists(t, "/proc/"+o.lines("daemon")[0])
		assert.Contains(t, fmt.Sprint(j.Timeline), o.lines("daemon")[0], "the timeline names the process that was left")
	}
	await(t, "the attempts' directories to go", func() bool {
		left, err := os.ReadDir(o.path("data", "agent", "attempts"))
		return err == nil && len(left) == 0
	})
}

func TestWhatAnsibleWouldWalkThroughIsSaid(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/pause.yml", `- {hosts: all, gather_facts: false, tasks: [pause: {prompt: Go on}]}`)
	o.write("site/prompt.yml", `- {hosts: all, gather_facts: false, vars_prompt: [{name: version, prompt: Which}], tasks: []}`)
	o.write("site/nobody.yml", `- {hosts: nobody, gather_facts: false, tasks: [ping: {}]}`)
	o.apply(`
{kind: Project, name: site, path: site}
---
{kind: Inventory, name: lab, content: web1 ansible_connection=local}
---
{kind: Inventory, name: garbled, content: "[web:nonsense]\nweb1"}
---
{kind: JobTemplate, name: pause, project: site, inventory: lab, playbook: pause.yml}
---
{kind: JobTemplate, name: prompt, project: site, inventory: lab, playbook: prompt.yml}
---
{kind: JobTemplate, name: garbled, project: site, inventory: garbled, playbook: nobody.yml}
---
{kind: JobTemplate, name: nobody, project: site, inventory: lab, playbook: nobody.yml}`)

	for template, word := range map[string]string{"pause": "pause", "prompt": "-e version=VALUE", "garbled": "inventory"} {
		assert.Contains(t, o.becomes(o.launch(template), outlastv1.JobStatus_failed).Explanation, word)
	}
	assert.Contains(t, strings.ToLower(o.succeeds(o.launch("nobody")).Explanation), "no host")
}

func TestPromptsReachAnsible(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/play.yml", `
- hosts: all
  gather_facts: false
  tasks:
    - {debug: {msg: "wanted on {{ inventory_hostname }}, check {{ ansible_check_mode }}"}, tags: wanted}
    - {debug: {msg: unwanted}}`)
	o.apply(`
{kind: Project, name: site, path: site}
---
{kind: Inventory, name: lab, content: "web1\nweb2"}
---
kind: JobTemplate
name: play
project: site
inventory: lab
playbook: play.yml
limit: web1
ask_limit_on_launch: true
ask_tags_on_launch: true
ask_job_type_on_launch: true`)

	result := o.cli("launch", "play", "--limit", "web2", "--tags", "wanted", "--check", "--follow")
	require.Zero(t, result.exitCode, result.stderr)
	assert.Contains(t, result.stdout, "wanted on web2, check True")
	assert.NotContains(t, result.stdout, "web1")
	assert.NotContains(t, result.stdout, "unwanted")
}

func TestMissingProgramsAreErrorsWithARemedy(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	startProcess(t, append(o.env(), "PATH=/nonexistent"), "agent", "--name", "bare", "--data", o.path("bare"))
	o.write("site/play.yml", "[]")
	o.apply(`
{kind: Project, name: site, path: site}
---
{kind: JobTemplate, name: playbook, project: site, playbook: play.yml}
---
{kind: JobTemplate, name: command, command: [frobnicate]}`)

	for template, wanted := range map[string]string{"playbook": "ansible-core", "command": "frobnicate"} {
		explanation := o.becomes(o.launch(template), outlastv1.JobStatus_error).Explanation
		assert.Contains(t, explanation, wanted)
		assert.Regexp(t, `(?i)install`, explanation)
		assert.Contains(t, explanation, "bare")
	}
}

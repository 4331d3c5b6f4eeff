package ansible

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/vars"
)

func TestRepositoryRunsAsInATerminal(t *testing.T) {
	t.Parallel()
	j := newJobFrom(t, "site", "inventories/prod")
	j.playbook.Path = "playbooks/site.yml"
	link, err := os.Readlink(filepath.Join(j.dirs.Project, "library/greet.py"))
	require.NoError(t, err)
	require.Equal(t, "../shared/greet.py", link)

	// These two settings make Ansible print to a pipe what it would to a terminal.
	terminal := append(slices.Clone(j.env), "ANSIBLE_FORCE_COLOR=1", "PYTHONUNBUFFERED=1")
	direct, err := j.command(terminal, "ansible-playbook", "playbooks/site.yml").CombinedOutput()
	require.NoError(t, err, "%s", direct)

	r := j.succeed()
	assert.Equal(t, string(direct), r.output())
	assert.Contains(t, r.output(), "\x1b[0;33mchanged: [web1]")
	assert.Contains(t, r.text(), "hello! web1 8080 from-the-inventory-file from-the-playbook opened-by-the-vault")
	assert.Contains(t, r.text(), "hello! web2 9090 from-group-vars from-the-playbook opened-by-the-vault")
	assert.Empty(t, r.Explanation)
	assert.JSONEq(t, `{"version": "V1", "password_length": "17 letters"}`, string(r.Artifacts))

	assert.Contains(t, r.named("playbook_on_play_start")[:1].text(), "in the house style")
	greet := r.ofTask("Greet").named("playbook_on_task_start")
	assert.Contains(t, greet.text(), "this is task 1", "the text of a second callback belongs to the event too")
	assert.Equal(t, "web", greet.only(t).data["role"])

	included := r.ofTask("include_vars").named("runner_on_ok").only(t)
	assert.Contains(t, included.res()["ansible_facts"], "db_password")
	assert.NotContains(t, string(included.GetEventData()), "kept-in-the-vault")
}

const listHosts = `
- hosts: all
  gather_facts: false
  tasks:
    - set_stats:
        data: "{{ {inventory_hostname: [group_names, note | default('')]} }}"
`

func TestInventoryText(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{
		// As YAML, this line would be a mapping.
		"INI":    "\ufeffweb1 note='a: b'\r\n[web]\r\nweb1\r\n",
		"YAML":   "# ours\nweb:\n  hosts:\n    web1: {note: 'a: b'}\n",
		"JSON":   `{"web": {"hosts": {"web1": {"note": "a: b"}}}}`,
		"TOML":   "[web.hosts.web1]\nnote = 'a: b'\n",
		"script": "#!/bin/sh\necho '" + `{"web": ["web1"], "_meta": {"hostvars": {"web1": {"note": "a: b"}}}}` + "'\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, files{"play.yml": listHosts})
			j.playbook.Inventory[0].Content = content
			assert.JSONEq(t, `{"web1": [["web"], "a: b"]}`, string(j.succeed().Artifacts))
		})
	}
}

func TestInventoryThatDoesNotParseFailsTheJob(t *testing.T) {
	t.Parallel()
	folder := files{"play.yml": listHosts, "inventory/good": "web1\n", "inventory/typo": "[web\nweb2 oops\n", "empty/.keep": ""}
	for name, arrange := range map[string]func(*job){
		"text":                 func(j *job) { j.playbook.Inventory[0].Content = "web:\n  hosts: [unclosed\n" },
		"one file of a folder": func(j *job) { j.useInventory("inventory") },
		"an empty folder":      func(j *job) { j.useInventory("empty") },
		"named by ansible.cfg": func(j *job) {
			j.playbook.Inventory = nil
			files{"ansible.cfg": "[defaults]\ninventory = inventory/typo\n"}.write(j.t, j.dirs.Project)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, folder)
			arrange(j)
			r := j.run()
			assert.Contains(t, r.Failure, "could not read the inventory")
			assert.Contains(t, r.Failure, "ansible-inventory --list")
			assert.Empty(t, r.named("playbook_on_start"))
		})
	}
	t.Run("unless the project allows it", func(t *testing.T) {
		t.Parallel()
		j := newJob(t, folder)
		j.useInventory("inventory")
		files{"ansible.cfg": "[defaults]\nnocolor = yes\n[inventory]\nany_unparsed_is_failed = false\n"}.write(t, j.dirs.Project)
		r := j.succeed()
		assert.Contains(t, string(r.Artifacts), "web1")
		assert.NotContains(t, r.output(), "\x1b")
	})
}

func TestNoHostMatched(t *testing.T) {
	t.Parallel()
	j := newJob(t, files{"play.yml": "- hosts: wbe\n- hosts: db\n"})
	j.playbook.Inventory = nil
	r := j.succeed()
	assert.Contains(t, r.Explanation, `no host matched "wbe, db", so nothing ran`)
	assert.Len(t, r.named("playbook_on_no_hosts_matched"), 2)
}

func TestAnsiblesOwnErrorIsTheExplanation(t *testing.T) {
	t.Parallel()
	r := newJob(t, files{"play.yml": "- hosts: all\n  tasks:\n    - no_such_module: {}\n"}).run()
	assert.NotZero(t, r.exit)
	assert.Regexp(t, `^Ansible stopped with an error: couldn't resolve module/action 'no_such_module'.* \(play.yml, line 3\)$`, r.Explanation)
}

func TestLiteralKeyStaysTextThroughAFilter(t *testing.T) {
	t.Parallel()
	j := newJob(t, files{"play.yml": `
- hosts: localhost
  gather_facts: false
  tasks:
    - set_fact: {made: "x {{ given | to_json }}"}
    - set_stats: {data: {used: "y {{ made }}"}}
`})
	given, err := vars.Parse(`given: {nested: {"{{ 7*7 }}": 1}}`)
	require.NoError(t, err)
	j.order.ExtraVars = given.Literal().Text()
	assert.Contains(t, string(j.succeed().Artifacts), "{{ 7*7 }}")
}

func TestUsersTextIsNoOption(t *testing.T) {
	t.Parallel()
	t.Run("dashes", func(t *testing.T) {
		t.Parallel()
		j := newJob(t, files{"--version": `
- hosts: all
  gather_facts: false
  tasks:
    - set_stats: {data: {limit: "{{ ansible_limit }}", check: "{{ [ansible_check_mode] }}", given: "{{ given }}"}}
      tags: [--check]
    - fail:
      tags: [--check, -v]
    - fail:
`})
		j.playbook.Path, j.playbook.Limit, j.playbook.JobTags, j.playbook.SkipTags = "--version", "--help,web2", "--check", "-v"
		j.order.ExtraVars = `given: !unsafe "{{ 7*7 }}"`
		r := j.succeed()
		assert.JSONEq(t, `{"limit": "--help,web2", "check": [false], "given": "{{ 7*7 }}"}`, string(r.Artifacts))
		assert.Equal(t, "web2", r.named("runner_on_ok").only(t).data["host"])
	})
	t.Run("a value that argparse would drop", func(t *testing.T) {
		t.Parallel()
		j := newJob(t, files{"play.yml": listHosts})
		j.playbook.Limit, j.playbook.JobTags = "--", "--"
		r := j.run()
		assert.Contains(t, r.Explanation, "no hosts to target")
		assert.Empty(t, r.named("runner_on_start"))
	})
}

func TestEachAttemptHasItsOwnControlSockets(t *testing.T) {
	t.Parallel()
	// With -G, ssh prints the settings that it would use, and connects to nothing.
	j := newJob(t, files{
		"ask-ssh": "#!/bin/sh\n" + need(t, "ssh") + ` -G "$@" | awk '
			$1 == "hostname" { host = $2 } $1 == "controlpath" { path = $2 }
			END { print host "=" path }' >> sockets
			echo Host key verification failed. >&2
			exit 255`,
		"ssh_config": "ControlMaster auto\nControlPath /shared/from-config\n",
		"ansible.cfg": `
[ssh_connection]
ssh_executable = ./ask-ssh
ssh_args = -F /dev/null -o ControlMaster=auto -o ControlPersist=60s -o ControlPath=/shared/%h
control_path = /shared/%%h
control_path_dir = /shared
`,
		"play.yml": "- hosts: all\n  gather_facts: false\n  tasks:\n    - raw: 'true'\n",
	})
	j.playbook.Inventory[0].Content = `
cfg.invalid
path.invalid ansible_ssh_args="-F /dev/null -o ControlPersist=60s"
vars.invalid ansible_ssh_args="-F /dev/null" ansible_ssh_common_args="-oControlPath=/shared/vars"
file.invalid ansible_ssh_args="-F ssh_config"
off.invalid ansible_ssh_args="-F /dev/null -o ControlPersist=60s -o 'controlpath none'"
`
	r := j.run()
	assert.Contains(t, r.Explanation, `cfg.invalid, file.invalid, off.invalid and 2 more could not be reached at the task "raw"`)
	assert.Contains(t, r.Explanation, "put it in /etc/ssh/ssh_known_hosts where the job runs")

	log, err := os.ReadFile(filepath.Join(j.dirs.Project, "sockets"))
	require.NoError(t, err)
	sockets := parseEnviron(strings.Fields(string(log)))
	require.Len(t, sockets, 5)
	assert.Empty(t, sockets["off.invalid"], "sharing stays off where it was turned off")
	delete(sockets, "off.invalid")
	for host, path := range sockets {
		assert.Equal(t, r.inv.Scratch, []string{filepath.Dir(path)}, host)
		assert.LessOrEqual(t, len(path), 90, "ssh adds 17 bytes, and the kernel allows 107")
	}
	assert.NotEqual(t, r.inv.Scratch, newJob(t, files{"play.yml": ""}).prepare().Scratch)
}

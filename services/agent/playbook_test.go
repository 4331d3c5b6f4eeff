//go:build linux

package agent

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/vars"
)

const localHost = "web1 ansible_connection=local ansible_python_interpreter='{{ ansible_playbook_python }}'\n"

func playbook(project string, inventory ...*clusterv1.InventoryPart) *clusterv1.WorkOrder {
	return in(project, &clusterv1.WorkOrder{Work: &clusterv1.WorkOrder_Playbook{Playbook: &clusterv1.Playbook{Path: "site.yml", Inventory: inventory}}})
}

func TestPlaybookOutlastsItsAgent(t *testing.T) {
	n := newNode(t)
	project := n.archive(map[string]string{"site.yml": `
- hosts: all
  gather_facts: false
  tasks:
    - name: Wait for the test
      raw: ` + gate("go") + `
    - set_stats: {data: {host: "{{ inventory_hostname }}"}}
`})
	job := n.assign(playbook(project, &clusterv1.InventoryPart{Archive: n.archive(map[string]string{"hosts": localHost}), Path: "hosts"}))
	job.awaitOutput("Wait for the test")
	n.kill()
	n.open("go")
	n.start()
	ending := job.ends(successful)
	assert.JSONEq(t, `{"host": "web1"}`, string(ending.GetArtifacts().GetInline()))
	assert.Empty(t, ending.GetNotes())
	var events []string
	for _, frame := range job.frames {
		events = append(events, frame.GetEvent())
	}
	assert.Subset(t, events, []string{"playbook_on_start", "runner_on_ok", "playbook_on_stats"})
	n.awaitNothingLeft()
}

func TestFailedPlaybookSaysWhy(t *testing.T) {
	n := newNode(t)
	project := n.archive(map[string]string{
		"hosts":    localHost,
		"site.yml": "[{hosts: all, gather_facts: false, tasks: [{name: Give up, fail: }]}]",
	})
	inventory := &clusterv1.InventoryPart{Archive: project, Path: "hosts"}
	ending := n.assign(playbook(project, inventory)).ends(failed)
	assert.EqualValues(t, 2, ending.GetExitCode())
	assert.Contains(t, ending.GetExplanation(), "web1")

	order := playbook(project, inventory)
	order.Env = map[string]string{"PATH": "/nowhere"}
	assert.Contains(t, n.assign(order).ends(errored).GetExplanation(), "install ansible-core on node n1")
	n.awaitNothingLeft()
}

func TestAPlaybookThatRanWithoutTheCallbackFails(t *testing.T) {
	n := newNode(t)
	writeFiles(t, n.path("bin"), map[string]string{"wrapper.sh": "#!/bin/sh\nunset ANSIBLE_CALLBACK_PLUGINS\nPATH=${PATH#*:} exec ansible-playbook \"$@\"\n"})
	require.NoError(t, os.Symlink("wrapper.sh", n.path("bin", "ansible-playbook")))
	// From 2.19 on, Ansible prints even an ignored failure as an error.
	project := n.archive(map[string]string{"site.yml": "[{hosts: all, gather_facts: false, tasks: [{fail: , ignore_errors: true}]}]"})
	order := playbook(project, &clusterv1.InventoryPart{Content: localHost})
	order.Env = map[string]string{"PATH": n.path("bin") + ":" + os.Getenv("PATH")}
	ending := n.assign(order).ends(failed)
	assert.Zero(t, ending.GetExitCode())
	assert.Contains(t, ending.GetExplanation(), "ran without Outlast's callback")
}

func TestSSHMasterIsEndedWithoutANote(t *testing.T) {
	n := newNode(t)
	project := n.archive(map[string]string{
		"site.yml": "[{hosts: all, gather_facts: false, tasks: [{raw: ./leave.sh}]}]",
		"leave.sh": `#!/bin/bash
ln -s "$(command -v bash)" ssh
(exec -a 'ssh: /control/path [mux]' ./ssh -c 'echo $$ >$HOME/master; kill -STOP $$; exit') >/dev/null 2>&1 &
sh -c 'echo $$ >$HOME/other; exec sleep 600' >/dev/null 2>&1 &
until [ -s $HOME/master -a -s $HOME/other ]; do sleep 0.01; done`,
	})
	notes := n.assign(playbook(project, &clusterv1.InventoryPart{Content: localHost})).ends(successful).GetNotes()
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], fmt.Sprintf("(pid %d)", n.pid("other")))
	assert.NotContains(t, notes[0], "ssh")
	assert.False(t, alive(n.pid("master")))
}

// The server adds the awx_* variables, a survey's defaults and secrets to a set that may be at the limit.
func TestVariablesThatOutlastTookPastTheLimitReachThePlaybook(t *testing.T) {
	n := newNode(t)
	project := n.archive(map[string]string{"site.yml": `
- hosts: all
  gather_facts: false
  tasks: [{set_stats: {data: {sizes: "{{ own | length }} {{ secret | length }}"}}}]
`})
	large := vars.Text(strings.Repeat("x", vars.MaxBytes))
	order := withSecrets(playbook(project, &clusterv1.InventoryPart{Content: localHost}), &clusterv1.Secrets{ExtraVars: vars.One("secret", large).Text()})
	order.ExtraVars = vars.One("own", large).Text()
	assert.JSONEq(t, `{"sizes": "4194304 4194304"}`, string(n.assign(order).ends(successful).GetArtifacts().GetInline()))
}

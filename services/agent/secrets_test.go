//go:build linux

package agent

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/facts"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/testbed/procs"
	"github.com/outlast-run/outlast/services/agent/internal/mask"
)

// Every secret of these tests holds secretWord, which no encoding but base64 changes.
const (
	secretWord = "hush"
	apiToken   = `hush "{{ 6*7 }}" é\hush`
)

func withSecrets(order *clusterv1.WorkOrder, secrets *clusterv1.Secrets) *clusterv1.WorkOrder {
	order.Secrets = secrets
	return order
}

func tokenSecrets() *clusterv1.Secrets {
	variables, _ := json.Marshal(map[string]string{"token": apiToken, "settings": "FOLDER/settings"})
	return &clusterv1.Secrets{
		Masked: []string{apiToken + "\n"}, Env: map[string]string{"TOKEN": apiToken, "SETTINGS": "FOLDER/settings"}, ExtraVars: string(variables),
		Files: map[string][]byte{"settings": []byte("FOLDER/token"), "token": []byte(apiToken)}, FilesPlaceholder: "FOLDER",
	}
}

func vaulted(t *testing.T, id, password, text string) string {
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"password": password, "text": text})
	vault := exec.Command("ansible-vault", "encrypt", "--vault-id="+id+"@password", "--output=-", "text")
	vault.Dir, vault.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=C.UTF-8"}
	encrypted, err := vault.Output()
	require.NoError(t, err, "this test needs ansible-core")
	return string(encrypted)
}

func starred(text string) string { return strings.ReplaceAll(text, "#", mask.Mask) }

// filesWithSecrets searches all that the agent and its jobs write to.
func (n *node) filesWithSecrets() (paths []string) {
	for _, folder := range []string{"data/attempts", "data/supervisors.log", "tmp", "log"} {
		_ = filepath.WalkDir(n.path(folder), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(secretWord)) {
					paths = append(paths, path)
				}
			}
			return nil
		})
	}
	return paths
}

// showsNoSecret checks the frames, and that each event is still JSON.
func (j *fakeJob) showsNoSecret() {
	t := j.server.t
	t.Helper()
	assert.NotContains(t, j.output(), secretWord)
	var data []byte
	for _, frame := range j.frames {
		encoded, err := proto.Marshal(frame)
		require.NoError(t, err)
		assert.NotContains(t, string(encoded), secretWord)
		if data = append(data, frame.GetEventData()...); len(data) > 0 && !frame.GetContinued() {
			assert.True(t, json.Valid(data), "%s", data)
			data = nil
		}
	}
}

func TestACommandGetsItsSecretsAndShowsNone(t *testing.T) {
	n := newNode(t)
	order := withSecrets(shell(`
echo "$TOKEN"; cat $(cat $SETTINGS); echo; stat -c %a $SETTINGS ${SETTINGS%/*}
cp $OUTLAST_VARS_FILE $HOME/variables; cp $OUTLAST_VARS_FILE $OUTLAST_ARTIFACTS_FILE`), tokenSecrets())
	order.Env, order.ExtraVars = map[string]string{"TOKEN": "the template's"}, `{"token": "the template's", "other": 1}`
	order.Secrets.Masked = append(order.Secrets.Masked, "1")
	job := n.assign(order)
	ending := job.ends(successful)

	assert.Equal(t, starred("#\n#\n600\n700\n"), job.output())
	settings := n.dir(job).PrivateFiles() + "/settings"
	want, _ := json.Marshal(map[string]any{"token": apiToken, "other": 1, "settings": settings})
	assert.JSONEq(t, string(want), n.read("variables"))
	assert.JSONEq(t, starred(`{"token": "#", "other": 1, "settings": "`+settings+`"}`), string(ending.GetArtifacts().GetInline()))
	assert.Regexp(t, "its artifacts held a secret.*\n.*not masked, as it has fewer than 4", strings.Join(ending.GetNotes(), "\n"))
	job.showsNoSecret()

	missing := n.assign(withSecrets(command(apiToken), tokenSecrets()))
	assert.Contains(t, missing.ends(errored).GetExplanation(), starred("cannot run #:"))
	unprepared := withSecrets(playbook(""), tokenSecrets())
	unprepared.GetPlaybook().Path = apiToken
	assert.Contains(t, n.assign(unprepared).ends(errored).GetExplanation(), starred(`the playbook "#"`))
	assert.Equal(t, "its credential is gone", n.assign(&clusterv1.WorkOrder{Failure: "its credential is gone"}).ends(errored).GetExplanation())
	n.awaitNothingLeft()
}

func TestASecretSplitAcrossAResumeIsHiddenAndLeavesTheDiskWithoutTheAgent(t *testing.T) {
	n := newNode(t)
	job := n.assign(withSecrets(shell(`printf 'it is '; printf %s "$TOKEN" | head -c 6;`+gate("rest")+
		`printf %s "$TOKEN" | tail -c +7; echo .;`+gate("end")), tokenSecrets()))
	job.awaitOutput("it is ")
	n.kill()
	n.open("rest")
	n.start()
	job.awaitOutput(".\n")
	assert.NotEmpty(t, n.filesWithSecrets())
	assert.Empty(t, processesWith("cmdline", apiToken))

	require.NoError(t, procs.Signal(n.agent.Process.Pid, syscall.SIGSTOP))
	n.open("end")
	await(t, "the secrets to leave the disk", func() bool { return len(n.filesWithSecrets()) == 0 })
	require.NoError(t, n.agent.Process.Signal(syscall.SIGCONT))
	job.ends(successful)
	assert.Equal(t, starred("it is #.\n"), job.output())
}

func TestAnAgentThatIsStoppedWhileItPreparesAJobLeavesNoSecret(t *testing.T) {
	n := newNode(t)
	n.server.locked(func() { n.server.blobsAway = true })
	order := withSecrets(playbook(""), tokenSecrets())
	order.GetPlaybook().UseFactCache, order.GetPlaybook().Facts = true, n.server.put([]byte("facts"))
	n.assign(order)
	n.server.await("the download of the facts", func() bool { return n.server.downloads > 0 })
	require.NotEmpty(t, n.filesWithSecrets())
	n.signal(syscall.SIGTERM)
	assert.Empty(t, n.filesWithSecrets())
}

func TestSecretsOfAnEarlierBootAreRemovedWithoutTheServer(t *testing.T) {
	n := newNode(t)
	n.server.nextReport()
	n.kill()
	n.server.refuse(errAway)
	writeFiles(t, n.path("data", "attempts", "earlier"), map[string]string{"vars.json": apiToken})
	n.start()
	await(t, "the secrets to leave the disk", func() bool { return len(n.filesWithSecrets()) == 0 })
}

func TestAPlaybookGetsItsSecretsAndShowsNone(t *testing.T) {
	n := newNode(t)
	project := n.archive(map[string]string{"site.yml": `
- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: ["token == lookup('env', 'TOKEN')", "token == lookup('file', lookup('file', settings))"]}
    - debug: {msg: {"{{ token }}": ["{{ item }}", "{{ [item] | to_json | to_json }}", "{{ item | urlencode }}", "{{ [item] | to_yaml }}"]}}
      loop: ["{{ token }}"]
    - debug: {msg: "{{ 'x' * 300000 }} {{ token }}"}
    - set_fact: {kept: "is {{ token }}", cacheable: true}
    - set_stats: {data: {passed_on: ["{{ token }}"]}}
    - add_host: {name: "new {{ token }}", groups: added}
- hosts: added
  gather_facts: false
  tasks:
    - fail: {msg: "{{ 'x' * 150 }} {{ token }}"}
`})
	order := withSecrets(playbook(project, &clusterv1.InventoryPart{Content: localHost}), tokenSecrets())
	order.ExtraVars, order.GetPlaybook().UseFactCache, order.GetPlaybook().Verbosity = `{"token": "the template's"}`, true, 3
	job := n.assign(order)
	ending := job.ends(failed)

	job.showsNoSecret()
	assert.Regexp(t, `^new \*{8} failed at the task "fail": x+ \*{8}"?\.\.\.$`, ending.GetExplanation())
	assert.JSONEq(t, starred(`{"passed_on": ["#"]}`), string(ending.GetArtifacts().GetInline()))
	var results storev1.HostResults
	require.NoError(t, proto.Unmarshal(ending.GetHostResults().GetInline(), &results))
	assert.Equal(t, starred("new #"), results.GetHosts()[0].GetHostName())
	cached := map[string]string{}
	for entry, err := range facts.Read(bytes.NewReader(n.server.blob(ending.GetFacts()))) {
		require.NoError(t, err)
		cached[entry.Host] = string(entry.Facts)
	}
	assert.JSONEq(t, starred(`{"kept": "is #"}`), cached["web1"])
	assert.Contains(t, strings.Join(ending.GetNotes(), "\n"), "such as web1, held a secret")
	assert.Empty(t, n.filesWithSecrets())
}

func TestAnInventoryUpdateUsesVaultPasswordsAndExportsNoSecret(t *testing.T) {
	n := newNode(t)
	project := n.archive(map[string]string{
		"ansible.cfg": "[defaults]\nask_vault_pass = true\nvault_identity_list = two@prompt, absent@nowhere\n",
		"locked.yml":  vaulted(t, "two", "hush-two", "web: {hosts: {w1: }}"),
		"cloud.sh": `#!/bin/sh
echo '{"web": {"hosts": ["w1"], "vars": {"port": 80, "on": "yes"}}, "_meta": {"hostvars": {"w1": {"login": ['; cat $OUTLAST_VARS_FILE; echo ']}}}}'`,
	})
	update := func(path string) (*storev1.Ending, string) {
		secrets := tokenSecrets()
		secrets.Vaults = []*clusterv1.VaultPassword{{Password: "hush-one"}, {Id: "two", Password: "hush-two\n"}}
		job := n.assign(withSecrets(in(project, &clusterv1.WorkOrder{Work: &clusterv1.WorkOrder_InventoryUpdate{InventoryUpdate: &clusterv1.InventoryUpdate{
			Inventory: []*clusterv1.InventoryPart{{Archive: project, Path: path}}, Export: true,
		}}}), secrets))
		ending := job.ends(successful)
		assert.Contains(t, job.output(), "web: 1 host")
		reader := n.assign(in(ending.GetFetched().GetArchive(), command("cat", "outlast-export.yml")))
		reader.ends(successful)
		return ending, reader.output()
	}
	_, export := update("locked.yml")
	assert.Contains(t, export, "$ANSIBLE_VAULT;1.2;AES256;two")
	ending, export := update("cloud.sh")
	assert.Regexp(t, `(?s)port: 80\s+'on': 'yes'.*w1:\s+login:.*token: (!unsafe )?"\*{8}"`, export)
	assert.Contains(t, strings.Join(ending.GetNotes(), "\n"), "the inventory's variables held a secret")
}

func TestAnImageIsPulledWithItsLoginAndThenServesNoJobWithout(t *testing.T) {
	n := newNode(t, withEngine)
	n.engineDoes("image", "cat $HOME/image")
	n.engineDoes("pull", `
for argument; do case $argument in --authfile=*) cp ${argument#*=} $HOME/auth; grep -q cm9ib3Q6aHVzaC1wdWxs $HOME/auth && echo sha256:1d > $HOME/image && exit;; esac; done
echo denied >&2; exit 1`)
	n.containerReports("cp -r secrets/files $HOME/files", succeededWith("", func(*storev1.Ending) {}))
	withLogin := func(password string) *clusterv1.WorkOrder {
		secrets := tokenSecrets()
		secrets.Registries = []*clusterv1.RegistryLogin{{Host: "quay.io", Password: "hush-other"}, {Host: "example.com", Username: "robot", Password: password}}
		return withSecrets(inImage("example.com/ee"), secrets)
	}
	n.assign(withLogin("hush-pull")).ends(successful)
	assert.Empty(t, n.filesWithSecrets())
	assert.JSONEq(t, `{"auths": {"example.com": {"auth": "cm9ib3Q6aHVzaC1wdWxs"}}}`, n.read("auth"))
	assert.Contains(t, n.read("calls"), "--tls-verify=false")
	assert.NotContains(t, n.read("calls"), secretWord)
	assert.NotRegexp(t, "hush-pull|hush-other|cm9ib3Q", n.read("input"))
	assert.Equal(t, "/outlast/job/secrets/files/token", n.read("files/settings"))

	assert.Contains(t, n.assign(inImage("example.com/ee")).ends(errored).GetExplanation(), "the node's copy was pulled with a login")
	n.engineDoes("pull", "echo 'hush-wrong is denied' >&2; exit 1")
	assert.Contains(t, n.assign(withLogin("hush-wrong")).ends(errored).GetExplanation(), starred("(# is denied): correct its name, or the credential"))
	n.awaitNothingLeft()
}

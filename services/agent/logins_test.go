//go:build linux

package agent

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

func TestACommandLogsInWithAKeyThatIsInNoFile(t *testing.T) {
	n, server := newNode(t), newSSHServer(t)
	signer, key := newKey(t)
	private, err := ssh.ParseRawPrivateKey([]byte(key))
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("hush-unlock"))
	require.NoError(t, err)
	locked, certificate := "\uFEFF"+strings.ReplaceAll(string(pem.EncodeToMemory(block)), "\n", "\r\n"), server.certify(t, signer, "deploy")
	logIn := func(key, passphrase, certificate string) *fakeJob {
		script := "echo started; " + gate("go") + "! grep -rs 'PRIVATE KEY' $HOME/data $HOME/tmp && " +
			"ssh " + server.options + " -p " + server.port + " $ANSIBLE_REMOTE_USER@127.0.0.1 true"
		return n.assign(withSecrets(shell(script), &clusterv1.Secrets{Machine: &clusterv1.MachineLogin{
			Login: &clusterv1.Login{Username: "deploy", SshKeyData: key, SshKeyUnlock: passphrase}, SshPublicKeyData: certificate,
		}}))
	}
	job := logIn(locked, "hush-unlock\n", certificate)
	job.awaitOutput("started")
	n.kill()
	n.open("go")
	await(t, "a login while the agent is away", func() bool { return assert.ObjectsAreEqual([]string{"deploy by certificate"}, server.takeLogins()) })
	n.start()
	job.ends(successful)
	logIn(server.key, "needless", "").ends(successful)
	assert.Equal(t, []string{"deploy by key"}, server.takeLogins())

	for want, job := range map[string]*fakeJob{
		"the key has a passphrase":       logIn(locked, "", ""),
		"is not the key's passphrase":    logIn(locked, "hush-wrong", ""),
		"ssh_key_data cannot be read":    logIn("hush", "", ""),
		"is no certificate":              logIn(key, "", "hush"),
		"the certificate of another key": logIn(server.key, "", certificate),
	} {
		assert.Contains(t, job.ends(errored).GetExplanation(), want)
		job.showsNoSecret()
	}
	assert.Empty(t, n.read("data/supervisors.log"))
	n.awaitNothingLeft()
}

// standInSu prompts as su does, and runs the command if it gets the password.
const standInSu = `#!/bin/sh
printf 'Password: '; read -r password
[ "$1 $password" = 'operator hush-become' ] && exec sh -c "$3"`

func TestAnAdHocCommandLogsInAndBecomesWithPasswords(t *testing.T) {
	n, server := newNode(t), newSSHServer(t)
	writeFiles(t, n.home, map[string]string{"su": standInSu, ".ansible.cfg": "[defaults]\nask_pass = true\nremote_user = other\n"})
	order := withSecrets(playbook("", &clusterv1.InventoryPart{
		Content: fmt.Sprintf("127.0.0.1:%s ansible_connection=ssh ansible_ssh_args=%q ansible_become_exe='sh %s'", server.port, server.options, n.path("su")),
	}), &clusterv1.Secrets{Masked: []string{sshPassword, "hush-become"}, Machine: &clusterv1.MachineLogin{
		Login:        &clusterv1.Login{Username: "deploy", Password: sshPassword},
		BecomeMethod: "su", BecomeUsername: "operator", BecomePassword: "hush-become\n",
	}})
	run := order.GetPlaybook()
	run.ModuleName, run.ModuleArgs, run.Become, run.Verbosity = "raw", "echo $((6*7)) reached", true, 4
	job := n.assign(order)
	job.ends(successful)
	assert.Contains(t, job.output(), "42 reached")
	assert.Contains(t, job.output(), n.path("su")+" ")
	assert.Equal(t, []string{"deploy by password"}, server.takeLogins())
	job.showsNoSecret()
	assert.Empty(t, n.filesWithSecrets())
}

// A gitServer serves the repositories in a node's home to one login, and notes what it is sent.
type gitServer struct {
	*httptest.Server
	mu   sync.Mutex
	sent string
}

func newGitServer(t *testing.T, n *node) *gitServer {
	program, err := exec.LookPath("git")
	require.NoError(t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + n.home, "GIT_HTTP_EXPORT_ALL=1"}}
	s := &gitServer{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.sent += r.Header.Get("Authorization")
		s.mu.Unlock()
		if elsewhere, moved := strings.CutPrefix(r.URL.RequestURI(), "/moved/"); moved {
			http.Redirect(w, r, "http://"+elsewhere, http.StatusFound)
		} else if user, password, _ := r.BasicAuth(); user == "robot" && password == "hush/to ken" {
			backend.ServeHTTP(w, r)
		} else {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *gitServer) authorizations() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sent
}

// withSubmodule makes a repository whose submodule is the repository "lib", at an address.
func (n *node) withSubmodule(t *testing.T, name, address string, files map[string]string) {
	repo := n.repository(t, name, files)
	git(t, repo, "submodule", "add", n.path("lib"))
	git(t, repo, "config", "--file=.gitmodules", "submodule.lib.url", address)
	commit(t, repo, "2")
}

func TestAnUpdateGivesItsLoginOnlyToItsOwnServer(t *testing.T) {
	n := newNode(t)
	own, other := newGitServer(t, n), newGitServer(t, n)
	writeFiles(t, n.home, map[string]string{".gitconfig": "[credential]\nhelper = store\n"})
	n.repository(t, "lib", role("", "lib"))
	n.withSubmodule(t, "site", "../lib", map[string]string{"roles/requirements.yml": "[{name: required, src: 'git+" + own.URL + "/lib'}]"})
	n.withSubmodule(t, "straying", other.URL+"/lib", nil)
	fetch := func(url, password string) *fakeJob {
		return n.assign(withSecrets(update(url, ""), &clusterv1.Secrets{SourceControl: &clusterv1.Login{Username: "robot", Password: password}}))
	}

	job := fetch(own.URL+"/site", "hush/to ken\n")
	reader := n.assign(in(job.ends(successful).GetFetched().GetArchive(), shell("cat lib/version .outlast/roles/required/version; ! grep -r "+secretWord+" .")))
	reader.ends(successful)
	assert.Equal(t, "11", reader.output())
	job.showsNoSecret()
	assert.NoFileExists(t, n.path(".git-credentials"))

	for _, job := range []*fakeJob{
		n.assign(update(own.URL+"/site", "")), fetch(own.URL+"/site", "hush-wrong"),
		fetch(own.URL+"/straying", "hush/to ken"), fetch(own.URL+"/moved/"+other.Listener.Addr().String()+"/site", "hush/to ken"),
	} {
		assert.Contains(t, job.ends(failed).GetExplanation(), "Give the project a `credential` that this host takes")
		job.showsNoSecret()
	}
	assert.Empty(t, other.authorizations())
	assert.Contains(t, fetch(own.URL+"/site", "hush\nhost=other").ends(errored).GetExplanation(), "has several lines")
	n.awaitNothingLeft()
}

func TestAnUpdateOverSSHGivesItsLoginOnlyToItsOwnHost(t *testing.T) {
	n, server := newNode(t), newSSHServer(t)
	writeFiles(t, n.home, map[string]string{".gitconfig": "[core]\nsshCommand = ssh -p " + server.port + " " + server.options + "\n"})
	n.repository(t, "lib", nil)
	n.withSubmodule(t, "site", "../lib", nil)
	n.withSubmodule(t, "straying", "localhost:"+n.path("lib"), nil)
	fetch := func(url string, login *clusterv1.Login) *clusterv1.WorkOrder {
		return withSecrets(update(url, ""), &clusterv1.Secrets{SourceControl: login})
	}
	for how, login := range map[string]*clusterv1.Login{"key": {Username: "robot", SshKeyData: server.key}, "password": {Username: "robot", Password: sshPassword}} {
		n.assign(fetch("ssh://127.0.0.1:"+server.port+n.path("site"), login)).ends(successful)
		assert.Equal(t, []string{"robot by " + how}, server.takeLogins())
		assert.Contains(t, n.assign(fetch("git@127.0.0.1:"+n.path("straying"), login)).ends(failed).GetExplanation(), "could not fetch the submodules")
		assert.Equal(t, []string{"git by " + how}, server.takeLogins())

		stranger := fetch("127.0.0.1:"+n.path("site"), login)
		stranger.Env = map[string]string{"GIT_SSH_COMMAND": "ssh -p " + server.port + " -o UserKnownHostsFile=/dev/null " + server.options}
		assert.Contains(t, n.assign(stranger).ends(failed).GetExplanation(), "Put the host's key in /etc/ssh/ssh_known_hosts")
		assert.Empty(t, server.takeLogins())
	}
	n.awaitNothingLeft()
}

func TestAnUpdateAsksItsGalaxyServersInOrder(t *testing.T) {
	n := newNode(t)
	var mu sync.Mutex
	var asked []string
	galaxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/api/") {
			fmt.Fprint(w, `{"available_versions": {"v3": "v3/"}}`)
			return
		}
		if r.URL.Path == "/sso" && r.FormValue("refresh_token") == "hush-second" {
			fmt.Fprint(w, `{"access_token": "exchanged", "expires_in": 600}`)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		asked = append(asked, strings.Split(r.URL.Path, "/")[1]+" "+r.Header.Get("Authorization"))
		http.NotFound(w, r)
	}))
	defer galaxy.Close()
	site := n.repository(t, "site", map[string]string{
		"collections/requirements.yml": "collections: [acme.absent]",
		"ansible.cfg":                  "[galaxy]\nserver_list = own\n[galaxy_server.own]\nurl = " + galaxy.URL + "/own/api/\n",
	})
	job := n.assign(withSecrets(update(site, ""), &clusterv1.Secrets{GalaxyServers: []*clusterv1.GalaxyServer{
		{Url: galaxy.URL + "/first/api/", Token: "hush-first\n"}, {Url: galaxy.URL + "/second/api/", AuthUrl: galaxy.URL + "/sso", Token: "hush-second"},
	}}))
	assert.Contains(t, job.ends(failed).GetExplanation(), "could not install what collections/requirements.yml requires")
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, []string{"first Token hush-first", "second Bearer exchanged"}, slices.Compact(asked))
	assert.NoDirExists(t, n.path(".ansible", "galaxy_cache"))
}

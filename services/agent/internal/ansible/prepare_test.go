package ansible

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

func TestCommandLine(t *testing.T) {
	j := newJob(t, files{"play.yml": ""})
	p := j.playbook
	p.Inventory, p.Limit, p.JobTags, p.SkipTags = nil, "web:!web2", "a,b", "c"
	p.Forks, p.Verbosity, p.Check, p.Diff, p.Become = 20, 2, true, true, true
	j.order.ExtraVars = "password: secret-words"
	inv := j.prepare()

	variables := filepath.Join(j.dirs.Private, "extra_vars")
	assert.Equal(t, []string{
		"ansible-playbook", "--limit=web:!web2", "--tags=a,b", "--skip-tags=c", "--forks=20", "--check", "--diff", "--become", "-vv",
		"--extra-vars=@" + variables, "play.yml",
	}, inv.Argv)
	assert.NotContains(t, strings.Join(inv.Env, " "), "secret-words")
	for path, mode := range map[string]os.FileMode{variables: 0o600, inv.Scratch[0]: 0o700} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode().Perm(), path)
	}
}

func TestPrepareRefuses(t *testing.T) {
	for want, arrange := range map[string]func(*job){
		`the playbook "gone.yml" is not in the project`:  func(j *job) { j.playbook.Path = "gone.yml" },
		`the playbook "roles" is not in the project`:     func(j *job) { j.playbook.Path = "roles" },
		`the playbook "/play.yml" is not in the project`: func(j *job) { j.playbook.Path = "/play.yml" },
		`the inventory "staging" is not among its files`: func(j *job) { j.useInventory("staging") },
		`the inventory ".." is not among its files`:      func(j *job) { j.useInventory("..") },
		`the limit " , " names no host or group`:         func(j *job) { j.playbook.Limit = " , " },
		`the limit "[" names no host`:                    func(j *job) { j.playbook.Limit = "[" },
		`the limit ":]\x1f" names no host`:               func(j *job) { j.playbook.Limit = ":]\x1f" },
		`there is no slice 0 of 2`:                       func(j *job) { j.playbook.SliceCount = 2 },
		`name another plugin`:                            func(j *job) { j.update(true).Construction = &clusterv1.Construction{SourceVars: "plugin: aws_ec2"} },
		`the limit ":" names no host`:                    func(j *job) { j.update(true).Construction = &clusterv1.Construction{Limit: ":"} },
		`read the job's variables`:                       func(j *job) { j.order.ExtraVars = "[a list]" },
		`the agent's data folder contains a colon`: func(j *job) {
			j.dirs.Private = filepath.Join(j.dirs.Private, "a:b")
			require.NoError(t, os.Mkdir(j.dirs.Private, 0o700))
		},
	} {
		j := newJob(t, files{"play.yml": "", "roles/.keep": ""})
		arrange(j)
		_, err := Prepare(j.order, j.dirs, j.env)
		assert.ErrorContains(t, err, want)
	}
}

func TestInventoryFileName(t *testing.T) {
	for content, want := range map[string]string{
		"":                                   "hosts.ini",
		"web1:2222\nfe80::1\n":               "hosts.ini",
		"; note: this\n[web]\nweb[1:3]\n":    "hosts.ini",
		"[web.hosts]\na\n[all:vars]\nb=[]":   "hosts.ini",
		"\n# note\n---\nall:\n":              "hosts.yml",
		"  all:\n    vars:\n      plugin: x": "hosts.yml",
		"{\n  \"all\": {}\n}":                "hosts.yml",
		"plugin: amazon.aws.aws_ec2\n":       "hosts.aws_ec2.yml",
		"{\n  \"plugin\": \"constructed\"}":  "hosts.constructed.yml",
		"[web]\nchildren = [\"a\"]\n":        "hosts.toml",
		"[web.hosts]\nweb1 = {}\n":           "hosts.toml",
		"$ANSIBLE_VAULT;1.1;AES256\n3132\n":  "hosts",
	} {
		assert.Equal(t, want, inventoryFileName(content), "%q", content)
	}
}

func TestColor(t *testing.T) {
	for _, c := range []struct{ cfg, variable, want string }{
		{want: "1"},
		{cfg: "nocolor = False", want: "1"},
		{cfg: "NoColor: Yes ; for logs"},
		{cfg: "nocolor = 1", variable: "ANSIBLE_NOCOLOR=0", want: "1"},
		{variable: "NO_COLOR=1"},
		{variable: "ANSIBLE_FORCE_COLOR=false", want: "false"},
	} {
		j := newJob(t, files{"play.yml": "", "ansible.cfg": "[defaults]\n" + c.cfg})
		j.env = append(j.env, strings.Fields(c.variable)...)
		assert.Equal(t, c.want, parseEnviron(j.prepare().Env)["ANSIBLE_FORCE_COLOR"], "%+v", c)
	}
}

// Ansible itself says what the path is without Outlast, and with it.
func TestCallbackPathAddsToAnsiblesOwn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		project files
		env     []string
	}{
		"by default":      {project: files{"ansible.cfg": "[defaults]\n#callback_plugins = no\n[other]\ncallback_plugins = no\n"}},
		"under a home":    {project: files{"ansible.cfg": "[DEFAULT]\nhome = .home\n[defaults]\n"}},
		"from a variable": {project: files{"ansible.cfg": "[defaults]\ncallback_plugins = no\n"}, env: []string{"ANSIBLE_CALLBACK_PLUGINS=a:~/b"}},
		"from a file elsewhere": {
			project: files{
				"ansible.cfg": "[defaults]\ncallback_plugins = no\n",
				"conf/ansible.cfg": "[defaults] ; main\r\n  Callback_Plugins: ../a:b#c;d:~/e:$HOME/f:$SUB/g:{{CWD}}/h:/i%j ; ours\r\n" +
					"  ansible_managed = x\r\n\r\n    callback_plugins = no\r\n",
			},
			env: []string{"ANSIBLE_CONFIG=conf", "SUB=sub"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, c.project)
			files{"play.yml": ""}.write(t, j.dirs.Project)
			j.env = append(j.env, c.env...)
			callbackPath := func(env []string) string {
				output, err := j.command(append(slices.Clone(env), "ANSIBLE_FORCE_COLOR=0"), "ansible-config", "dump").Output()
				require.NoError(t, err)
				_, rest, _ := strings.Cut(string(output), "\nDEFAULT_CALLBACK_PLUGIN_PATH(")
				_, rest, _ = strings.Cut(rest, " = [")
				list, _, _ := strings.Cut(rest, "]\n")
				require.NotEmpty(t, list)
				return list
			}
			ours := "'" + filepath.Join(j.dirs.Private, "plugins", "callback") + "', "
			assert.Equal(t, ours+callbackPath(j.env), callbackPath(j.prepare().Env))
		})
	}
}

// BenchmarkOverhead alternates bare runs with ours, and reports the extra processor time.
func BenchmarkOverhead(b *testing.B) {
	for name, project := range map[string]files{
		"one host": {"hosts": localHosts, "play.yml": "- hosts: web1\n  gather_facts: false\n  tasks: [ping: {}, debug: {}]\n"},
		// With no task to run, following the hosts weighs as much as it ever can.
		"2000 hosts": {"hosts": "h[0001:2000]", "play.yml": "[{hosts: all, gather_facts: false, serial: 100}]"},
	} {
		b.Run(name, func(b *testing.B) {
			var bare, ours time.Duration
			for b.Loop() {
				j := newJob(b, project)
				cmd := j.command(j.env, "ansible-playbook", "-i", "hosts", "play.yml")
				require.NoError(b, cmd.Run())
				bare += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()

				j.useInventory("hosts")
				inv := j.prepare()
				cmd = j.command(inv.Env, inv.Argv...)
				require.NoError(b, cmd.Run())
				ours += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			b.ReportMetric(100*(float64(ours)/float64(bare)-1), "%extra-cpu")
		})
	}
}

package test

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/outlast-run/outlast/internal/testbed/inbox"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// exportSecret goes into each secret's file. It also opens the export's !vault.
const exportSecret = "a-secret-of-the-test"

// importExport writes the folder "imported", with no server, and fills in its secrets.
func (o *installation) importExport(inboxURL string) {
	export, err := os.ReadFile("testdata/awx_export.yaml")
	require.NoError(o.t, err)
	file := o.write("export.yaml", strings.NewReplacer("$DIR", o.dir, "$INBOX", inboxURL).Replace(string(export)))
	result := runCLI(o.t, o.dir, nil, "import", "awx", file)
	require.Zero(o.t, result.exitCode, result.stderr)
	assert.Contains(o.t, result.stdout, "Fill in 8 empty files")
	require.NoError(o.t, filepath.WalkDir(o.path("imported", "secrets"), func(path string, entry fs.DirEntry, err error) error {
		info, statErr := entry.Info()
		if err = cmp.Or(err, statErr); err != nil {
			return err
		}
		if assert.Zero(o.t, info.Mode()&0o077, path); info.Size() == 0 && !entry.IsDir() {
			return os.WriteFile(path, []byte(exportSecret+"\n"), 0o600)
		}
		return nil
	}))
}

func (o *installation) imported(name string) string {
	text, err := os.ReadFile(o.path("imported", name))
	require.NoError(o.t, err)
	return string(text)
}

func TestAnAWXExportImportsAppliesAndRuns(t *testing.T) {
	t.Parallel()
	o, chat := startUp(t), inbox.StartWeb(t, false)
	require.NoError(t, os.Mkdir(o.path("site"), 0o755))
	o.write("site/racks.ini", "rack1 ansible_connection=local\n")
	o.write("site/count.yml", "- {hosts: all, gather_facts: false, tasks: [debug: {msg: 'counted {{ inventory_hostname }}'}]}\n")
	o.write("site/show.yml", `
- hosts: all
  gather_facts: false
  tasks:
    - copy:
        dest: `+o.dir+`/{{ inventory_hostname }}.seen
        content: "{{ [greeting, replicas + 1, stage, db_password, billing_user, lookup('env', 'BILLING_TOKEN'), sealed, tier] | join('|') }}"
`)
	o.commit()
	o.importExport(chat.URL)
	assert.Empty(t, o.cliExits(0, "get", "all", "-o", "yaml").stdout, "an import applies nothing")
	assert.Contains(t, o.cliExits(2, "import", "awx", "export.yaml").stderr, "imported is not empty")

	assert.NotContains(t, o.imported("report.txt"), ": inventory\n", "no schedule has one of its own")

	password := o.write("imported/users.yaml", o.imported("users.yaml")+"password: "+exportSecret+"\n")
	applied := o.cliExits(0, "apply", "-f", filepath.Dir(password)).stdout
	assert.Equal(t, 27, strings.Count(applied, "created"), applied)
	assert.Regexp(t, `(?s)nightly \(Deploy / shop\).*disabled.*nightly \(site\).*disabled`, o.cliExits(0, "schedules").stdout)

	// The team's member has the roles that they had, and no others.
	token := strings.TrimSpace(o.cliExits(0, "token", "create", "on-call").stdout)
	assert.Equal(t, 404, o.restAs(token, "POST", "/v1/jobs", `{"template": "Count racks"}`).status)
	launched := o.restAs(token, "POST", "/v1/jobs", `{"template": "Release"}`)
	require.Equal(t, 200, launched.status, launched.body)
	id := gjson.Get(launched.body, "id").Int()
	nodeJob := func(name string) (job int64) {
		await(t, "the node "+name, func() bool {
			for _, node := range o.job(id).Nodes {
				if node.Id == name {
					job = node.JobId
				}
			}
			return job != 0 || o.job(id).Finished != nil
		})
		require.NotZero(t, job, o.job(id).Explanation)
		return job
	}
	assert.Contains(t, o.output(o.succeeds(nodeJob("count")).Id), "counted rack1")
	approval := nodeJob("Ship it?")
	await(t, "the approval to be taken", func() bool {
		return o.restAs(token, "POST", fmt.Sprintf("/v1/jobs/%d:approve", approval), "{}").status == 200
	})
	o.becomes(id, outlastv1.JobStatus_successful)

	assert.Equal(t, []string{"hello", "web1|6|test|" + exportSecret + "|shop-user|" + exportSecret + "|opened|web"}, o.lines("web1.seen"))
	assert.NoFileExists(t, o.path("web2.seen"), "the node's limit holds")
	told := chat.Taken.Await(1)[0]
	assert.Equal(t, "Deploy / shop is done", told.Body.Get("said").String())
	assert.Equal(t, "shop", told.Header.Get("X-Team"))
}

// awxGives is the export's inventory "lab" as AWX hands it to Ansible: the output of a script.
const awxGives = `{
  "all": {"vars": {"ansible_connection": "local", "mode": 420, "flag": true, "word": "yes", "map": {"z": 1, "a": 2}},
          "hosts": ["010"], "children": ["shop", "web", "no", "empty"]},
  "shop": {"children": ["web"], "vars": {"tier": "shop"}},
  "web": {"hosts": ["web2", "web1"], "vars": {"tier": "web"}},
  "no": {"hosts": ["web1"]},
  "_meta": {"hostvars": {
    "010": {},
    "web1": {"sealed": {"__ansible_vault": %q}, "text": "two\n  lines\n"},
    "web2": {"big": 9007199254740993, "huge": 1e30, "one": 1.0, "raw": {"__ansible_unsafe": "{{ raw }}"}, "time": "12:30", "city": "東京", "none": null}
  }}
}`

func TestAnImportedInventoryIsTheSameToAnsible(t *testing.T) {
	t.Parallel()
	o := &installation{t: t, dir: scratch(t)}
	o.importExport("https://chat.example.com")
	list := func(inventory string) string {
		cmd := exec.CommandContext(t.Context(), "ansible-inventory", "--list", "-i", inventory)
		cmd.Dir, cmd.Env = o.dir, cleanEnv("ANSIBLE_INVENTORY_UNPARSED_FAILED=1", "LC_ALL=C.UTF-8")
		output, err := cmd.Output()
		require.NoError(t, err)
		return string(output)
	}
	imported := list("imported/inventories/ops-berlin/lab.yml")
	sealed := gjson.Get(imported, "_meta.hostvars.web1.sealed.__ansible_vault").String()
	require.Contains(t, sealed, "$ANSIBLE_VAULT;")
	o.write("given.json", fmt.Sprintf(awxGives, sealed))
	require.NoError(t, os.Chmod(o.write("awx.sh", "#!/bin/sh\ncat given.json\n"), 0o700))
	assert.Equal(t, list("./awx.sh"), imported)
	assert.Contains(t, o.imported("inventories/ops-berlin/lab.yml"), "z: 1\n      a: 2", "the order of keys, which that output sorts")
	assert.Contains(t, list("imported/inventories/ops-berlin/lab.disabled.yml"), `"rack": 4`)
}

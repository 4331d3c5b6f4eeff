package ansible

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

func TestSlicesAndOnlyHosts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		number, count int32
		limit         string
		only          []string
		want, note    string
	}{
		"a slice":               {number: 2, count: 3, want: "b e localhost"},
		"a slice then limit":    {number: 1, count: 2, limit: "web:!a", want: "c"},
		"an emptied slice":      {number: 2, count: 2, limit: "db", note: "slice 2 of 2 has none of the hosts"},
		"only some":             {only: []string{"a", "e", "web", "*"}, want: "a e", note: "not in the inventory: *, web"},
		"only within limit":     {only: []string{"a", "e"}, limit: "web", want: "a"},
		"only within a slice":   {only: []string{"a", "b", "localhost"}, number: 1, count: 2, want: "a localhost"},
		"only a host that left": {only: []string{"gone"}, note: "not in the inventory: gone"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check := fmt.Sprintf(`tasks: [{assert: {that: ["ansible_limit | default('') == '%s'", "groups.all | length == 5"]}}]`, c.limit)
			j := fleetJob(t, "hosts: localhost, "+check, "hosts: all, tasks: [{meta: refresh_inventory}]", "hosts: all, "+check)
			j.playbook.SliceNumber, j.playbook.SliceCount, j.playbook.Limit, j.playbook.OnlyHosts = c.number, c.count, c.limit, c.only
			r := j.succeed()
			assert.Equal(t, c.want, r.standings())
			assert.Len(t, r.named("runner_on_ok"), len(strings.Fields(c.want)))
			assert.Equal(t, c.note == "", len(r.Notes) == 0)
			assert.Contains(t, strings.Join(r.Notes, ""), c.note)
			if c.want == "" {
				assert.Contains(t, r.Explanation, c.note)
			}
		})
	}
}

func TestOnlyHostsAreNamesNotPatterns(t *testing.T) {
	t.Parallel()
	odd := []string{"!a", "&b", "@c", "a b", "a,b", "fe80::1", "h*", "web", "~h.*", "é"}
	hosts := append([]string{"a", "b"}, odd...)
	only := odd
	for i := range 3000 {
		hosts = append(hosts, fmt.Sprintf("host-%d", i))
		only = append(only, fmt.Sprintf("a-host-that-has-left-the-inventory-since-the-first-run-%d", i))
	}
	j := fleetJob(t, "hosts: all, tasks: [{debug: {}}]")
	j.playbook.Inventory[0].Content = `#!/bin/sh
echo '{"_meta": {"hostvars": {}}, "web": ["` + strings.Join(hosts, `","`) + `"]}'`
	j.playbook.OnlyHosts = only
	assert.Equal(t, strings.Join(odd, " "), j.succeed().standings())
}

func TestNothingRunsIfThePluginIsNotLoaded(t *testing.T) {
	t.Parallel()
	j := fleetJob(t, "hosts: all, tasks: [{debug: {}}]")
	j.playbook.OnlyHosts, j.bin = []string{"a"}, t.TempDir()
	files{"ansible-playbook": "#!/bin/sh\nunset ANSIBLE_INVENTORY_ENABLED\nexec ansible-playbook \"$@\"\n"}.write(t, j.bin)
	r := j.run()
	assert.NotZero(t, r.exit)
	assert.Empty(t, r.named("runner_on_start"))
	assert.Contains(t, r.Explanation, "plugin-was-not-loaded")
}

func TestListHostsAsAtTheStart(t *testing.T) {
	t.Parallel()
	j := fleetJob(t, "hosts: all, tasks: [{add_host: {name: f}}]")
	j.playbook.ListHosts, j.playbook.Limit = true, "a"
	r := j.succeed()
	assert.JSONEq(t, `{"hosts": ["a", "b", "c", "d", "e"], "groups": [{"name": "web", "hosts": [0, 1, 2, 3]}, {"name": "db", "hosts": [4]}]}`,
		protojson.Format(r.Listing))
	assert.False(t, r.Volatile)
}

func TestInventoryPartsAreReadInOrder(t *testing.T) {
	t.Parallel()
	j := newJob(t, files{"play.yml": listHosts, "hosts": "a note=project\nb note=project\nc note=project\n"})
	other := t.TempDir()
	files{"hosts": "b note=other\nc note=other\nd note=other\n"}.write(t, other)
	j.dirs.Archives = map[string]string{"project": j.dirs.Project, "other": other}
	j.playbook.Inventory = []*clusterv1.InventoryPart{
		{Content: "a note=first\ne note=first"}, {Archive: "project", Path: "hosts"}, {Archive: "other", Content: "c note=last"},
	}
	assert.JSONEq(t, `{"a": [["ungrouped"], "project"], "b": [["ungrouped"], "other"], "c": [["ungrouped"], "last"],
		"d": [["ungrouped"], "other"], "e": [["ungrouped"], "first"]}`, string(j.succeed().Artifacts))
}

func adHoc(t *testing.T, module, args string) *job {
	j := newJob(t, nil)
	j.playbook.Path, j.playbook.ModuleName, j.playbook.ModuleArgs, j.playbook.Limit = "", module, args, "web1"
	return j
}

func TestAdHocArgumentsAreNeverTemplates(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ module, args, field, want string }{
		{"command", `echo --format '{{.Names}}' a=b`, "stdout", "--format {{.Names}} a=b"},
		{"ansible.builtin.shell", `x=abc; echo ${#x} "{{ 1 + 1 }}" $PWD chdir=/`, "stdout", "3 {{ 1 + 1 }} /"},
		{"ping", `data="{{ 1 + 1 }} {% x"`, "ping", "{{ 1 + 1 }} {% x"},
		{"debug", `{"msg": "{{ 1 + 1 }}"}`, "msg", "{{ 1 + 1 }}"},
	} {
		t.Run(c.module, func(t *testing.T) {
			t.Parallel()
			r := adHoc(t, c.module, c.args).succeed()
			assert.Equal(t, c.want, r.named("runner_on_ok").only(t).res()[c.field])
			assert.Contains(t, r.text(), c.want)
			assert.Equal(t, "web1", r.standings())
			assert.NotContains(t, strings.Join(append(r.inv.Argv, r.inv.Env...), " "), c.args)
		})
	}
}

func TestFailedAdHocCommandSaysWhy(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ module, args, want string }{
		{"fail", "msg=no", `web1 failed at the task "fail": no`},
		{"absent", "", "absent"},
		{"command", " ", "needs arguments"},
		{"shell", "touch ran; echo it's", "a quote that is never closed"},
	} {
		t.Run(c.module, func(t *testing.T) {
			t.Parallel()
			j := adHoc(t, c.module, c.args)
			r := j.run()
			assert.NotZero(t, r.exit)
			assert.Contains(t, r.Explanation, c.want)
			_, err := os.Stat(filepath.Join(j.dirs.Project, "ran"))
			require.ErrorIs(t, err, os.ErrNotExist)
		})
	}
}

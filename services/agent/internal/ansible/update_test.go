package ansible

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

// update makes the job an inventory update of paths in its project.
func (j *job) update(export bool, paths ...string) *clusterv1.InventoryUpdate {
	update := &clusterv1.InventoryUpdate{Export: export}
	for _, path := range paths {
		update.Inventory = append(update.Inventory, &clusterv1.InventoryPart{Archive: "digest", Path: path})
	}
	j.dirs.Archives = map[string]string{"digest": j.dirs.Project}
	j.order.Work = &clusterv1.WorkOrder_InventoryUpdate{InventoryUpdate: update}
	return update
}

func (j *job) useExportOf(update *job) {
	j.dirs.Archives = map[string]string{"export": ExportFolder(update.dirs.Private)}
	j.playbook.Inventory = []*clusterv1.InventoryPart{{Archive: "export", Path: "."}}
}

func (j *job) exported() string {
	var all strings.Builder
	require.NoError(j.t, filepath.WalkDir(ExportFolder(j.dirs.Private), func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		all.Write(content)
		return err
	}))
	return all.String()
}

// seen is what the playbook of testdata/sources saw, with the order of keys and the form of numbers.
func (r result) seen(t *testing.T) string {
	lines := []string{string(r.Artifacts)}
	for _, event := range r.named("runner_item_on_ok") {
		var data struct{ Res map[string]json.RawMessage }
		require.NoError(t, json.Unmarshal(event.GetEventData(), &data))
		name := fmt.Sprint(event.res()["item"])
		lines = append(lines, fmt.Sprintf("%s %q:%s", event.data["host"], name, data.Res[name]))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestExportIsTheLiveSource(t *testing.T) {
	t.Parallel()
	live := newJobFrom(t, "sources", "inventory")
	want := live.succeed().seen(t)
	for _, part := range []string{
		`"v_template":"web1!"`, `"v_unsafe":"{{ 1 + 1 }}"`, `"v_script_unsafe":"{{ 2 + 2 }}"`, "inline-secret locked-secret",
		`"v_level":"group_vars/all"`, `"v_playbook":"playbook"`, `"v_priority":"early"`, `"empty":[]`, `"db:5432"`,
	} {
		require.Contains(t, want, part)
	}

	update := newJobFrom(t, "sources", "inventory")
	update.update(true, "inventory")
	require.NoError(t, os.Remove(filepath.Join(update.dirs.Project, "vault-password")))
	r := update.succeed()
	assert.True(t, r.Volatile)
	assert.Contains(t, r.text(), "web: 2 hosts\n")
	for _, secret := range []string{"inline-secret", "locked-secret", update.dirs.Project} {
		assert.NotContains(t, update.exported(), secret)
	}

	later := newJobFrom(t, "sources", "inventory")
	require.NoError(t, os.RemoveAll(filepath.Join(later.dirs.Project, "inventory")))
	later.useExportOf(update)
	later.playbook.ListHosts = true
	later.env = append(later.env, "ANSIBLE_INVENTORY_ENABLED=script")
	again := later.succeed()
	assert.Equal(t, want, again.seen(t))
	assert.ElementsMatch(t, r.Listing.GetHosts(), again.Listing.GetHosts())
	assert.False(t, again.Volatile)

	// Without Outlast, only a name that looks like a pattern is read otherwise.
	cmd := later.command(append(update.env, "ANSIBLE_SHOW_CUSTOM_STATS=1"), filepath.Join(otherAnsible, "ansible-playbook"), "-i", ExportFolder(update.dirs.Private), "-l", "web1", "play.yml")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	for _, part := range []string{`"v_unsafe": "{{ 1 + 1 }}"`, `"v_template": "web1!"`, "inline-secret locked-secret", `"v_digits": "0644"`} {
		assert.Contains(t, string(output), part)
	}
}

func TestListingNeedsNoVaultPassword(t *testing.T) {
	t.Parallel()
	j := newJobFrom(t, "sources", "inventory")
	j.update(false, "inventory/10-static.yml")
	j.env = append(j.env, "ANSIBLE_VAULT_PASSWORD_FILE=absent", "ANSIBLE_VAULT_IDENTITY_LIST=a@absent,b@prompt", "ANSIBLE_RUN_VARS_PLUGINS=start")
	r := j.succeed()
	assert.JSONEq(t, `{"hosts": ["web2", "web1"], "groups": [{"name": "site", "children": ["web", "empty"]},
		{"name": "web", "hosts": [0, 1]}, {"name": "empty"}, {"name": "early", "hosts": [1]}, {"name": "late", "hosts": [1]}]}`, protojson.Format(r.Listing))
	assert.False(t, r.Volatile)
	assert.NoDirExists(t, ExportFolder(j.dirs.Private))
}

func TestEncryptedSourceIsExportedEncrypted(t *testing.T) {
	t.Parallel()
	update := newJobFrom(t, "sources", "inventory")
	update.update(true, "encrypted/hosts.yml")
	assert.Equal(t, []string{"hidden"}, update.succeed().Listing.GetHosts())
	assert.NotContains(t, update.exported(), "whole-secret")

	later := newJobFrom(t, "sources", "inventory")
	later.useExportOf(update)
	assert.Contains(t, string(later.succeed().Artifacts), "whole-secret")
}

func TestConstruction(t *testing.T) {
	t.Parallel()
	locked, err := os.ReadFile("testdata/sources/inventory/group_vars/web/vault.yml")
	require.NoError(t, err)
	update := newJob(t, files{
		"east/hosts": "[web]\na state=up\nb state=down\n", "east/group_vars/web.yml": "{zone: east, note: east}", "east/host_vars/b": "dropped: true",
		"west/hosts": "[web]\nc\n", "west/group_vars/web/main.yml": "note: west", "west/host_vars/c.yml": "state: up",
		"west/group_vars/locked": string(locked), "west/more": "[locked]\nd\n",
	})
	update.update(true, "east/hosts", "west").Construction = &clusterv1.Construction{
		SourceVars: "groups: {up: state | default('') == 'up'}\nkeyed_groups: [{key: zone, prefix: in}]", Limit: "up:&web",
	}
	r := update.succeed()
	assert.Equal(t, []string{"a", "c"}, r.Listing.GetHosts())
	assert.False(t, r.Volatile)
	assert.Regexp(t, `cannot use the encrypted variables in\s+west/group_vars/locked`, r.text())
	assert.NotContains(t, update.exported(), "dropped")

	later := newJob(t, files{"play.yml": listHosts})
	later.useExportOf(update)
	assert.JSONEq(t, `{"a": [["in_east", "up", "web"], "west"], "c": [["in_east", "up", "web"], "west"]}`, string(later.succeed().Artifacts))
}

func TestFailedUpdateSaysWhy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ source, rules, want string }{
		"a broken file":    {"web:\n  hosts: [unclosed\n", "", "correct it until `ansible-inventory --list` reads it"},
		"a failing script": {"#!/bin/sh\necho no token >&2; exit 1", "", "correct it until"},
		"a strict rule":    {"all: {hosts: {a: }}", "{strict: true, compose: {x: absent}}", "'absent' is undefined"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, files{"source.yml": c.source})
			j.update(true, "source.yml").Construction = &clusterv1.Construction{SourceVars: c.rules}
			r := j.run()
			assert.NotZero(t, r.exit)
			assert.Contains(t, r.Failure+r.Explanation, c.want)
			assert.NotContains(t, r.Failure+r.Explanation, j.dirs.Private)
			assert.Nil(t, r.Listing)
		})
	}
}

package hosts

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

const inventoryFile = `
lone
web1.example.org
fe80::1
[web]
web1
web2
both
[db]
db1
both
10.0.0.1
[empty]
[prod:children]
web
db
[top:children]
prod
`

var listing = []*storev1.HostGroups{
	{Hosts: []string{"lone", "web1.example.org", "fe80::1", "web1", "web2", "both"}, Groups: []*storev1.HostGroup{
		{Name: "web", Hosts: []int32{3, 4, 5}}, {Name: "prod", Children: []string{"web"}}, {Name: "empty"},
	}},
	{Hosts: []string{"db1", "both", "10.0.0.1"}, Groups: []*storev1.HostGroup{
		{Name: "db", Hosts: []int32{0, 1, 2}}, {Name: "prod", Children: []string{"db"}}, {Name: "top", Children: []string{"prod"}},
	}},
}

// oracle prints the hosts that Ansible's own inventory manager leaves under each limit.
const oracle = `
import json, sys
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.plugins import loader
getattr(loader, "init_plugin_loader", lambda: None)()
inventory, answers = InventoryManager(DataLoader(), sources=[sys.argv[1]]), []
for limit in json.load(sys.stdin):
    inventory.clear_pattern_cache()
    inventory.subset(limit or None)
    answers.append(sorted(host.name for host in inventory.get_hosts("all")))
json.dump(answers, sys.stdout)
`

func askAnsible(t *testing.T, limits []string) (answers [][]string) {
	playbook, err := exec.LookPath("ansible-playbook")
	require.NoError(t, err, "install ansible-core")
	script, err := os.ReadFile(playbook)
	require.NoError(t, err)
	shebang, _, _ := strings.Cut(strings.TrimPrefix(string(script), "#!"), "\n")
	python := strings.Fields(shebang)
	path := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(path, []byte(inventoryFile), 0o600))
	input, err := json.Marshal(limits)
	require.NoError(t, err)
	command := exec.Command(python[0], append(python[1:], "-c", oracle, path)...)
	command.Stdin, command.Stderr = strings.NewReader(string(input)), t.Output()
	output, err := command.Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(output, &answers))
	return answers
}

func TestReachIsAnsiblesOrElseWider(t *testing.T) {
	exact := []string{"", "fe80::1", "web1:22", "web db", " web , db1 ", "web1,", "!web", "&db", "all:!all", "web;db",
		"web*:2024", "!web:22", "~web:22", `~web\d{,2}`, `~web\d{1}`}
	terms := strings.Fields(`all * ungrouped web db prod top empty nothing web1 both lone web* *1 w?b? *.example.org web1.example.org 10.0.0.1 10.* ~web\d ~.*1$ ~(db|lo) ~pro`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 600 {
		var pieces []string
		for range 1 + random.IntN(4) {
			pieces = append(pieces, []string{"", "", "!", "&"}[random.IntN(4)]+terms[random.IntN(len(terms))])
		}
		exact = append(exact, strings.Join(pieces, []string{",", ":"}[random.IntN(2)]))
	}
	wider := []string{"web[0]", "web[0:1],db1", "w[e]b1", "all,!web[1]", "~web(?!1)", `~web\d\Z`, "~w[e]b", "!~web(?=1)", "fe80::1*", "fe80::?"}

	inventory, answers := New(listing...), askAnsible(t, append(exact, wider...))
	for i, limit := range exact {
		assert.ElementsMatch(t, answers[i], inventory.Reach(limit), limit)
	}
	for i, limit := range wider {
		assert.Subset(t, inventory.Reach(limit), answers[len(exact)+i], limit)
	}
	for _, limit := range []string{"@retry.txt", "::1%x:web", "fe80::1%eth0", "1:2:3:4:5:6:1.2.3.4%x:web"} {
		assert.Equal(t, inventory.Names(), inventory.Reach(limit), limit)
	}
}

func TestALimitThatWouldTakeLongReachesAll(t *testing.T) {
	inventory := New(listing...)
	for limit, exact := range map[string]bool{
		strings.Repeat("web*,", 100):                 true,
		strings.Repeat("web*,", 101):                 false,
		strings.Repeat("web,", 101):                  false,
		strings.Repeat("&web1,", 101):                false,
		strings.Repeat("web1,gone,!db1,", 1000):      true,
		"web" + strings.Repeat("*", 1000):            true,
		"web" + strings.Repeat("*", 4000):            false,
		"~web" + strings.Repeat("(?:x?y?){1000}", 2): false,
	} {
		assert.Equal(t, exact, !slices.Equal(inventory.Names(), inventory.Reach(limit)), "%.40s, of %d bytes", limit, len(limit))
	}
}

func FuzzReach(f *testing.F) {
	pieces := []string{"web", "db1", "all", "prod", "*", "?", ",", ":", " ", "!", "&", "~", "(", ")", "|", "[", "@", `\d`, "{2}", ".", "22", "\xff"}
	random := rand.New(rand.NewPCG(3, 4))
	for range 60 {
		var limit strings.Builder
		for range random.IntN(7) {
			limit.WriteString(pieces[random.IntN(len(pieces))])
		}
		f.Add(limit.String())
	}
	for _, limit := range []string{"*\xff", "!", "&,!", "fe80::1", "web*:2024", "~a)|(b", "prod,!web,&db"} {
		f.Add(limit)
	}
	inventory := New(listing...)
	f.Fuzz(func(t *testing.T, limit string) {
		reached := inventory.Reach(limit)
		require.True(t, slices.IsSorted(reached))
		require.Subset(t, inventory.Names(), reached)
		if _, understood := inventory.parse(limit); !understood {
			require.Equal(t, inventory.Names(), reached)
			return
		}

		patterns := split(limit)
		slices.Reverse(patterns)
		reordered := strings.Join(patterns, ",") + ","
		require.Equal(t, reached, inventory.Reach(reordered), "neither the order of its patterns nor their separator matters")
		others := slices.DeleteFunc(reached, func(name string) bool { return name == "both" })
		require.ElementsMatch(t, others, inventory.Reach(reordered+"!both"), "an exclusion takes just its host")
	})
}

func TestSlicesShareHostsOutInTurn(t *testing.T) {
	names := []string{"a", "b", "c", "d", "e"}
	assert.Equal(t, [][]string{{"a", "c", "e"}, {"b", "d"}}, [][]string{Slice(names, 1, 2), Slice(names, 2, 2)})
}

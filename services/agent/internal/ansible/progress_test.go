package ansible

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
)

const fleet = `
[web]
a
b
c
d
[db]
e
[all:vars]
ansible_connection=local
`

// fleetJob runs plays, given as YAML mappings without their braces, on the fleet.
func fleetJob(t testing.TB, plays ...string) *job {
	j := newJob(t, files{"play.yml": "- {gather_facts: false, " + strings.Join(plays, "}\n- {gather_facts: false, ") + "}\n"})
	j.playbook.Inventory[0].Content = fleet
	return j
}

// standings lists the hosts, with "!" after one that failed and "?" after another unfinished one.
func (r result) standings() string {
	var hosts []string
	for _, host := range r.HostResults.GetHosts() {
		mark := map[[2]bool]string{{true, true}: "!", {false, true}: "?", {true, false}: "(failed, yet finished)"}
		hosts = append(hosts, host.GetHostName()+mark[[2]bool{host.GetFailed(), host.GetUnfinished()}])
	}
	return strings.Join(hosts, " ")
}

func on(host, task string) string {
	return fmt.Sprintf(`{%s, when: "inventory_hostname == '%s'"}`, task, host)
}

func TestUnfinishedHosts(t *testing.T) {
	t.Parallel()
	const (
		work   = "{debug: {}}"
		fail   = "fail: {}"
		dbPlay = "hosts: db, tasks: [{debug: {}}]"
		dark   = "ping: {}, vars: {ansible_connection: ssh, ansible_ssh_executable: ./no-ssh}"
	)
	for name, c := range map[string]struct {
		plays []string
		want  string
	}{
		"failed and unreachable": {[]string{"hosts: web, tasks: [" + on("a", fail) + "," + on("b", dark) + "," +
			on("c", fail+", ignore_errors: true") + "," + on("d", dark+", ignore_unreachable: true") + "]", dbPlay}, "a! b! c d e"},
		"any_errors_fatal": {[]string{"hosts: web, serial: [1, 2], any_errors_fatal: true, tasks: [" + on("b", fail) + "," + work + "]", dbPlay}, "a b! c? d? e?"},
		"max_fail_percentage on the last task": {
			[]string{"hosts: web, serial: 3, max_fail_percentage: 10, tasks: [" + on("a", "meta: end_host") + "," + on("b", fail) + "]"}, "a b! c? d?"},
		"a whole batch fails with a later play for all": {[]string{"hosts: web, serial: 1, tasks: [" + on("b", fail) + "]", "hosts: 'a,e', tasks: []"}, "a? b! c? d? e?"},
		"rescued or ended in a rescue": {
			[]string{"hosts: web, tasks: [{block: [" + on("a", fail) + "," + on("b", fail) + "], rescue: [" + on("b", "meta: end_host") + "]}," + work + "]"}, "a b c d"},
		"end_play spares later batches": {[]string{"hosts: web, serial: 2, tasks: [" + on("b", fail) + ", {meta: end_play}, {fail: {}}]", dbPlay}, "a b! c d e"},
		"run_once fails for all":        {[]string{"hosts: web, tasks: [{fail: {}, run_once: true}," + work + "]"}, "a! b? c? d?"},
		"end_play in a rescue":          {[]string{"hosts: web, serial: 2, tasks: [{block: [{fail: {}}], rescue: [{meta: end_play}]}," + work + "]"}, "a b c d"},
		"a handler fails": {
			[]string{"hosts: web, tasks: [{debug: {}, changed_when: true, notify: h}], handlers: [" + on("c", "name: h, "+fail) + "]"}, "a b c! d"},
		"free": {[]string{"hosts: web, strategy: free, tasks: [" + work + "," + on("d", fail) + "]"}, "a b c d!"},
		"a group made on the way": {
			[]string{"hosts: web, serial: 1, tasks: [" + on("a", "group_by: {key: late}") + "," + on("c", fail) + "]", "hosts: late, tasks: []"}, "a? b c! d?"},
		"a later play's hosts are a variable": {[]string{"hosts: a, tasks: [{fail: {}}]", "hosts: '{{ next }}', vars: {next: db}, tasks: []"}, "a! e?"},
		"a later play's hosts are unknown":    {[]string{"hosts: a, tasks: [{fail: {}}]", "hosts: '{{ hostvars.a.next }}', tasks: []"}, "a! b? c? d? e?"},
		"and become known":                    {[]string{"hosts: a, tasks: [{set_fact: {next: db}}]", "hosts: '{{ hostvars.a.next }}', tasks: []"}, "a e"},
		"stopped at a prompt":                 {[]string{"hosts: a, tasks: [" + work + "]", "hosts: b, tasks: [{pause: {}}]", dbPlay}, "a b? e?"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := fleetJob(t, c.plays...)
			files{"no-ssh": "#!/bin/sh\nexit 255\n"}.write(t, j.dirs.Project)
			assert.Equal(t, c.want, j.run().standings())
		})
	}
}

func TestHostResultsHaveTheRecapsCounts(t *testing.T) {
	t.Parallel()
	r := fleetJob(t, `hosts: a, tasks: [{debug: {}, changed_when: true}, {debug: {}, when: false}, {fail: {}, ignore_errors: true},
		{block: [{fail: {}}], rescue: [{debug: {}}]}, {fail: {}}]`).run()
	require.Len(t, r.HostResults.GetHosts(), 1)
	assert.JSONEq(t, `{"hostName": "a", "ok": 3, "changed": 1, "failures": 1, "skipped": 1, "rescued": 1, "ignored": 1, "failed": true, "unfinished": true}`,
		protojson.Format(r.HostResults.GetHosts()[0]))
}

func TestLookingAheadLeavesNoTrace(t *testing.T) {
	t.Parallel()
	j := fleetJob(t, "hosts: a, tasks: [{add_host: {name: f, groups: new}}]", "hosts: new, tasks: [{debug: {}}]", "hosts: absent, tasks: []")
	r := j.succeed()
	assert.Equal(t, "a f", r.standings())
	assert.NotContains(t, r.text(), "ignoring: new")
	assert.Contains(t, r.text(), "ignoring: absent")
}

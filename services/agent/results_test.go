//go:build linux

package agent

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/outlast-run/outlast/internal/facts"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

func (n *node) decode(content *storev1.Content, into proto.Message) {
	data := content.GetInline()
	if content.GetDigest() != "" {
		data = n.server.blob(content.GetDigest())
	}
	require.NoError(n.t, proto.Unmarshal(data, into))
}

func inventoryUpdate(project, path string) *clusterv1.WorkOrder {
	update := &clusterv1.InventoryUpdate{Export: true, Inventory: []*clusterv1.InventoryPart{{Archive: project, Path: path}}}
	return in(project, &clusterv1.WorkOrder{Work: &clusterv1.WorkOrder_InventoryUpdate{InventoryUpdate: update}})
}

func TestInventoryUpdateOutlastsItsAgent(t *testing.T) {
	n := newNode(t)
	var names []string
	for i := range 2000 {
		names = append(names, fmt.Sprintf("host%d", i))
	}
	project := n.archive(map[string]string{
		"cloud.sh": "#!/bin/sh\necho $$ >$HOME/asked; " + gate("go") + `echo '{"_meta": {"hostvars": {}}, "web": {"vars": {"zone": "'$CLOUD'"}, "hosts": ["` + strings.Join(names, `","`) + `"]}}'`,
		"site.yml": `[{hosts: host7, gather_facts: false, tasks: [{set_stats: {data: {zone: "{{ hostvars.host7.zone }}"}}}]}]`,
	})
	order := inventoryUpdate(project, "cloud.sh")
	order.Env = map[string]string{"CLOUD": "east"}
	job := n.assign(order)
	n.pid("asked")
	n.kill()
	n.open("go")
	n.start()
	fetched, listing := job.ends(successful).GetFetched(), &storev1.HostGroups{}
	n.decode(fetched.GetHosts(), listing)
	assert.NotEmpty(t, fetched.GetHosts().GetDigest())
	assert.Equal(t, names, listing.GetHosts())
	assert.True(t, fetched.GetVolatile())
	assert.Equal(t, "all: 2000 hosts\nweb: 2000 hosts\n", job.output())

	ending := n.assign(playbook(project, &clusterv1.InventoryPart{Archive: fetched.GetArchive(), Path: "."})).ends(successful)
	assert.JSONEq(t, `{"zone": "east"}`, string(ending.GetArtifacts().GetInline()))
	n.awaitNothingLeft()
}

func TestInventoryUpdateIsStoppedLikeAnyJob(t *testing.T) {
	n := newNode(t)
	project := n.archive(map[string]string{"stuck.sh": "#!/bin/sh\necho $$ >$HOME/script; exec sleep 600"})
	job := n.assign(inventoryUpdate(project, "stuck.sh"))
	script := n.pid("script")
	job.cancel()
	assert.Nil(t, job.ends(canceled).GetFetched())
	assert.False(t, alive(script))

	order := inventoryUpdate(project, "stuck.sh")
	order.Timeout = durationpb.New(100 * time.Millisecond)
	assert.Contains(t, n.assign(order).ends(failed).GetExplanation(), "timed out")
	order = inventoryUpdate(project, "stuck.sh")
	order.Env = map[string]string{"PATH": "/nowhere"}
	assert.Contains(t, n.assign(order).ends(errored).GetExplanation(), "install ansible-core on node n1")
	n.awaitNothingLeft()
}

func TestCanceledPlaybookHasItsResults(t *testing.T) {
	n := newNode(t)
	project := n.archive(map[string]string{"site.yml": `
- hosts: all
  gather_facts: false
  serial: 2
  tasks:
    - set_fact: {cacheable: true, visited: true}
    - {meta: end_host, when: inventory_hostname == 'h0003'}
    - {raw: 'echo $$ >$HOME/stuck; sleep 600', when: inventory_hostname == 'h0004'}
- {hosts: h0001, gather_facts: false}
`})
	order := playbook(project, &clusterv1.InventoryPart{Content: "h[0001:2000] ansible_connection=local"})
	order.GetPlaybook().UseFactCache, order.GetPlaybook().ListHosts = true, true
	job := n.assign(order)
	n.pid("stuck")
	job.cancel()
	ending, results, listing := job.ends(canceled), &storev1.HostResults{}, &storev1.HostGroups{}

	n.decode(ending.GetHostResults(), results)
	require.Len(t, results.GetHosts(), 2000)
	var finished, cached []string
	for _, host := range results.GetHosts() {
		if !host.GetUnfinished() {
			finished = append(finished, host.GetHostName())
		}
	}
	assert.Equal(t, []string{"h0002", "h0003"}, finished)
	n.decode(ending.GetFetched().GetHosts(), listing)
	assert.Len(t, listing.GetHosts(), 2000)
	for entry, err := range facts.Read(bytes.NewReader(n.server.blob(ending.GetFacts()))) {
		require.NoError(t, err)
		cached = append(cached, entry.Host)
	}
	assert.Equal(t, []string{"h0001", "h0002", "h0003", "h0004"}, cached)

	order = playbook("", &clusterv1.InventoryPart{Content: "h0004"})
	next := order.GetPlaybook()
	next.UseFactCache, next.Facts, next.ModuleName, next.ModuleArgs = true, ending.GetFacts(), "debug", "var=visited"
	job = n.assign(order)
	assert.Empty(t, job.ends(successful).GetFacts(), "nothing changed")
	assert.Contains(t, job.output(), `"visited": true`)
	n.awaitNothingLeft()
}

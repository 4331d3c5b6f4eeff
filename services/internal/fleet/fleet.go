// Package fleet decides which node a job goes to. Loads and the time arrive as arguments.
//
// Only placement runs it. It lies outside that service so that the queue can be tested together with it.
package fleet

import (
	"cmp"
	"slices"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Fleet is the nodes, by group, and the groups' limits. Its zero value is not ready: use New.
type Fleet struct {
	nodes  map[string]*storev1.Node
	groups map[string]*group
}

type group struct {
	name   string
	limits *outlastv1.InstanceGroup
	// members is sorted by name. counters holds the group's own two, and then one for each member.
	members  []*storev1.Node
	counters []string
}

const groupCounters = 2

// New returns a fleet with no node.
func New() *Fleet {
	return &Fleet{nodes: map[string]*storev1.Node{}, groups: map[string]*group{}}
}

func (f *Fleet) group(name string) *group {
	if f.groups[name] == nil {
		f.groups[name] = &group{name: name, counters: []string{"jobs/" + name, "forks/" + name}}
	}
	return f.groups[name]
}

// SetLimits takes nil for a group with no definition.
func (f *Fleet) SetLimits(name string, limits *outlastv1.InstanceGroup) {
	f.group(name).limits = limits
}

// SetNode takes nil for a node that is gone.
func (f *Fleet) SetNode(name string, node *storev1.Node) {
	find := func(g *group) int {
		i, _ := slices.BinarySearchFunc(g.members, name, func(member *storev1.Node, name string) int { return cmp.Compare(member.Name, name) })
		return i
	}
	for _, groupName := range f.nodes[name].GetGroups() {
		g := f.group(groupName)
		i := find(g)
		g.members, g.counters = slices.Delete(g.members, i, i+1), slices.Delete(g.counters, groupCounters+i, groupCounters+i+1)
	}
	delete(f.nodes, name)
	if node == nil {
		return
	}
	f.nodes[name] = node
	for _, groupName := range node.Groups {
		g := f.group(groupName)
		i := find(g)
		g.members, g.counters = slices.Insert(g.members, i, node), slices.Insert(g.counters, groupCounters+i, "node/"+name)
	}
}

// counters lists those whose loads matter to some groups.
func (f *Fleet) counters(groups []string) (counters []string) {
	for _, name := range groups {
		counters = append(counters, f.group(name).counters...)
	}
	return counters
}

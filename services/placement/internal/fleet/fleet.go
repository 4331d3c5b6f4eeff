// Package fleet decides which node a job goes to. It is pure: loads arrive as arguments.
package fleet

import (
	"cmp"
	"slices"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
)

// Fleet is the nodes, by group, and the groups' limits. Its zero value is not ready: use New.
type Fleet struct {
	nodes  map[string]*storev1.Node
	groups map[string]*group
}

type group struct {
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
		f.groups[name] = &group{counters: []string{"jobs/" + name, "forks/" + name}}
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

// Counters lists those whose loads Choose needs for some groups.
func (f *Fleet) Counters(groups []string) (counters []string) {
	for _, name := range groups {
		counters = append(counters, f.group(name).counters...)
	}
	return counters
}

// Choose returns an attempt on the node with the most room, in the first group that has any, or nil.
// A job too large for every node in its groups takes the whole of a largest one, once that is idle.
// A node that is unreachable or closed takes nothing, but is worth waiting for.
// The node named as lastResort is taken only if no other has room.
func (f *Fleet) Choose(groups []string, impact int32, lastResort string, loads []int64) *storev1.Attempt {
	if attempt := f.choose(groups, impact, lastResort, loads); attempt != nil || lastResort == "" {
		return attempt
	}
	return f.choose(groups, impact, "", loads)
}

func (f *Fleet) choose(groups []string, impact int32, except string, loads []int64) *storev1.Attempt {
	var largest int32
	for _, name := range groups {
		for _, node := range f.group(name).members {
			largest = max(largest, node.Capacity)
		}
	}
	taken := int64(min(impact, largest))

	for _, name := range groups {
		g := f.group(name)
		var own []int64
		own, loads = loads[:len(g.counters)], loads[len(g.counters):]
		charges := []*storev1.Charge{
			{Counter: g.counters[0], Amount: 1, Limit: int64(g.limits.GetMaxConcurrentJobs())},
			{Counter: g.counters[1], Amount: int64(impact), Limit: int64(g.limits.GetMaxForks())},
		}
		if exceeds(charges[0], own[0]) || exceeds(charges[1], own[1]) {
			continue
		}
		best, mostRoom := -1, taken-1
		for i, node := range g.members {
			if room := int64(node.Capacity) - own[groupCounters+i]; room > mostRoom && job.Takes(node) && node.Name != except {
				best, mostRoom = i, room
			}
		}
		if best >= 0 && taken > 0 {
			node := g.members[best]
			charges = append(charges, &storev1.Charge{Counter: g.counters[groupCounters+best], Amount: taken, Limit: int64(node.Capacity)})
			return &storev1.Attempt{Node: node.Name, Group: name, Charges: charges, Oversize: impact > largest}
		}
	}
	return nil
}

func exceeds(charge *storev1.Charge, load int64) bool {
	return charge.Limit > 0 && load+charge.Amount > charge.Limit
}

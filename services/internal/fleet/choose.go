package fleet

import (
	"math"
	"slices"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/pkg/job"
)

// survey is a job's groups at one moment.
type survey struct {
	groups []loadedGroup
	impact int64
	// taken is what it takes of a node: its impact or, if no node has that much, the whole of a largest
	// one. A node that is unreachable or closed counts here, as it is worth waiting for.
	taken int64
}

type loadedGroup struct {
	*group
	// loads and kept follow the group's counters. kept is nil if no room is.
	loads, kept []int64
}

func (f *Fleet) survey(demand *clusterv1.Demand, loads, kept []int64) survey {
	s := survey{impact: int64(demand.Impact)}
	for _, name := range demand.InstanceGroups {
		g := loadedGroup{group: f.group(name)}
		size := len(g.counters)
		if g.loads, loads = loads[:size], loads[size:]; kept != nil {
			g.kept, kept = kept[:size], kept[size:]
		}
		s.groups = append(s.groups, g)
		if g.allows(s.impact) {
			for _, node := range g.members {
				s.taken = max(s.taken, min(s.impact, int64(node.Capacity)))
			}
		}
	}
	return s
}

// allows reports whether the group's limits would let a job in if it were empty.
func (g *group) allows(impact int64) bool {
	return g.limits.GetMaxForks() == 0 || impact <= int64(g.limits.GetMaxForks())
}

func (g loadedGroup) spokenFor(counter int) int64 {
	if g.kept == nil {
		return g.loads[counter]
	}
	return g.loads[counter] + g.kept[counter]
}

// charges are on the group's own counters, in their order.
func (g loadedGroup) charges(impact int64) []*storev1.Charge {
	return []*storev1.Charge{
		{Counter: g.counters[0], Amount: 1, Limit: int64(g.limits.GetMaxConcurrentJobs())},
		{Counter: g.counters[1], Amount: impact, Limit: int64(g.limits.GetMaxForks())},
	}
}

// limitReached returns the counter of a limit that the job would exceed, or -1.
func (g loadedGroup) limitReached(impact int64) int {
	for i, charge := range g.charges(impact) {
		if charge.Limit > 0 && g.spokenFor(i)+charge.Amount > charge.Limit {
			return i
		}
	}
	return -1
}

// emptiest returns the member with the most room among those that could ever take a job, or -1.
func (g loadedGroup) emptiest(taken int64, except string) (member int, room int64) {
	member, room = -1, math.MinInt64
	for i, node := range g.members {
		capacity := int64(node.Capacity)
		if free := capacity - g.spokenFor(groupCounters+i); free > room && capacity >= max(taken, 1) && job.Takes(node) && node.Name != except {
			member, room = i, free
		}
	}
	return member, room
}

func (s survey) attempt(g loadedGroup, member int) *storev1.Attempt {
	node := g.members[member]
	onNode := &storev1.Charge{Counter: g.counters[groupCounters+member], Amount: s.taken, Limit: int64(node.Capacity)}
	return &storev1.Attempt{Node: node.Name, Group: g.name, Charges: append(g.charges(s.impact), onNode), Oversize: s.impact > s.taken}
}

// choose returns an attempt on the node with the most room, in the first group that has any, or nil.
// The node named as lastResort is taken only if no other has room.
func (s survey) choose(lastResort string) *storev1.Attempt {
	for _, g := range s.groups {
		if g.limitReached(s.impact) < 0 {
			if member, room := g.emptiest(s.taken, lastResort); room >= s.taken {
				return s.attempt(g, member)
			}
		}
	}
	if lastResort != "" {
		return s.choose("")
	}
	return nil
}

// nearest returns the room to keep for a job that finds none, or nil if waiting would not bring any.
// As nothing else then starts on that node, it stays the nearest unless another comes nearer.
func (s survey) nearest() *clusterv1.KeptRoom {
	for _, g := range s.groups {
		if member, _ := g.emptiest(s.taken, ""); member >= 0 && g.allows(s.impact) {
			limited := slices.DeleteFunc(s.attempt(g, member).Charges, func(c *storev1.Charge) bool { return c.Limit == 0 })
			return &clusterv1.KeptRoom{Node: g.members[member].Name, Groups: g.members[member].Groups, Charges: limited}
		}
	}
	return nil
}

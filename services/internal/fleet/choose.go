package fleet

import (
	"slices"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/services/internal/strategy"
)

// survey is a job's groups at one moment.
type survey struct {
	fleet     *Fleet
	demand    *clusterv1.Demand
	groups    []*group
	impact    int64
	footprint strategy.Footprint
	likeness  int
	// taken is what it takes of a node: its impact or, if no node that matches it has that much, the whole of
	// a largest one. A node that is unreachable or closed, or whose attributes do not suit for now, counts here,
	// as it is worth waiting for.
	taken int64
}

func (f *Fleet) survey(demand *clusterv1.Demand) *survey {
	f.sortMembers()
	s := &survey{fleet: f, demand: demand, impact: int64(demand.Impact), footprint: strategy.FootprintOf(demand), likeness: f.likenessOf(demand)}
	for _, name := range demand.InstanceGroups {
		g := f.group(name)
		if s.groups = append(s.groups, g); !g.allows(s.impact) {
			continue
		}
		for i := 0; i < len(g.members) && s.taken < s.impact; i++ {
			n := g.members[i]
			if mismatch := s.mismatch(n); (mismatch.Cause == "" || mismatch.Passing) && s.unequipped(g, n) == "" {
				s.taken = max(s.taken, min(s.impact, int64(n.Capacity)))
			}
		}
	}
	return s
}

// allows reports whether the group's limits would let a job in if it were empty.
func (g *group) allows(impact int64) bool {
	return g.settings.GetMaxForks() == 0 || impact <= int64(g.settings.GetMaxForks())
}

// limit is one that a job would exceed. Its counter is nil if there is none.
type limit struct {
	*counter
	setting string
	most    int32
}

func (s *survey) groupLimit(g *group) limit {
	switch jobs, forks := g.settings.GetMaxConcurrentJobs(), g.settings.GetMaxForks(); {
	case g.jobs.exceeds(1, jobs):
		return limit{g.jobs, "max_concurrent_jobs", jobs}
	case g.forks.exceeds(s.impact, forks):
		return limit{g.forks, "max_forks", forks}
	}
	return s.podLimit(g)
}

func (s *survey) nodeLimit(n *node) limit {
	for i, tally := range strategy.Tallies() {
		if link := n.limits[i]; s.footprint.Has(tally) && n.tallies[i].exceeds(1, link.GetLimit()) {
			return limit{n.tallies[i], link.Name, link.Limit}
		}
	}
	return limit{}
}

// wouldTake reports whether a node would take the job if it were empty.
func (s *survey) wouldTake(g *group, n *node) bool {
	return s.mismatch(n).Cause == "" && int64(n.Capacity) >= max(s.taken, 1) && job.Takes(n.Node) && s.unequipped(g, n) == ""
}

func (s *survey) attempt(g *group, n *node) *storev1.Attempt {
	charges := append(make([]*storev1.Charge, 0, 3+len(n.tallies)),
		g.jobs.charge(1, g.settings.GetMaxConcurrentJobs()), g.forks.charge(s.impact, g.settings.GetMaxForks()), n.capacity.charge(s.taken, n.Capacity))
	for i, tally := range strategy.Tallies() {
		if s.footprint.Has(tally) {
			charges = append(charges, n.tallies[i].charge(1, n.limits[i].GetLimit()))
		}
	}
	attempt := &storev1.Attempt{Id: s.demand.AttemptId, Node: n.Name, Group: g.name, Charges: charges, Oversize: s.impact > s.taken, Image: s.image(g, n)}
	if g.hasPods() {
		s.addPod(attempt, g)
	}
	return attempt
}

// choose returns an attempt in the first group that has room, or nil. The node named as lastResort is taken
// only if no other has any.
func (s *survey) choose(lastResort string) *storev1.Attempt {
	for _, g := range s.groups {
		if s.groupLimit(g).counter == nil {
			if n := s.best(g, lastResort); n != nil {
				return s.attempt(g, n)
			}
		}
	}
	if lastResort != "" {
		return s.choose("")
	}
	return nil
}

// best returns the first in the group's order among the nodes that every strategy approves, or nil.
func (s *survey) best(g *group, except string) (best *node) {
	var chain []strategy.Strategy
	for _, link := range s.fleet.chainOf(g) {
		if named, _ := strategy.Named(link.Name); named.Order != nil {
			chain = append(chain, named)
		}
	}
	for _, n := range g.members {
		if n.room < s.taken {
			break
		}
		if !s.wouldTake(g, n) || n.Name == except || s.nodeLimit(n).counter != nil || best != nil && !s.precedes(chain, n, best) {
			continue
		}
		if best = n; len(chain) == 0 && (n.owned || g.owned == 0) {
			break // No other can precede it.
		}
	}
	return best
}

// precedes leaves a tie to the order of the members.
func (s *survey) precedes(chain []strategy.Strategy, a, b *node) bool {
	// Both match the job, so whichever has an organization has the job's.
	if a.owned != b.owned {
		return a.owned
	}
	for _, link := range chain {
		if first, second := link.Order(s.demand, a), link.Order(s.demand, b); first != second {
			return first < second
		}
	}
	return false
}

// emptiest returns the member with the most room among those that would take the job, or nil.
func (s *survey) emptiest(g *group) *node {
	for _, n := range g.members {
		if s.wouldTake(g, n) {
			return n
		}
	}
	return nil
}

// nearest returns the room to keep for a job that finds none, or nil if waiting would not bring any.
// As nothing else then starts on that node, it stays the nearest unless another comes nearer.
func (s *survey) nearest() (nearest *clusterv1.KeptRoom) {
	for _, g := range s.groups {
		n := s.emptiest(g)
		if n == nil || !g.allows(s.impact) {
			continue
		}
		if s.podLimit(g).counter == nil {
			limited := slices.DeleteFunc(s.attempt(g, n).Charges, func(c *storev1.Charge) bool { return c.Limit == 0 || c.Until != 0 })
			return &clusterv1.KeptRoom{Node: n.Name, Groups: n.Groups, Charges: limited}
		}
		// Pods that have not started may never do so, and room kept behind them would be kept for good.
		nearest = &clusterv1.KeptRoom{}
	}
	return nearest
}

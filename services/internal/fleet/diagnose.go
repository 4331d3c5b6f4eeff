package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Diagnose says what a demand would meet now. reserved is as for Plan.
func (f *Fleet) Diagnose(demand *clusterv1.Demand, reserved []*storev1.Charge) *outlastv1.Wait {
	defer f.liftTo(0)
	f.reserve(reserved)
	f.keep(demand.Kept)
	s := f.survey(demand)
	if s.choose("") != nil {
		return &outlastv1.Wait{Reason: outlastv1.Wait_starting, Message: "it is about to be placed"}
	}
	var causes []string
	likeliest := 0
	for _, g := range s.groups {
		reason, cause := s.diagnose(g)
		causes, likeliest = append(causes, cause), max(likeliest, slices.Index(byHope, reason))
	}
	message := fmt.Sprintf("it needs %s of capacity", english.Plural(int(s.impact), "unit", ""))
	if s.taken > 0 && s.taken < s.impact {
		message += fmt.Sprintf(", which no node has, and so all of one with %d", s.taken)
	}
	return &outlastv1.Wait{Reason: byHope[likeliest], Message: message + "; " + strings.Join(causes, "; ")}
}

// byHope orders the reasons. A job has that of the group which is the likeliest to take it.
var byHope = []outlastv1.Wait_Reason{
	outlastv1.Wait_never_fits, outlastv1.Wait_no_node, outlastv1.Wait_group_limit, outlastv1.Wait_node_limit, outlastv1.Wait_capacity,
}

func (s *survey) diagnose(g *group) (outlastv1.Wait_Reason, string) {
	n := s.emptiest(g)
	switch reached := s.groupLimit(g); {
	case !g.allows(s.impact):
		return outlastv1.Wait_never_fits, fmt.Sprintf("group %s has a max_forks of %d, so raise that or lower the job's forks", g.name, g.settings.MaxForks)
	case g.hasPods() && s.image(g, nil) == "":
		return outlastv1.Wait_never_fits, fmt.Sprintf("group %s has no image, so give it one, or the job an execution_environment", g.name)
	case g.hasPods() && len(g.members) == 0:
		return outlastv1.Wait_no_node, fmt.Sprintf("group %s has no agent, so start one with --kubernetes --group %[1]s", g.name)
	case len(g.members) == 0:
		return outlastv1.Wait_no_node, fmt.Sprintf("group %s has no node, so start an agent with --group %[1]s", g.name)
	case n == nil:
		return outlastv1.Wait_no_node, fmt.Sprintf("no node of group %s can take it (%s)%s", g.name, s.census(g), s.fault(g))
	case reached.setting == pendingSetting:
		return outlastv1.Wait_group_limit, fmt.Sprintf("group %s has %s yet to start, and its max_pending_pods allows no more", g.name, english.Plural(int(reached.load()), "pod", ""))
	case reached.counter != nil:
		return outlastv1.Wait_group_limit, fmt.Sprintf("group %s %s", g.name, reached.usage())
	}
	reason := outlastv1.Wait_capacity
	lack := fmt.Sprintf("has %d of %d free%s", max(int64(n.Capacity)-n.capacity.load(), 0), n.Capacity, n.capacity.keeps())
	if n.Free() >= s.taken {
		reason, lack = outlastv1.Wait_node_limit, s.nodeLimit(n).usage()
	}
	if len(g.members) == 1 {
		return reason, fmt.Sprintf("node %s, the only one in group %s, %s", n.Name, g.name, lack)
	}
	return reason, fmt.Sprintf("none of the %d nodes in group %s has room (%s), and the nearest, %s, %s", len(g.members), g.name, s.census(g), n.Name, lack)
}

func (l limit) usage() string {
	return fmt.Sprintf("uses %d of its %s of %d%s", l.load(), l.setting, l.most, l.keeps())
}

func (c *counter) keeps() string {
	if c.kept > 0 {
		return fmt.Sprintf(" and keeps %d for a job that has waited long", c.kept)
	}
	return ""
}

// census counts by cause the nodes of a group that has no room, the commonest first.
func (s *survey) census(g *group) string {
	counts := map[string]int{}
	for _, n := range g.members {
		counts[s.cause(g, n)]++
	}
	var parts []string
	for _, cause := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		parts = append(parts, fmt.Sprint(counts[cause], " ", cause))
	}
	return strings.Join(parts, ", ")
}

// cause puts a node's state before its conditions, which may rest on attributes that it has yet to tell.
func (s *survey) cause(g *group, n *node) string {
	switch mismatch := s.mismatch(n); {
	case n.State != outlastv1.NodeState_ready:
		return "unreachable"
	case job.Drained(n.Node):
		return "draining"
	case !job.Takes(n.Node):
		return "closed"
	case s.unequipped(g, n) != "":
		return string(s.unequipped(g, n))
	case mismatch.Cause != "":
		return string(mismatch.Cause)
	case int64(n.Capacity) < max(s.taken, 1):
		return "too small"
	case n.Free() >= s.taken:
		return "at " + s.nodeLimit(n).setting
	case int64(n.Capacity)-n.capacity.load() >= s.taken:
		return "kept for another job"
	}
	return "full"
}

// fault tells of a condition that cannot be evaluated, which is how a misspelt label shows. It takes the first such
// node by name, so that the message does not change with the load.
func (s *survey) fault(g *group) (told string) {
	var first *node
	for _, n := range g.members {
		if fault := s.mismatch(n).Fault; fault != "" && job.Takes(n.Node) && (first == nil || n.Name < first.Name) {
			first, told = n, "; "+fault
		}
	}
	return told
}

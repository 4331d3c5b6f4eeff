package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/ledger"
)

// Diagnose says what a demand would meet now.
func (f *Fleet) Diagnose(ctx context.Context, l ledger.Ledger, demand *clusterv1.Demand, now time.Time) (*outlastv1.Wait, error) {
	s, _, err := (&round{fleet: f, ledger: l, now: now}).survey(ctx, demand)
	if err != nil {
		return nil, err
	}
	if s.choose("") != nil {
		return &outlastv1.Wait{Reason: outlastv1.Wait_starting, Message: "it is about to be placed"}, nil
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
	return &outlastv1.Wait{Reason: byHope[likeliest], Message: message + "; " + strings.Join(causes, "; ")}, nil
}

// byHope orders the reasons. A job has that of the group which is the likeliest to take it.
var byHope = []outlastv1.Wait_Reason{outlastv1.Wait_never_fits, outlastv1.Wait_no_node, outlastv1.Wait_group_limit, outlastv1.Wait_capacity}

func (s survey) diagnose(g loadedGroup) (outlastv1.Wait_Reason, string) {
	member, _ := g.emptiest(s.taken, "")
	limit := g.limitReached(s.impact)
	switch {
	case !g.allows(s.impact):
		return outlastv1.Wait_never_fits, fmt.Sprintf("group %s has a max_forks of %d, so raise that or lower the job's forks", g.name, g.limits.MaxForks)
	case len(g.members) == 0:
		return outlastv1.Wait_no_node, fmt.Sprintf("group %s has no node, so start an agent with --group %[1]s", g.name)
	case member < 0:
		return outlastv1.Wait_no_node, fmt.Sprintf("no node of group %s can take it (%s)", g.name, s.census(g))
	case limit >= 0:
		name := []string{"max_concurrent_jobs", "max_forks"}[limit]
		return outlastv1.Wait_group_limit, fmt.Sprintf("group %s uses %d of its %s of %d%s",
			g.name, g.loads[limit], name, g.charges(0)[limit].Limit, g.keptOn(limit))
	}
	node, counter := g.members[member], groupCounters+member
	free := fmt.Sprintf("has %d of %d free%s", max(int64(node.Capacity)-g.loads[counter], 0), node.Capacity, g.keptOn(counter))
	if len(g.members) == 1 {
		return outlastv1.Wait_capacity, fmt.Sprintf("node %s, the only one in group %s, %s", node.Name, g.name, free)
	}
	return outlastv1.Wait_capacity, fmt.Sprintf("none of the %d nodes in group %s has room (%s), and the nearest, %s, %s",
		len(g.members), g.name, s.census(g), node.Name, free)
}

func (g loadedGroup) keptOn(counter int) string {
	if kept := g.spokenFor(counter) - g.loads[counter]; kept > 0 {
		return fmt.Sprintf(" and keeps %d for a job that has waited long", kept)
	}
	return ""
}

// census counts by cause the nodes of a group that has no room.
func (s survey) census(g loadedGroup) string {
	counts := map[string]int{}
	for i, node := range g.members {
		switch {
		case int64(node.Capacity) < max(s.taken, 1):
			counts["too small"]++
		case node.State != outlastv1.NodeState_ready:
			counts["unreachable"]++
		case len(node.Closures) > 0:
			counts["closed"]++
		case int64(node.Capacity)-g.loads[groupCounters+i] >= s.taken:
			counts["kept for another job"]++
		default:
			counts["full"]++
		}
	}
	var parts []string
	for _, cause := range []string{"full", "kept for another job", "too small", "unreachable", "closed"} {
		if counts[cause] > 0 {
			parts = append(parts, fmt.Sprint(counts[cause], " ", cause))
		}
	}
	return strings.Join(parts, ", ")
}

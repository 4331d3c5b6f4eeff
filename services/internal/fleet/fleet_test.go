package fleet

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type loads = map[string]int64

func sampleFleet() *Fleet {
	f := New()
	add := func(name string, capacity int32, state outlastv1.NodeState, groups ...string) {
		f.SetNode(name, &storev1.Node{Name: name, Capacity: capacity, State: state, Groups: groups})
	}
	add("small", 4, outlastv1.NodeState_ready, "edge", "capped")
	add("medium", 99, outlastv1.NodeState_ready, "core")
	add("medium", 8, outlastv1.NodeState_ready, "edge")
	add("large", 16, outlastv1.NodeState_ready, "core", "narrow")
	add("away", 99, outlastv1.NodeState_ready, "edge")
	add("away", 99, outlastv1.NodeState_unreachable, "far")
	f.SetGroup("capped", &outlastv1.InstanceGroup{MaxConcurrentJobs: 2, MaxForks: 3})
	f.SetGroup("narrow", &outlastv1.InstanceGroup{MaxForks: 5})
	return f
}

func chargesOf(given loads) (charges []*storev1.Charge) {
	for counter, amount := range given {
		charges = append(charges, &storev1.Charge{Counter: counter, Amount: amount})
	}
	return charges
}

func needs(impact int32, groups ...string) *clusterv1.Demand {
	return &clusterv1.Demand{Impact: impact, InstanceGroups: groups, Class: int64(impact)}
}

// outcomes tells what becomes of some demands in one call.
func outcomes(t *testing.T, given loads, demands ...*clusterv1.Demand) (told []string) {
	for i, demand := range demands {
		demand.AttemptId = fmt.Sprint(i)
	}
	f := sampleFleet()
	response := f.Plan(demands, chargesOf(given))
	for _, c := range f.counters {
		assert.Zero(t, c.spokenFor(), "a plan changes nothing")
	}
	for _, demand := range demands {
		switch attempt, refusal := response.Reserved[demand.AttemptId], response.Refused[demand.AttemptId]; {
		case attempt.GetOversize():
			told = append(told, fmt.Sprintf("%s in %s takes %d alone", attempt.Node, attempt.Group, attempt.Charges[2].Amount))
		case attempt != nil:
			told = append(told, fmt.Sprintf("%s in %s takes %d", attempt.Node, attempt.Group, attempt.Charges[2].Amount))
		case refusal.Hopeless:
			told = append(told, "hopeless")
		case refusal.Kept != nil:
			told = append(told, "keeps "+refusal.Kept.Node)
		default:
			told = append(told, "waits")
		}
	}
	return told
}

func TestTheChoiceOfANode(t *testing.T) {
	for name, test := range map[string]struct {
		demand *clusterv1.Demand
		loads  loads
		want   string
	}{
		"the most room":                       {needs(1, "edge"), nil, "medium in edge takes 1"},
		"room, not size":                      {needs(1, "edge"), loads{"node/medium": 5}, "small in edge takes 1"},
		"an exact fit":                        {needs(3, "edge"), loads{"node/medium": 5, "node/small": 2}, "medium in edge takes 3"},
		"no room":                             {needs(4, "edge"), loads{"node/medium": 5, "node/small": 2}, "waits"},
		"the first group, though fuller":      {needs(1, "edge", "core"), nil, "medium in edge takes 1"},
		"the next group":                      {needs(9, "edge", "core"), nil, "large in core takes 9"},
		"waits for a node that is large":      {needs(9, "edge", "core"), loads{"node/large": 8}, "waits"},
		"too large for all: alone":            {needs(17, "edge", "core"), nil, "large in core takes 16 alone"},
		"too large for all: only when idle":   {needs(17, "edge", "core"), loads{"node/large": 1}, "waits"},
		"too large for all that it may have":  {needs(9, "narrow", "edge"), nil, "medium in edge takes 8 alone"},
		"waits for a large node that is away": {needs(17, "far", "core"), nil, "hopeless"},
		"a limit may be reached":              {needs(1, "capped"), loads{"jobs/capped": 1, "forks/capped": 2}, "small in capped takes 1"},
		"max_concurrent_jobs":                 {needs(1, "capped", "core"), loads{"jobs/capped": 2}, "large in core takes 1"},
		"max_forks":                           {needs(2, "capped"), loads{"forks/capped": 2}, "waits"},
		"more than max_forks":                 {needs(4, "capped"), nil, "hopeless"},
		"a group with no node takes nothing":  {needs(1, "unknown"), nil, "hopeless"},
	} {
		assert.Equal(t, []string{test.want}, outcomes(t, test.loads, test.demand), name)
	}
}

func TestANodeThatDidNotClaimIsTheLastResort(t *testing.T) {
	small, large := needs(1, "edge"), needs(5, "edge")
	small.LastResort, large.LastResort = "medium", "medium"
	assert.Equal(t, []string{"small in edge takes 1", "medium in edge takes 5"}, outcomes(t, nil, small, large))
}

func TestRoomIsKeptForAnOverdueDemand(t *testing.T) {
	overdue := func(demand *clusterv1.Demand) *clusterv1.Demand {
		demand.Overdue = true
		return demand
	}
	assert.Equal(t, []string{"keeps medium", "waits", "small in edge takes 3", "waits"},
		outcomes(t, loads{"node/medium": 2}, overdue(needs(7, "edge")), overdue(needs(7, "edge")), needs(3, "edge"), needs(2, "edge")))
	assert.Equal(t, []string{"keeps small", "waits"},
		outcomes(t, loads{"forks/capped": 1}, overdue(needs(3, "capped")), needs(1, "capped")), "under a group's limit too")
	assert.Equal(t, []string{"hopeless", "small in capped takes 1"}, outcomes(t, nil, overdue(needs(4, "capped")), needs(1, "capped")))
}

func TestDiagnose(t *testing.T) {
	behind := needs(1, "core")
	behind.Kept = []*storev1.Charge{{Counter: "node/large", Amount: 12}}
	for _, test := range []struct {
		demand *clusterv1.Demand
		loads  loads
		want   string
	}{
		{needs(1, "edge"), nil, "starting: it is about to be placed"},
		{needs(5, "edge"), loads{"node/medium": 6},
			"capacity: it needs 5 units of capacity; none of the 2 nodes in group edge has room (1 full, 1 too small), and the nearest, medium, has 2 of 8 free"},
		{needs(20, "core"), loads{"node/large": 1},
			"capacity: it needs 20 units of capacity, which no node has, and so all of one with 16; node large, the only one in group core, has 15 of 16 free"},
		{behind, loads{"node/large": 6},
			"capacity: it needs 1 unit of capacity; node large, the only one in group core, has 10 of 16 free and keeps 12 for a job that has waited long"},
		{needs(1, "far", "capped"), loads{"jobs/capped": 2},
			"group_limit: it needs 1 unit of capacity; no node of group far can take it (1 unreachable); group capped uses 2 of its max_concurrent_jobs of 2"},
		{needs(2, "capped"), loads{"forks/capped": 2}, "group_limit: it needs 2 units of capacity; group capped uses 2 of its max_forks of 3"},
		{needs(4, "capped"), nil, "never_fits: it needs 4 units of capacity; group capped has a max_forks of 3, so raise that or lower the job's forks"},
		{needs(1, "new"), nil, "no_node: it needs 1 unit of capacity; group new has no node, so start an agent with --group new"},
	} {
		wait := sampleFleet().Diagnose(test.demand, chargesOf(test.loads))
		assert.Equal(t, test.want, fmt.Sprintf("%s: %s", wait.Reason, wait.Message))
	}
}

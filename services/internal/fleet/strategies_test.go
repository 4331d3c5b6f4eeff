package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// chain reads strategies such as "locality" and "limit-active-tasks 2".
func chain(links ...string) (strategies []*outlastv1.Strategy) {
	for _, link := range links {
		s := &outlastv1.Strategy{}
		_, _ = fmt.Sscan(link, &s.Name, &s.Limit)
		strategies = append(strategies, s)
	}
	return strategies
}

func ready(name string, capacity int32, profile *storev1.Profile, groups ...string) *storev1.Node {
	return &storev1.Node{Name: name, Capacity: capacity, State: outlastv1.NodeState_ready, Groups: append(groups, "default"), Profile: profile}
}

func fleetOf(nodes ...*storev1.Node) *Fleet {
	f := New()
	for _, node := range nodes {
		f.SetNode(node.Name, node)
	}
	return f
}

// deal places a job so many times, and returns its nodes, with a dash for each time that it found none.
func deal(f *Fleet, times int, job *clusterv1.Demand) (nodes string) {
	if len(job.InstanceGroups) == 0 {
		job.InstanceGroups, job.Impact = []string{"default"}, 1
	}
	for i := range times {
		job.AttemptId = fmt.Sprint(i)
		if attempt := f.Plan([]*clusterv1.Demand{job}, nil).Reserved[job.AttemptId]; attempt != nil {
			f.Place(attempt)
			nodes += attempt.Node
		} else {
			nodes += "-"
		}
	}
	return nodes
}

func TestChains(t *testing.T) {
	const task, update = outlastv1.JobKind_job, outlastv1.JobKind_project_update
	for _, test := range []struct {
		chain   []string
		kind    outlastv1.JobKind
		project string
		want    string
	}{
		{nil, task, "", "ccbcabca"},
		{[]string{"most-capacity"}, task, "", "ccbcabca"},
		{[]string{"pack"}, task, "", "aabbbccc"},
		{[]string{"fewest-jobs"}, task, "", "cbacbacb"},
		{[]string{"fewest-jobs", "pack"}, task, "", "abcabcbc"},
		{[]string{"pack", "fewest-jobs"}, task, "", "aabbbccc"},
		{[]string{"locality"}, task, "site", "bbbcccac"},
		{[]string{"fewest-jobs", "locality"}, task, "site", "bcabcabc"},
		{[]string{"limit-active-tasks 2"}, task, "", "cbacba--"},
		{[]string{"limit-active-tasks 2"}, update, "site", "ccbcabca"},
		{[]string{"pack", "limit-active-containers 2"}, update, "site", "aabbcc--"},
		{[]string{"limit-active-volumes 1"}, task, "site", "cba-----"},
		{[]string{"limit-active-volumes 1"}, task, "", "ccbcabca"},
		{[]string{"limit-active-containers 3", "limit-active-volumes 1"}, task, "site", "cba-----"},
	} {
		for _, setFor := range []string{"the installation", "the group"} {
			f := fleetOf(ready("a", 2, nil), ready("b", 3, nil), ready("c", 5, nil))
			f.SetContent("b", []string{"site"})
			if f.SetInstallation(&outlastv1.Installation{Strategies: chain(test.chain...)}); setFor == "the group" && test.chain != nil {
				f.SetInstallation(&outlastv1.Installation{Strategies: chain("random", "limit-active-containers 1")})
				f.SetGroup("default", &outlastv1.InstanceGroup{Strategies: chain(test.chain...)})
			}
			job := &clusterv1.Demand{Kind: test.kind, Project: test.project, Content: strings.Fields(test.project)}
			assert.Equal(t, test.want, deal(f, 8, job), "%v for %s", test, setFor)
		}
	}
}

func TestRandomSpreadsWhateverTheRoom(t *testing.T) {
	f := fleetOf(ready("a", 1000, nil), ready("b", 1000, nil), ready("c", 100_000, nil))
	f.SetInstallation(&outlastv1.Installation{Strategies: chain("random")})
	nodes := deal(f, 900, &clusterv1.Demand{})
	for _, name := range []string{"a", "b", "c"} {
		assert.InDelta(t, 300, strings.Count(nodes, name), 60)
	}
}

func TestALimitCountsWhatRanBeforeItAndBindsEveryGroupOfTheNode(t *testing.T) {
	f, job := fleetOf(ready("a", 9, nil, "strict")), &clusterv1.Demand{Kind: outlastv1.JobKind_job}
	assert.Equal(t, "a", deal(f, 1, job))
	f.SetInstallation(&outlastv1.Installation{Strategies: chain("limit-active-tasks 5")})
	f.SetGroup("strict", &outlastv1.InstanceGroup{Strategies: chain("limit-active-tasks 2")})
	assert.Equal(t, "a-", deal(f, 2, job))
	assert.Equal(t, "it needs 1 unit of capacity; node a, the only one in group default, uses 2 of its limit-active-tasks of 2", f.Diagnose(job, nil).Message)
	f.SetGroup("strict", nil)
	assert.Equal(t, "aaa-", deal(f, 4, job))
}

func TestNodesOfAnOrganization(t *testing.T) {
	owned := func() *Fleet {
		return fleetOf(ready("o", 2, &storev1.Profile{Organization: "ops"}), ready("d", 9, &storev1.Profile{Organization: "dev"}), ready("s", 3, nil))
	}
	assert.Equal(t, "oosss-", deal(owned(), 6, &clusterv1.Demand{Organization: "ops"}))
	assert.Equal(t, "oo-", deal(owned(), 3, &clusterv1.Demand{Organization: "ops", PreventSharedNodeFallback: true}))
	assert.Equal(t, "sss-", deal(owned(), 4, &clusterv1.Demand{Organization: "qa"}))
}

func TestRequireAndStart(t *testing.T) {
	f := fleetOf(
		ready("e", 1, &storev1.Profile{Labels: map[string]string{"zone": "eu"}, Attributes: `{"FreeGB": 20.5}`}),
		ready("u", 9, &storev1.Profile{Labels: map[string]string{"zone": "us"}, Start: `job.priority > 0 || "night" in job.labels`}))
	large := &clusterv1.Demand{InstanceGroups: []string{"default"}, Impact: 5, Require: `node.labels.zone == "eu" && node.attributes.FreeGB > 10`}
	assert.Equal(t, "e-", deal(f, 2, large), "it is too large for every node that matches, and so runs alone")
	assert.Equal(t, "-", deal(f, 1, &clusterv1.Demand{}))
	assert.Equal(t, "u", deal(f, 1, &clusterv1.Demand{Priority: 1}))
	assert.Equal(t, "u", deal(f, 1, &clusterv1.Demand{Labels: []string{"night"}}))
	assert.Equal(t, "-", deal(f, 1, &clusterv1.Demand{Labels: []string{"day"}}))
	f.SetNode("u", ready("u", 9, &storev1.Profile{Start: `job.kind != "job"`}))
	assert.Equal(t, "u", deal(f, 1, &clusterv1.Demand{}), "no verdict outlasts the record")
}

func TestMembersStayInOrderOfRoomAndName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, names := New(), rapid.SampledFrom([]string{"a", "b", "c", "d", "e"})
		for range 40 {
			switch name := names.Draw(t, "name"); rapid.IntRange(0, 4).Draw(t, "step") {
			case 0:
				f.SetNode(name, nil)
			case 1, 2:
				f.SetNode(name, &storev1.Node{Name: name, Capacity: rapid.Int32Range(1, 3).Draw(t, "capacity"), Groups: []string{"all", name}})
			default:
				f.Place(&storev1.Attempt{Charges: chargesOf(loads{"node/" + name: rapid.Int64Range(-2, 2).Draw(t, "amount")})})
			}
			f.sortMembers()
			want := slices.SortedFunc(maps.Values(f.nodes), func(a, b *node) int { return cmp.Or(cmp.Compare(b.Free(), a.Free()), cmp.Compare(a.Name, b.Name)) })
			assert.True(t, slices.Equal(want, f.group("all").members))
		}
	})
}

func TestNodesAreCountedByCause(t *testing.T) {
	gpu := map[string]string{"gpu": "yes"}
	drained, away := ready("drained", 9, nil), ready("away", 9, nil)
	drained.Drain, away.State = &outlastv1.NodeClosure{Reason: outlastv1.NodeClosure_operator}, outlastv1.NodeState_unreachable
	f := fleetOf(drained, away, ready("plain1", 9, nil), ready("plain2", 9, nil), ready("small", 1, &storev1.Profile{Labels: gpu}),
		ready("theirs", 9, &storev1.Profile{Organization: "dev"}), ready("picky", 9, &storev1.Profile{Labels: gpu, Start: "false"}),
		ready("starting", 9, &storev1.Profile{Closures: []*outlastv1.NodeClosure{{Reason: outlastv1.NodeClosure_unanswered}}}),
		ready("a", 2, &storev1.Profile{Labels: gpu}), ready("b", 9, &storev1.Profile{Labels: gpu}))
	f.SetInstallation(&outlastv1.Installation{Strategies: chain("limit-active-containers 1")})
	job := &clusterv1.Demand{InstanceGroups: []string{"default"}, Impact: 2, Require: `node.labels.gpu == "yes"`}
	assert.Equal(t, "ba-", deal(f, 3, job))
	wait := f.Diagnose(job, nil)
	assert.Equal(t, outlastv1.Wait_node_limit, wait.Reason)
	assert.Contains(t, wait.Message, "none of the 10 nodes in group default has room (2 not as it requires, 1 at limit-active-containers, "+
		"1 barring it by `start`, 1 closed, 1 draining, 1 full, 1 of another organization, 1 too small, 1 unreachable)")

	job.Require = `node.labels.gpus == "yes"`
	wait = f.Diagnose(job, nil)
	assert.Equal(t, outlastv1.Wait_no_node, wait.Reason)
	assert.Contains(t, wait.Message, "on node a, the job's `require` cannot be evaluated: node.labels.gpus is not set")
}

func TestANodeThatIsForgottenLeavesNoCounter(t *testing.T) {
	f := fleetOf(ready("a", 1, nil))
	f.SetNode("a", nil)
	assert.Len(t, f.counters, 2, "the group's own")
}

func TestALargeNodeThatIsBusyForNowIsWaitedFor(t *testing.T) {
	const idle = "node.attributes.Load < 8"
	for name, test := range map[string]struct {
		large   *storev1.Profile
		require string
		want    string
	}{
		"by its start":         {&storev1.Profile{Attributes: `{"Load": 20}`, Start: idle}, "", "-"},
		"by the job's require": {&storev1.Profile{Attributes: `{"Load": 20}`}, idle, "-"},
		"before its hook":      {&storev1.Profile{Probes: []*outlastv1.NodeProbe{{Name: "load"}}}, idle, "-"},
		"but not with no hook": {nil, idle, "s"},
	} {
		f := fleetOf(ready("l", 16, test.large), ready("s", 2, &storev1.Profile{Attributes: `{"Load": 1}`}))
		assert.Equal(t, test.want, deal(f, 1, &clusterv1.Demand{InstanceGroups: []string{"default"}, Impact: 8, Require: test.require}), name)
	}
}

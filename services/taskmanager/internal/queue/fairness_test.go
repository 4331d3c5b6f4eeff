package queue

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func command(organization string, impact int32, groups ...string) *storev1.Job {
	return &storev1.Job{Kind: outlastv1.JobKind_job, Organization: organization, Template: "any", AllowSimultaneous: true, Impact: impact, InstanceGroups: groups}
}

// stream keeps so many jobs going, launching another whenever one ends.
func (s *simulation) stream(count int, next func() (j *storev1.Job, hosts []string, takes time.Duration)) {
	var again func()
	again = func() {
		j, hosts, takes := next()
		s.submit(j, hosts, takes, again)
	}
	for range count {
		again()
	}
}

// TestSimulationStarvesNobody sends one job against endless streams of others, each of which needs only
// a part of what it does. It must start by the time that it is overdue and the others have ended a few times.
func TestSimulationStarvesNobody(t *testing.T) {
	const longest = 5 * 10 * time.Second
	type load struct {
		*storev1.Job
		hosts []string
	}
	with := func(change *storev1.Job, hosts ...string) load {
		j := command("ops", 1)
		if proto.Merge(j, change); len(j.InstanceGroups) == 0 {
			j.InstanceGroups = []string{"default"}
		}
		return load{j, hosts}
	}
	alone := func(l load) load {
		l.AllowSimultaneous = false
		return l
	}
	each := func(count int, of func(name string) load) (loads []load, names []string) {
		for i := range count {
			names = append(names, fmt.Sprint("part", i))
			loads = append(loads, of(names[i]), of(names[i]))
		}
		return loads, names
	}
	small, _ := each(20, func(string) load { return with(&storev1.Job{}) })
	capped, _ := each(8, func(string) load { return with(&storev1.Job{InstanceGroups: []string{"capped"}}) })
	locking, locks := each(3, func(name string) load { return with(&storev1.Job{Locks: []string{name}}) })
	touching, hosts := each(3, func(name string) load { return with(&storev1.Job{}, name) })
	updating, _ := each(3, func(name string) load {
		return with(&storev1.Job{Kind: outlastv1.JobKind_inventory_update, Inventory: "cloud", Part: name})
	})
	flowing, workflows := each(3, func(name string) load {
		return alone(with(&storev1.Job{Kind: outlastv1.JobKind_workflow_job, Template: name}))
	})

	for name, test := range map[string]struct {
		victim load
		others []load
	}{
		"a large job":                {with(&storev1.Job{Impact: 8}), small},
		"one too large for any node": {with(&storev1.Job{Impact: 50}), small},
		"under max_forks":            {with(&storev1.Job{Impact: 6, InstanceGroups: []string{"capped"}}), capped},
		"several locks":              {with(&storev1.Job{Locks: locks}), locking},
		"several hosts":              {with(&storev1.Job{}, hosts...), touching},
		"a busy inventory":           {with(&storev1.Job{Inventory: "cloud"}), updating},
		"a busy template":            {alone(with(&storev1.Job{})), small[:8]},
		"several turns":              {with(&storev1.Job{Kind: outlastv1.JobKind_workflow_job, Locks: locks, NestedWorkflows: workflows}), append(flowing, locking...)},
		"all of those": {with(&storev1.Job{Impact: 8, Locks: locks, Inventory: "cloud"}, hosts...),
			append(append(append(append([]load{}, small...), locking...), touching...), updating...)},
	} {
		t.Run(name, func(t *testing.T) {
			var worst time.Duration
			simulate(t, 5, func(s *simulation) {
				s.setNode("n1", 8, true, "default", "capped")
				s.setNode("n2", 8, true, "default")
				s.setGroup("capped", &outlastv1.InstanceGroup{MaxForks: 6})
				for _, other := range test.others {
					s.stream(1, func() (*storev1.Job, []string, time.Duration) {
						return proto.CloneOf(other.Job), other.hosts, s.about(longest / 5)
					})
				}
				s.runFor(time.Minute, func() {})
				launched, waited := s.now, time.Duration(math.MaxInt64)
				s.submit(proto.CloneOf(test.victim.Job), test.victim.hosts, 0, func() { waited = s.now.Sub(launched) })
				s.runFor(defaultReserveAfter+4*longest, func() {})
				require.Less(s.t, waited, defaultReserveAfter+4*longest)
				worst = max(worst, waited)
			})
			t.Logf("it waited at most %s", worst.Round(time.Second))
		})
	}
}

// usage sums capacity times seconds by organization, from the records alone.
func (s *simulation) usage(span time.Duration, group string) (used map[string]float64, total float64) {
	used, last, running := map[string]float64{}, s.now, map[string]int32{}
	s.runFor(span, func() {
		for organization, units := range running {
			more := float64(units) * s.now.Sub(last).Seconds()
			used[organization], total = used[organization]+more, total+more
		}
		last, running = s.now, map[string]int32{}
		for _, j := range s.jobs {
			if j.Record.Attempt.GetGroup() == group {
				running[j.Record.Organization] += j.Record.Impact
			}
		}
	})
	return used, total
}

// TestSimulationOfShares has organizations with jobs of different sizes and lengths all want more than
// there is. Each must get its share of what is used, to within a twentieth of that share.
func TestSimulationOfShares(t *testing.T) {
	var worst float64
	simulate(t, 8, func(s *simulation) {
		capacity, nodes := pick[int32](s, 1, 4, 8), 1+s.IntN(3)
		for i := range nodes {
			s.setNode(fmt.Sprint("n", i), capacity, true, "default")
		}
		s.setNode("own", 4, true, "private")
		unit, weights, sum := pick(s, 100*time.Millisecond, 10*time.Second, time.Hour), map[string]int32{}, 0.0
		for i := range 2 + s.IntN(3) {
			organization, largest, mean := fmt.Sprint("team", i), min(pick[int32](s, 1, 2, 4), capacity), pick(s, unit, 2*unit, 4*unit)
			weights[organization] = pick[int32](s, 1, 2, 3, 5)
			s.setWeight(organization, weights[organization])
			sum += float64(weights[organization])
			s.stream(int(capacity)*nodes+2, func() (*storev1.Job, []string, time.Duration) {
				j := command(organization, 1+s.Int32N(largest), "default")
				j.Priority = int32(i)
				return j, nil, s.about(mean)
			})
		}
		// What one uses where nobody else waits is not held against it.
		s.stream(5, func() (*storev1.Job, []string, time.Duration) { return command("team0", 4, "private"), nil, 8 * unit })

		used, total := s.usage(unit*3000/time.Duration(math.Sqrt(float64(int(capacity)*nodes))), "default")
		for organization, weight := range weights {
			miss := math.Abs(used[organization]/total/(float64(weight)/sum) - 1)
			assert.Less(s.t, miss, 0.05, "%s, with weights %v, in %v", organization, weights, used)
			worst = max(worst, miss)
		}
	})
	t.Logf("no share was off by more than %.1f%% of itself", 100*worst)
}

func TestSimulationOfALatecomersShare(t *testing.T) {
	simulate(t, 5, func(s *simulation) {
		s.setNode("n1", 8, true, "default")
		s.setWeight("early", 1)
		arrive := func(organization string, count int) {
			s.stream(count, func() (*storev1.Job, []string, time.Duration) {
				return command(organization, 1, "default"), nil, s.about(10 * time.Second)
			})
		}
		arrive("early", 100)
		s.runFor(time.Hour, func() {})
		arrive("late", 10)
		used, total := s.usage(10*time.Minute, "default")
		assert.InEpsilon(s.t, 0.5, used["late"]/total, 0.05, "it neither waits behind the backlog nor is owed the hour")
	})
}

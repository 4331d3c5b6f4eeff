package queue

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/btree"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/match"
)

var seedScale = flag.Int("seeds", 1, "how many times as many seeds to simulate")

// simulation moves a world's clock from one event to the next, and checks every start against the rules.
type simulation struct {
	*world
	*rand.Rand
	events *btree.BTreeG[event]
	posted int
	// whenStarted says what each pending job does once it runs.
	whenStarted map[int64]func()
	starts      int
}

type event struct {
	at     time.Time
	number int
	happen func()
}

func simulate(t *testing.T, seeds int, run func(*simulation)) {
	for seed := range uint64(seeds * *seedScale) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := &simulation{world: newWorld(t), Rand: rand.New(rand.NewPCG(seed, 0)), whenStarted: map[int64]func(){}}
			s.events = btree.NewBTreeG(func(a, b event) bool { return a.at.Before(b.at) || a.at.Equal(b.at) && a.number < b.number })
			s.roundSize = pick(s, 1, 4, 512)
			run(s)
		})
	}
}

func pick[T any](s *simulation, options ...T) T { return options[s.IntN(len(options))] }

// some keeps each option by chance.
func some(s *simulation, chance float64, options ...string) []string {
	return slices.DeleteFunc(slices.Clone(options), func(string) bool { return s.Float64() >= chance })
}

// about returns a time around a mean, with an exponential tail that is cut at five times that.
func (s *simulation) about(mean time.Duration) time.Duration {
	return time.Duration(min(s.ExpFloat64(), 5) * float64(mean))
}

func (s *simulation) after(delay time.Duration, happen func()) {
	s.posted++
	s.events.Set(event{s.now.Add(delay), s.posted, happen})
}

// submit launches a job that takes some time, and then calls ended.
func (s *simulation) submit(j *storev1.Job, hosts []string, takes time.Duration, ended func()) {
	id := s.launch(j, hosts...)
	s.whenStarted[id] = func() {
		s.after(takes, func() {
			s.end(id)
			ended()
		})
	}
}

// runFor returns early if nothing is left to happen. It calls atRest whenever the queue has done what it can.
func (s *simulation) runFor(span time.Duration, atRest func()) {
	for until := s.now.Add(span); ; {
		s.decide(func(j *storev1.Job) {
			s.starts++
			s.checkStart(j)
			s.whenStarted[j.Id]()
		})
		atRest()
		next, any := s.events.Min()
		if alarm := s.queue.Alarm(); !alarm.IsZero() && (!any || alarm.Before(next.at)) {
			s.now = alarm
			continue
		}
		if !any || next.at.After(until) {
			return
		}
		s.events.Delete(next)
		s.now = next.at
		next.happen()
	}
}

// checkStart counts afresh, from the records alone.
func (s *simulation) checkStart(started *storev1.Job) {
	if rule := s.brokenRule(s.jobs[started.Id]); rule != "" {
		s.t.Fatalf("job %d started despite %s: %v", started.Id, rule, started)
	}
	if a := started.Attempt; a != nil {
		require.Contains(s.t, started.InstanceGroups, a.Group)
		if !s.hasRoom(started, a.Group, s.nodes[a.Node]) {
			s.t.Fatalf("job %d started where there is no room: %v", started.Id, started)
		}
	}
}

// brokenRule states the rules with no index.
func (s *simulation) brokenRule(queued Job) string {
	j, holders := queued.Record, map[string]int32{}
	if s.queue.pause != nil {
		return "the pause"
	}
	turns := func(j *storev1.Job) []string {
		if j.Kind == outlastv1.JobKind_workflow_job && j.SliceCount == 0 {
			return append(slices.Clip(j.NestedWorkflows), j.Template)
		}
		return nil
	}
	for _, other := range s.jobs {
		o := other.Record
		if o.Id == j.Id || o.Organization != j.Organization || !job.Active(o) {
			continue
		}
		for _, lock := range j.Locks {
			if o.LockHolder == j.LockHolder && slices.Contains(o.Locks, lock) {
				if holders[lock]++; j.LockHolder != 0 || holders[lock] >= max(s.locks[j.Organization+"/"+lock], 1) {
					return "lock " + lock
				}
			}
		}
		for _, turn := range turns(j) {
			if o.LockHolder == j.LockHolder && slices.Contains(turns(o), turn) && (turn != j.Template || !j.AllowSimultaneous) {
				return "the turn of " + turn
			}
		}
		if slices.ContainsFunc(queued.Hosts, func(host string) bool { return slices.Contains(other.Hosts, host) }) {
			return "a host"
		}
		if blocks(o, j) {
			return fmt.Sprint("job ", o.Id)
		}
	}
	return ""
}

// blocks is AWX's table, but for workflows.
func blocks(active, j *storev1.Job) bool {
	is := func(kind outlastv1.JobKind) bool { return active.Kind == kind }
	project := is(outlastv1.JobKind_project_update) && active.Project == j.Project
	inventory := (is(outlastv1.JobKind_inventory_update) || is(outlastv1.JobKind_ad_hoc_command)) && active.Inventory == j.Inventory
	template := !j.AllowSimultaneous && active.Template == j.Template
	switch j.Kind {
	case outlastv1.JobKind_job:
		return project || inventory || template && is(outlastv1.JobKind_job)
	case outlastv1.JobKind_project_update:
		return project
	case outlastv1.JobKind_inventory_update:
		return inventory && is(outlastv1.JobKind_inventory_update) && active.Part == j.Part
	case outlastv1.JobKind_ad_hoc_command:
		return inventory
	default:
		return j.SliceCount > 0 && template && (is(outlastv1.JobKind_job) || active.SliceCount > 0)
	}
}

// hasRoom reports whether a job fits on a node, through a group, beside all the others.
func (s *simulation) hasRoom(j *storev1.Job, group string, node *storev1.Node) bool {
	isTask := func(j *storev1.Job) bool {
		return j.Kind == outlastv1.JobKind_job || j.Kind == outlastv1.JobKind_ad_hoc_command
	}
	jobs, forks, load, tasks := int32(1), j.Impact, int32(0), int32(1)
	for _, other := range s.jobs {
		if o := other.Record; o.Id != j.Id && o.Attempt != nil {
			if o.Attempt.Group == group {
				jobs, forks = jobs+1, forks+o.Impact
			}
			if o.Attempt.Node == node.Name {
				if load += o.Impact; isTask(o) {
					tasks++
				}
			}
		}
	}
	for _, name := range node.Groups {
		if slices.ContainsFunc(s.groups[name].GetStrategies(), func(link *outlastv1.Strategy) bool { return link.Limit > 0 && isTask(j) && tasks > link.Limit }) {
			return false
		}
	}
	if match.Check(node, match.DemandOf(j)).Cause != "" {
		return false
	}
	limits := s.groups[group]
	alone := load == 0 && j.GetAttempt().GetOversize()
	return job.Takes(node) && slices.Contains(node.Groups, group) && (load+j.Impact <= node.Capacity || alone) &&
		(limits.GetMaxConcurrentJobs() == 0 || jobs <= limits.MaxConcurrentJobs) && (limits.GetMaxForks() == 0 || forks <= limits.MaxForks)
}

// checkNoneCouldStart is for a queue at rest. A job that no rule stops and that would fit must name
// a job that goes first.
func (s *simulation) checkNoneCouldStart() {
	for id, queued := range s.jobs {
		j := queued.Record
		if j.Status != job.Pending || job.AwaitsUpdates(j) || j.NotBefore.AsTime().After(s.now) || s.brokenRule(queued) != "" {
			continue
		}
		fits := !job.NeedsNode(j) || slices.ContainsFunc(j.InstanceGroups, func(group string) bool {
			return slices.ContainsFunc(slices.Collect(maps.Values(s.nodes)), func(node *storev1.Node) bool { return s.hasRoom(j, group, node) })
		})
		if !fits {
			continue
		}
		wait := s.why(id)
		yields := wait.Reason != outlastv1.Wait_starting && slices.ContainsFunc(wait.JobIds, func(id int64) bool {
			first := s.jobs[id].Record
			return first.Status == job.Pending && (first.Template == j.Template || !s.now.Before(s.queue.due(first)) || len(s.queue.weights) > 0)
		})
		if !yields {
			s.t.Fatalf("job %d could start, and waits with %q: %v", id, wait.Message, j)
		}
	}
}

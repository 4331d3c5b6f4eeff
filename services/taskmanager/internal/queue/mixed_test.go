package queue

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// TestSimulationOfEverythingAtOnce overloads random installations with every kind of job, while nodes
// come and go. No rule or limit may be broken, no job may wait without cause, and all must end.
func TestSimulationOfEverythingAtOnce(t *testing.T) {
	starts := 0
	simulate(t, 60, func(s *simulation) {
		site := s.randomSite()
		var at time.Duration
		for range 100 {
			at += s.about(2 * time.Second)
			s.after(at, func() { site.run(pick(s, site.templates...), nil, func() {}) })
			if s.IntN(12) == 0 {
				s.after(at, site.disturb)
			}
		}
		s.runFor(1000*time.Hour, s.checkNoneCouldStart)
		for id := range s.jobs {
			s.t.Errorf("job %d is stuck: %v", id, s.why(id))
		}
		s.requireNothingLeft()
		starts += s.starts
	})
	t.Logf("%d starts", starts)
}

type site struct {
	*simulation
	templates []*template
	disturbed bool
}

type template struct {
	*storev1.Job
	lockHosts bool
	// steps follow each other, and the templates in one run side by side.
	steps [][]*template
}

var (
	siteGroups = []string{"a", "b", "c"}
	siteLocks  = []string{"db", "net", "dns"}
)

func (s *simulation) randomSite() *site {
	for i := range 3 + s.IntN(3) {
		groups := append(some(s, 0.3, siteGroups...), siteGroups[i%3])
		s.setNode(fmt.Sprint("n", i), pick[int32](s, 2, 4, 8, 16), true, slices.Compact(slices.Sorted(slices.Values(groups)))...)
	}
	// The first three take any job, so that each can run.
	for _, name := range slices.Sorted(maps.Keys(s.nodes))[3:] {
		s.after(s.about(time.Minute), func() {
			s.editNode(name, func(node *storev1.Node) {
				node.Profile = &storev1.Profile{Organization: pick(s, "", "ops"), Start: pick(s, "", `job.template != "t5"`, "job.priority >= 0")}
			})
		})
	}
	for _, name := range siteGroups {
		s.setGroup(name, &outlastv1.InstanceGroup{
			MaxConcurrentJobs: pick[int32](s, 0, 0, 1, 3), MaxForks: pick[int32](s, 0, 0, 12), ReserveAfter: pick[int32](s, 0, 1, 100),
			Strategies: append(limiting(pick[int32](s, 0, 0, 1, 2)), &outlastv1.Strategy{Name: pick(s, "most-capacity", "pack", "fewest-jobs", "random")}),
		})
	}
	made := &site{simulation: s}
	for _, organization := range []string{"ops", "dev", "qa"}[:1+s.IntN(3)] {
		s.setWeight(organization, pick[int32](s, 0, 0, 0, 1, 4))
		s.setLock(organization, "db", pick[int32](s, 1, 2))
		made.templates = append(made.templates, s.randomTemplates(organization)...)
	}
	return made
}

func (s *simulation) randomTemplates(organization string) (made []*template) {
	add := func(kind outlastv1.JobKind) *template {
		groups := append([]string{pick(s, siteGroups...)}, some(s, 0.2, siteGroups...)...)
		made = append(made, &template{Job: &storev1.Job{
			Kind: kind, Organization: organization, Template: fmt.Sprint("t", len(made)), AllowSimultaneous: s.IntN(2) == 0,
			Priority: pick[int32](s, 0, 0, 0, 0, 1, -1), Impact: 1, InstanceGroups: groups,
		}})
		return made[len(made)-1]
	}
	add(outlastv1.JobKind_project_update).Project = "site"
	add(outlastv1.JobKind_ad_hoc_command).Inventory = "cloud"
	for _, source := range []string{"east", "west"} {
		update := add(outlastv1.JobKind_inventory_update)
		update.Inventory, update.Part = "cloud", source
	}
	for range 5 {
		t := add(outlastv1.JobKind_job)
		t.Impact, t.Locks, t.lockHosts = pick[int32](s, 1, 1, 2, 6, 12), some(s, 0.25, siteLocks...), s.IntN(3) == 0
		t.Project, t.Inventory, t.SliceCount = pick(s, "", "site"), pick(s, "", "cloud"), pick[int32](s, 0, 0, 0, 3)
		t.Require = pick(s, "", "", `node.name != "n3"`)
		t.Retry = &storev1.RetryPolicy{Retries: pick[int32](s, 0, 0, 2), Delay: 5}
	}
	for range 5 {
		earlier, t := made[3:], add(outlastv1.JobKind_workflow_job)
		for range 1 + s.IntN(2) {
			t.steps = append(t.steps, []*template{pick(s, earlier...), pick(s, earlier[len(earlier)-3:]...)}[s.IntN(2):])
		}
		if t.Impact, t.Locks = 0, some(s, 0.2, siteLocks...); len(t.Locks) > 0 {
			t.absorb(t)
		}
	}
	return made
}

// absorb gives a workflow with locks those of all within it, and their turns, as its launch does.
func (t *template) absorb(outer *template) {
	for _, inner := range slices.Concat(t.steps...) {
		outer.Locks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(outer.Locks, inner.Locks))))
		if inner.steps != nil && !inner.AllowSimultaneous && !slices.Contains(outer.NestedWorkflows, inner.Template) {
			outer.NestedWorkflows = append(outer.NestedWorkflows, inner.Template)
		}
		inner.absorb(outer)
	}
}

// run does for a template what the other two managers would.
func (s *site) run(t *template, within *storev1.Job, ended func()) {
	j := proto.CloneOf(t.Job)
	if within != nil {
		if j.WorkflowId, j.LockHolder, j.Priority = within.Id, within.LockHolder, within.Priority; len(within.Locks) > 0 {
			j.LockHolder = within.Id
		}
	}
	steps := t.steps
	if j.SliceCount > 0 && j.SliceNumber == 0 {
		slice := &template{Job: proto.CloneOf(t.Job), lockHosts: t.lockHosts}
		slice.SliceNumber, slice.AllowSimultaneous, slice.Locks = 1, true, nil
		j.Kind, j.Impact, steps = outlastv1.JobKind_workflow_job, 0, [][]*template{slices.Repeat([]*template{slice}, int(j.SliceCount))}
	}
	var hosts []string
	if t.lockHosts && steps == nil {
		hosts = some(s.simulation, 0.4, "h1", "h2", "h3", "h4")
	}
	if j.Kind == outlastv1.JobKind_job && j.Project != "" && s.IntN(3) == 0 {
		j.Inputs = awaiting(j.Project, 0)
	}
	id := s.launch(j, hosts...)
	if j.Inputs != nil {
		update := slices.IndexFunc(s.templates, func(t *template) bool { return t.Organization == j.Organization })
		s.run(s.templates[update], nil, func() {
			if _, live := s.jobs[id]; live {
				s.edit(id, func(j *storev1.Job) error { j.Inputs = nil; return nil })
			}
		})
	}
	if s.whenStarted[id] = func() { s.work(id, ended) }; steps != nil {
		s.whenStarted[id] = func() { s.walk(j, steps, ended) }
	}
	if s.IntN(15) == 0 {
		s.after(s.about(time.Minute), func() {
			if s.jobs[id].Record.GetStatus() == job.Pending {
				s.end(id)
				ended()
			}
		})
	}
}

func (s *site) work(id int64, ended func()) {
	s.after(s.about(10*time.Second), func() {
		s.edit(id, func(j *storev1.Job) error {
			return job.EndAttempt(j, pick(s.simulation, job.Successful, job.Successful, job.Failed), "", s.now)
		})
		if _, retried := s.jobs[id]; !retried {
			ended()
		}
	})
}

func (s *site) walk(workflow *storev1.Job, steps [][]*template, ended func()) {
	s.after(s.about(time.Second), func() {
		if len(steps) == 0 {
			s.end(workflow.Id)
			ended()
			return
		}
		open := len(steps[0])
		for _, t := range steps[0] {
			s.run(t, workflow, func() {
				if open--; open == 0 {
					s.walk(workflow, steps[1:], ended)
				}
			})
		}
	})
}

// disturb takes a node away or pauses the queue, for a while.
func (s *site) disturb() {
	if s.disturbed {
		return
	}
	node, pauses := s.nodes[pick(s.simulation, slices.Sorted(maps.Keys(s.nodes))...)], s.IntN(4) == 0
	set := func(disturbed bool) {
		if s.disturbed = disturbed; !pauses {
			s.setNode(node.Name, node.Capacity, !disturbed, node.Groups...)
		} else if s.queue.SetPause(nil); disturbed {
			s.queue.SetPause(&storev1.Pause{})
		}
	}
	set(true)
	s.after(s.about(30*time.Second), func() { set(false) })
}

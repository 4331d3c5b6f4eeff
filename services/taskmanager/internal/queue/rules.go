package queue

import (
	"cmp"
	"slices"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A stage is what stops a job. A job meets them in this order, and holds nothing of a later stage than
// the one that stopped it. Whoever is through a gate may still need those of later stages, for the jobs
// in its workflow, but never of earlier ones. So holds form no cycle.
type stage int

const (
	// turnGate is a workflow template.
	turnGate stage = iota
	lockGate
	// slicesGate is a job template, to its sliced jobs.
	slicesGate
	templateGate
	hostGate
	room
	// The gates of updates come after room, so that a job which waits long for that delays no update.
	projectGate
	inventoryGate
	sourceGate
)

type gateKey struct {
	kind               stage
	organization, name string
	// source is set for a sourceGate.
	source string
	// within is the workflow job that has the real lock or turn, for those in it to take one by one.
	within int64
}

// A rule ties a job to a gate. A job that needs a gate waits while that is full, and one that takes it
// fills it while active.
type rule struct {
	gateKey
	needs, takes bool
}

// rulesOf returns a job's rules, by stage.
func rulesOf(j Job) (rules []rule) {
	r := j.Record
	add := func(key gateKey, needs, takes bool) {
		if key.organization = r.Organization; key.name != "" && (needs || takes) {
			rules = append(rules, rule{key, needs, takes})
		}
	}
	alone := !r.AllowSimultaneous
	switch r.Kind {
	case outlastv1.JobKind_job:
		add(gateKey{kind: projectGate, name: r.Project}, true, false)
		add(gateKey{kind: inventoryGate, name: r.Inventory}, true, false)
		add(gateKey{kind: templateGate, name: r.Template}, alone, true)
	case outlastv1.JobKind_project_update:
		add(gateKey{kind: projectGate, name: r.Project}, true, true)
	case outlastv1.JobKind_inventory_update:
		add(gateKey{kind: inventoryGate, name: r.Inventory}, false, true)
		add(gateKey{kind: sourceGate, name: r.Inventory, source: r.Part}, true, true)
	case outlastv1.JobKind_ad_hoc_command:
		add(gateKey{kind: inventoryGate, name: r.Inventory}, true, true)
	case outlastv1.JobKind_workflow_job:
		if r.SliceCount > 0 {
			add(gateKey{kind: slicesGate, name: r.Template}, alone, true)
			add(gateKey{kind: templateGate, name: r.Template}, alone, false)
		} else {
			add(gateKey{kind: turnGate, name: r.Template, within: r.LockHolder}, alone, true)
		}
	}
	for _, name := range r.NestedWorkflows {
		add(gateKey{kind: turnGate, name: name, within: r.LockHolder}, true, true)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.Locks))) {
		add(gateKey{kind: lockGate, name: name, within: r.LockHolder}, true, true)
	}
	for _, name := range j.Hosts {
		add(gateKey{kind: hostGate, name: name}, true, true)
	}
	slices.SortStableFunc(rules, func(a, b rule) int { return cmp.Compare(a.kind, b.kind) })
	return rules
}

// lineKey names the pending jobs of one template that go in order.
type lineKey struct {
	gateKey
	nested bool
}

// lineOf reports whether a job has a line. One outside a workflow may be waiting for that workflow's lock
// or turn, so where that can be, the jobs inside have a line of their own.
func lineOf(j *storev1.Job) (key lineKey, ok bool) {
	key.organization, key.name, key.within = j.Organization, j.Template, j.LockHolder
	switch {
	case j.Kind == outlastv1.JobKind_job:
		key.kind = templateGate
	case j.Kind != outlastv1.JobKind_workflow_job:
		return key, false
	case j.SliceCount > 0:
		key.kind = slicesGate
	default:
		key.kind, key.nested = turnGate, j.WorkflowId != 0
	}
	return key, true
}

package queue

import (
	"maps"
	"strings"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/match"
	"github.com/outlast-run/outlast/services/internal/strategy"
)

// cohortKey has all that a job's rules and class are made from.
type cohortKey struct {
	classKey
	kind                               outlastv1.JobKind
	template, project, inventory, part string
	locks, nestedWorkflows, hosts      string
	lockHolder                         int64
	simultaneous, sliced, nested       bool
}

type cohort struct {
	key cohortKey
	// members counts its jobs in any phase.
	members  int
	passages []passage
	class    *class
	queued   *entries
	// head is the first of queued, or nil. It waits at stoppedAt or, if that is nil, in the class.
	head      *entry
	stoppedAt *gate
	// unnoted are those of queued whose timelines do not say that they have waited for a node.
	unnoted *entries
	// lastWait is the latest that is known of why it waits for a node.
	lastWait Wait
}

// classKey has all that decides where a job finds room.
type classKey struct {
	match.Likeness
	groups    string
	impact    int32
	footprint strategy.Footprint
}

type class struct {
	key     classKey
	id      int64
	cohorts int
	// groups is empty for workflows, which need no room.
	groups  []string
	account *account
	heads   *entries
	// awake is its entry in the queue's, or nil.
	awake *entry
	// refused is the last of its heads to find no room. While the class is parked, it sleeps unless
	// another head comes before that one.
	refused          *entry
	parked, hopeless bool
	// woken says that something has changed since its last offer, which the answer may not know of.
	woken bool
}

// joined needs no escapes, as no name holds a NUL.
func joined(names []string) string { return strings.Join(names, "\x00") }

func (q *Queue) joinCohort(j Job) *cohort {
	r := j.Record
	demand := match.Fill(&q.scratch, r)
	var groups []string
	if job.NeedsNode(r) {
		groups = demand.InstanceGroups
	}
	key := cohortKey{
		classKey: classKey{q.lens.LikenessOf(demand), joined(groups), r.Impact, strategy.FootprintOf(demand)},
		kind:     r.Kind, template: r.Template, project: r.Project, inventory: r.Inventory, part: r.Part,
		locks: joined(r.Locks), nestedWorkflows: joined(r.NestedWorkflows), hosts: r.LockedHosts.GetDigest() + string(r.LockedHosts.GetInline()),
		lockHolder: r.LockHolder, simultaneous: r.AllowSimultaneous, sliced: r.SliceCount > 0, nested: r.WorkflowId != 0,
	}
	c := q.cohorts[key]
	if c == nil {
		c = &cohort{key: key, passages: q.passagesOf(j), class: q.joinClass(key.classKey, r.Organization, groups), queued: sortedBy(senior), unnoted: sortedBy(older)}
		q.cohorts[key] = c
	}
	c.members++
	return c
}

func (q *Queue) joinClass(key classKey, organization string, groups []string) *class {
	c := q.classes[key]
	if c == nil {
		q.made++
		c = &class{key: key, id: q.made, groups: groups, account: q.accountOf(organization), heads: sortedBy(senior)}
		q.classes[key] = c
		q.classesIn.add(groups, c)
	}
	c.cohorts++
	return c
}

func (q *Queue) leaveCohort(c *cohort) {
	if c.members--; c.members > 0 {
		return
	}
	delete(q.cohorts, c.key)
	q.forgetPassages(c.passages)
	if c.class.cohorts--; c.class.cohorts == 0 {
		delete(q.classes, c.class.key)
		q.classesIn.remove(c.class.groups, c.class)
	}
}

func (q *Queue) enqueue(e *entry) {
	if head := e.cohort.head; head != nil && senior(e, head) {
		q.standDown(head)
	}
	e.phase = queued
	e.cohort.queued.Set(e)
	q.setUnnoted(e, true)
	q.seatHead(e.cohort)
}

// dequeue takes a pending job out of the running, whatever its phase.
func (q *Queue) dequeue(e *entry) {
	if e.phase == offered {
		e.countOffer(-1)
	} else {
		e.cohort.queued.Delete(e)
	}
	q.setUnnoted(e, false)
	q.seatHead(e.cohort)
	q.standDown(e)
}

// standDown drops all that a job has from being looked at.
func (q *Queue) standDown(e *entry) {
	q.setHold(e, nil)
	q.clearAlarm(e)
	if c := e.cohort.class; c.refused == e {
		c.refused = nil
		q.review(c)
	}
}

// seatHead gives a new head its place in the class.
func (q *Queue) seatHead(c *cohort) {
	if head := first(c.queued); head != c.head {
		q.seat(c, head, nil)
	}
}

func (q *Queue) rouse(c *cohort) { q.seat(c, c.head, nil) }

func (q *Queue) seat(c *cohort, head *entry, stoppedAt *gate) {
	if c.stoppedAt != nil {
		delete(c.stoppedAt.stopped, c)
	} else if c.head != nil {
		c.class.heads.Delete(c.head)
	}
	if c.head, c.stoppedAt = head, stoppedAt; stoppedAt != nil {
		stoppedAt.stopped[c] = struct{}{}
	} else if head != nil {
		c.class.heads.Set(head)
	}
	q.review(c.class)
}

func (q *Queue) review(c *class) {
	head := first(c.heads)
	if c.parked && head == c.refused {
		head = nil
	}
	if head == c.awake {
		return
	}
	if c.awake != nil {
		q.awake.Delete(c.awake)
	}
	if c.awake = head; head != nil {
		q.awake.Set(head)
	}
}

func (q *Queue) unpark(c *class) {
	c.parked, c.woken = false, true
	q.review(c)
}

// wake brings back the jobs that could use a change in one of these groups.
func (q *Queue) wake(groups ...string) {
	for _, group := range groups {
		for c := range q.classesIn[group] {
			c.hopeless = false
		}
	}
	q.Release(groups...)
}

// Release brings back the jobs that could use the room that another has left in one of these groups.
func (q *Queue) Release(groups ...string) {
	for _, group := range groups {
		for c := range q.classesIn[group] {
			if !c.hopeless {
				q.unpark(c)
			}
		}
		q.wakeMovers(group, nil)
	}
}

// SeeNode takes a node's new record, or nil, and the groups that it was in.
func (q *Queue) SeeNode(node *storev1.Node, formerGroups []string) {
	if q.lens.Widen(node) {
		// Its `start` may take one job of a class and not the next.
		for _, e := range q.pending.Items() {
			q.Set(e.Job)
		}
	}
	q.wake(formerGroups...)
	q.wake(node.GetGroups()...)
}

// WakeAll brings back every job that waits for room.
func (q *Queue) WakeAll() {
	for _, c := range q.classes {
		q.unpark(c)
	}
	maps.Copy(q.restless, q.stalled)
}

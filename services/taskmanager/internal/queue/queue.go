package queue

import (
	"cmp"
	"time"

	"github.com/tidwall/btree"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/services/internal/match"
)

// Job is a job that has not ended, and is no approval.
type Job struct {
	Record *storev1.Job
	// Created is its place in the journal.
	Created uint64
	// Hosts are those in the record's LockedHosts.
	Hosts []string
}

type phase int

const (
	// unready awaits its updates, and delayed its next attempt.
	unready phase = iota
	delayed
	// inLine waits behind an older job of its template.
	inLine
	// queued is among its cohort's jobs.
	queued
	offered
	active
)

type entry struct {
	Job
	// priority is the record's, which is too large to be fetched for each comparison.
	priority int32
	phase    phase
	cohort   *cohort
	// line is set while it is pending, if it has a template.
	line *line
	hold *hold
	// alarm, if set, is when it stops being delayed, becomes overdue or may move.
	alarm time.Time
	// since is when it became active or, before that, left its line.
	since time.Time
	// moving is set while it is active, and on offer to its other groups.
	moving bool
}

// senior is the order within an organization, and across them while none has a weight.
func senior(a, b *entry) bool {
	if a.priority != b.priority {
		return a.priority > b.priority
	}
	return older(a, b)
}

func byAge(a, b *entry) int {
	if a.Created != b.Created {
		return cmp.Compare(a.Created, b.Created)
	}
	return cmp.Compare(a.Record.Id, b.Record.Id)
}

func older(a, b *entry) bool { return byAge(a, b) < 0 }

// ahead is the order of the queue. It changes only at the start of Next.
func ahead(a, b *entry) bool {
	if first, second := a.cohort.class.account.rank, b.cohort.class.account.rank; first != second {
		return first < second
	}
	return senior(a, b)
}

// entries are sorted. Most join at the back and leave at the front, so it looks first where the last one did.
type entries struct {
	*btree.BTreeG[*entry]
	joined, left btree.PathHint
}

func sortedBy(less func(a, b *entry) bool) *entries {
	return &entries{BTreeG: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

func (s *entries) Set(e *entry)    { s.SetHint(e, &s.joined) }
func (s *entries) Delete(e *entry) { s.DeleteHint(e, &s.left) }

func first(sorted *entries) *entry {
	e, _ := sorted.Min()
	return e
}

type set[T comparable] map[T]struct{}

// index lists things under the names of instance groups.
type index[T comparable] map[string]set[T]

func (x index[T]) add(groups []string, item T) {
	for _, group := range groups {
		if x[group] == nil {
			x[group] = set[T]{}
		}
		x[group][item] = struct{}{}
	}
}

func (x index[T]) remove(groups []string, item T) {
	for _, group := range groups {
		if delete(x[group], item); len(x[group]) == 0 {
			delete(x, group)
		}
	}
}

// Queue holds the pending and active jobs.
type Queue struct {
	now time.Time
	// changed says that a job or a setting has, since the last Next.
	changed bool
	settings
	shares
	movers

	jobs    map[int64]*entry
	pending *entries
	alarms  *entries
	lines   map[lineKey]*line
	gates   map[gateKey]*gate
	cohorts map[cohortKey]*cohort
	classes map[classKey]*class

	// lens is what nodes tell jobs apart by, and made counts the classes that there have been.
	lens match.Lens
	made int64
	// scratch saves making a demand only to find a job's class.
	scratch clusterv1.Demand

	classesIn index[*class]
	// awake has the first head of each class that is worth an offer.
	awake *entries
	// holders are the jobs that have a hold, and keepers those of them that keep room, by where it is.
	holders set[*entry]
	keepers index[*entry]
	// unnoted has the cohorts that have such jobs.
	unnoted set[*cohort]
}

// New returns an empty queue.
func New(now time.Time) *Queue {
	return &Queue{
		now: now, settings: newSettings(), shares: newShares(), movers: movers{set[*entry]{}, set[*entry]{}},
		jobs: map[int64]*entry{}, pending: sortedBy(senior), alarms: sortedBy(ringsFirst),
		lines: map[lineKey]*line{}, gates: map[gateKey]*gate{}, cohorts: map[cohortKey]*cohort{}, classes: map[classKey]*class{},
		classesIn: index[*class]{}, awake: sortedBy(ahead), holders: set[*entry]{}, keepers: index[*entry]{}, unnoted: set[*cohort]{},
	}
}

// Set adds a job, or replaces what is known of it.
func (q *Queue) Set(j Job) {
	old := q.jobs[j.Record.Id]
	if old != nil && old.phase == active && job.Active(j.Record) && old.Record.GetAttempt().GetId() == j.Record.GetAttempt().GetId() {
		old.Record = j.Record
		q.reviewMover(old)
		return
	}
	if old != nil && old.phase == offered && job.Active(j.Record) {
		q.leavePending(old)
		old.Record, q.changed = j.Record, true
		q.activate(old)
		return
	}
	// It joins first, so that its cohort and gates are not made anew.
	e := &entry{Job: j, priority: j.Record.Priority, cohort: q.joinCohort(j)}
	q.Remove(j.Record.Id)
	q.jobs[j.Record.Id], q.changed = e, true

	switch {
	case job.Active(j.Record):
		q.activate(e)
		return
	case job.AwaitsUpdates(j.Record):
		e.phase = unready
	case j.Record.NotBefore != nil:
		e.phase = delayed
		q.setAlarm(e, j.Record.NotBefore.AsTime())
	default:
		e.phase = inLine
	}
	q.pending.Set(e)
	q.joinLine(e)
}

// Remove forgets a job, if it is known.
func (q *Queue) Remove(id int64) {
	e := q.jobs[id]
	if e == nil {
		return
	}
	delete(q.jobs, id)
	q.changed = true
	if e.phase == active {
		q.leaveGates(e)
		q.count(e, -1, q.now)
		q.forgetMover(e)
	} else {
		q.leavePending(e)
	}
	q.leaveCohort(e.cohort)
}

func (q *Queue) activate(e *entry) {
	e.phase, e.since = active, q.now
	q.pass(e)
	q.count(e, +1, q.now)
	q.reviewMover(e)
}

func (q *Queue) leavePending(e *entry) {
	q.dequeue(e)
	q.pending.Delete(e)
	q.leaveLine(e)
}

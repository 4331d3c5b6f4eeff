// Package queue decides which jobs go next. It is pure, and no operation's cost grows with the number
// of jobs that wait.
//
// A pending job is first held by its line: the jobs of its template. Once the line lets it go, it
// stands in a class with the jobs that have the same needs. A class that finds no room is parked, and
// is not looked at until something that it waits for changes.
package queue

import (
	"cmp"
	"fmt"

	"github.com/google/btree"
)

// Phase is as much of a job's status as the queue cares about.
type Phase int

// The phases.
const (
	// Unready is pending, and waits for its updates. It holds its place in its line.
	Unready Phase = iota
	Ready
	// Active is waiting or running.
	Active
)

// Job is what the queue knows of a job.
type Job struct {
	ID int64
	// Created orders the jobs, and ID breaks ties.
	Created uint64
	Phase   Phase
	// Line is shared by the jobs of one template. Unless it is Simultaneous, a job waits for every
	// active job of its line, and for every older one.
	Line         string
	Simultaneous bool
	// Groups and Impact are its needs. A workflow has none.
	Groups []string
	Impact int32
}

func older(a, b *entry) bool {
	return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.ID, b.ID)) < 0
}

type entry struct {
	Job
	// class is set while its line lets it go.
	class *class
}

type line struct {
	active  int
	pending *btree.BTreeG[*entry]
}

type class struct {
	key    string
	groups []string
	jobs   *btree.BTreeG[*entry]
}

// Queue holds the pending and active jobs.
type Queue struct {
	jobs    map[int64]*entry
	lines   map[string]*line
	classes map[string]*class
	awake   map[*class]struct{}
	// parked lists the parked classes under each of their groups.
	parked map[string]map[*class]struct{}
	nodes  *btree.FreeListG[*entry]
}

// New returns an empty queue.
func New() *Queue {
	return &Queue{
		jobs: map[int64]*entry{}, lines: map[string]*line{}, classes: map[string]*class{},
		awake: map[*class]struct{}{}, parked: map[string]map[*class]struct{}{},
		nodes: btree.NewFreeListG[*entry](btree.DefaultFreeListSize),
	}
}

func (q *Queue) newTree() *btree.BTreeG[*entry] { return btree.NewWithFreeListG(16, older, q.nodes) }

// Set adds a job, or replaces what is known of it.
func (q *Queue) Set(j Job) {
	q.Remove(j.ID)
	e := &entry{Job: j}
	q.jobs[j.ID] = e
	if q.lines[j.Line] == nil {
		q.lines[j.Line] = &line{pending: q.newTree()}
	}
	l := q.lines[j.Line]
	head, _ := l.pending.Min()
	if j.Phase == Active {
		l.active++
	} else {
		l.pending.ReplaceOrInsert(e)
	}
	q.review(l, head)
	q.review(l, e)
}

// Remove forgets a job, if it is known.
func (q *Queue) Remove(id int64) {
	e := q.jobs[id]
	if e == nil {
		return
	}
	delete(q.jobs, id)
	q.leaveClass(e)
	l := q.lines[e.Line]
	if e.Phase == Active {
		l.active--
	} else {
		l.pending.Delete(e)
	}
	head, _ := l.pending.Min()
	q.review(l, head)
	if head == nil && l.active == 0 {
		delete(q.lines, e.Line)
	}
}

// review puts a job in its class or takes it out. A change in a line matters only to its head.
func (q *Queue) review(l *line, e *entry) {
	if e == nil {
		return
	}
	head, _ := l.pending.Min()
	if e.Phase == Ready && (e.Simultaneous || e == head && l.active == 0) {
		q.joinClass(e)
	} else {
		q.leaveClass(e)
	}
}

func (q *Queue) joinClass(e *entry) {
	if e.class != nil {
		return
	}
	key := fmt.Sprintf("%d%q", e.Impact, e.Groups)
	if q.classes[key] == nil {
		q.classes[key] = &class{key: key, groups: e.Groups, jobs: q.newTree()}
		q.awake[q.classes[key]] = struct{}{}
	}
	e.class = q.classes[key]
	e.class.jobs.ReplaceOrInsert(e)
}

func (q *Queue) leaveClass(e *entry) {
	c := e.class
	if c == nil {
		return
	}
	e.class = nil
	if c.jobs.Delete(e); c.jobs.Len() == 0 {
		q.unpark(c)
		delete(q.awake, c)
		delete(q.classes, c.key)
	}
}

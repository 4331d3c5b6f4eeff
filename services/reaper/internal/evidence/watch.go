// Package evidence decides what nodes' reports and their silence mean for jobs. It is pure: records,
// reports and time arrive as arguments.
//
// Silence is no evidence. A running job ends only when its node shows that it is gone, or when it is
// given up by a rule that its owner chose. Silence counts only while the control plane is listening.
package evidence

import (
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Watch holds nodes and the active jobs that are placed on them.
type Watch struct {
	nodes     map[string]*node
	jobs      map[int64]*placed
	lostAfter map[string]time.Duration
	podShapes map[string]string
	// doubtful holds the jobs that are not claimed yet, or whose node is away. Time matters to no other.
	doubtful map[int64]*placed
}

type node struct {
	// record is nil if the node has been forgotten.
	record  *storev1.Node
	version journal.Position
	jobs    map[int64]*placed
	silent  time.Duration
}

func (n *node) ready() bool { return n.record.GetState() == outlastv1.NodeState_ready }

type placed struct {
	*storev1.Job
	version journal.Position
	node    *node
	// waited is how long it has been doubtful.
	waited time.Duration
}

// New returns a watch that knows nothing.
func New() *Watch {
	return &Watch{
		nodes: map[string]*node{}, jobs: map[int64]*placed{}, doubtful: map[int64]*placed{},
		lostAfter: map[string]time.Duration{}, podShapes: map[string]string{},
	}
}

// SetLostAfter takes an instance group's setting. 0 means never.
func (w *Watch) SetLostAfter(group string, after time.Duration) { w.lostAfter[group] = after }

// SetPodShape takes the job.PodShape of an instance group.
func (w *Watch) SetPodShape(group, shape string) {
	w.podShapes[group] = shape
	for _, p := range w.jobs {
		w.review(p)
	}
}

// outdated reports whether a job's pod has stalled, and its group would now make another.
func (w *Watch) outdated(p *placed) bool {
	was, is := p.Attempt.Pod.GetShape(), w.podShapes[p.Attempt.Group]
	return job.Stalled(p.Job) && was != "" && is != "" && was != is
}

func (w *Watch) node(name string) *node {
	if w.nodes[name] == nil {
		w.nodes[name] = &node{jobs: map[int64]*placed{}}
	}
	return w.nodes[name]
}

func (w *Watch) dropIfUnused(name string) {
	if n := w.nodes[name]; n.record == nil && len(n.jobs) == 0 {
		delete(w.nodes, name)
	}
}

// SetNode takes a node's record, or nil. It takes back the assignments of a node that is not ready.
func (w *Watch) SetNode(name string, record *storev1.Node, version journal.Position) (verdicts []Verdict) {
	n := w.node(name)
	// With another connection, it has been back for a moment, perhaps unseen. A new attribute or drain is no such news.
	cameOrWent := record.GetConnectionId() != n.record.GetConnectionId() || record.GetState() != n.record.GetState()
	if n.record, n.version = record, version; cameOrWent {
		n.silent = 0
	}
	for _, p := range n.jobs {
		if cameOrWent {
			p.waited = 0
		}
		w.review(p)
		verdicts = append(verdicts, w.judge(p, time.Time{})...)
	}
	w.dropIfUnused(name)
	return sorted(verdicts)
}

// SetJob takes a job's record, or nil.
func (w *Watch) SetJob(id int64, j *storev1.Job, version journal.Position) {
	old := w.jobs[id]
	if old != nil {
		delete(w.jobs, id)
		delete(w.doubtful, id)
		delete(old.node.jobs, id)
		w.dropIfUnused(old.Attempt.Node)
	}
	if !job.Active(j) || j.Attempt == nil {
		return
	}
	p := &placed{Job: j, version: version, node: w.node(j.Attempt.Node)}
	if old != nil && old.Status == j.Status && old.Attempt.Id == j.Attempt.Id {
		p.waited = old.waited
	}
	w.jobs[id], p.node.jobs[id] = p, p
	w.review(p)
}

func (w *Watch) review(p *placed) {
	// A pod may wait for as long as its cluster is full, and its agent keeps the deadlines that it does have.
	if p.Status == job.Waiting && p.Attempt.Pod == nil || w.outdated(p) || job.Away(p.Job, p.node.record) {
		w.doubtful[p.Id] = p
	} else {
		delete(w.doubtful, p.Id)
	}
}

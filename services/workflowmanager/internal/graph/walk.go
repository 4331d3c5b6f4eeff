package graph

import (
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
)

// Walk takes one run some way further. It may be dropped between any two nodes: what is left to do
// shows in the run and its steps, and another walk goes on from those.
type Walk struct {
	Graph *Graph
	Run   *storev1.WorkflowRun
	// Step returns a node's state, to be changed in place. A node not yet reached has an empty one.
	Step func(*Node) *storev1.WorkflowStep
	// Allowance is how many more edges it may follow. The way into a root counts as one.
	Allowance int
	// Agenda has the nodes that may have edges left to follow.
	Agenda []*Node
}

// Begin returns a run that has reached no node.
func (g *Graph) Begin() *storev1.WorkflowRun {
	return &storev1.WorkflowRun{OpenNodes: int32(len(g.ranked)), RootsLeft: int32(len(g.roots))}
}

// Running reports whether a step, which may be nil, waits for the end of its job.
func Running(step *storev1.WorkflowStep) bool {
	return step.GetJobId() != 0 && !job.Ended(step.Outcome)
}

// Stopped reports whether a run, which may be nil, starts no more nodes.
func Stopped(run *storev1.WorkflowRun) bool { return run.GetCanceled() || run.GetTimedOut() }

// Next follows edges until a node is due, which the caller must then Start, End or RuleOut. It returns
// nil if it gets to none.
func (w *Walk) Next() *Node {
	for w.HasMore() && w.Allowance > 0 {
		if len(w.Agenda) == 0 {
			root := w.Graph.roots[len(w.Graph.roots)-int(w.Run.RootsLeft)]
			w.Run.RootsLeft--
			w.Allowance--
			return root
		}
		node := w.Agenda[0]
		step := w.Step(node)
		if step.EdgesLeft == 0 {
			w.Agenda = w.Agenda[1:]
			continue
		}
		edge := len(node.Children) - int(step.EdgesLeft)
		step.EdgesLeft--
		w.Allowance--
		if child := node.Children[edge]; w.follow(child, node.fires(edge, step.Outcome)) {
			return child
		}
	}
	return nil
}

// HasMore reports whether another walk, with this one's agenda, could get further.
func (w *Walk) HasMore() bool {
	return !Stopped(w.Run) && (len(w.Agenda) > 0 || w.Run.RootsLeft > 0)
}

// follow tells a node that one of its parents is settled, and reports whether it is now due.
func (w *Walk) follow(node *Node, fired bool) (due bool) {
	step := w.Step(node)
	if step.DoNotRun {
		return false
	}
	step.ParentsSettled++
	if fired {
		step.EdgesFired++
	}
	last := int(step.ParentsSettled) == len(node.Parents)
	if !fired && node.AllParentsMustConverge || last && step.EdgesFired == 0 {
		w.RuleOut(node)
		return false
	}
	return last
}

// Start gives a node that is due its job.
func (w *Walk) Start(node *Node, jobID int64) {
	w.Step(node).JobId = jobID
	w.Run.OpenJobs++
}

// End gives a node that is due or running its final status.
func (w *Walk) End(node *Node, outcome job.Status) {
	step := w.Step(node)
	if Running(step) {
		w.Run.OpenJobs--
	}
	step.Outcome = outcome
	w.settle(node, step)
	switch {
	case outcome == job.Successful:
	case node.FailsWorkflow || len(node.FailureNodes)+len(node.AlwaysNodes) == 0:
		w.Run.UnhandledCount++
		w.Run.Unhandled = withNamed(w.Run.Unhandled, node.Id)
	default:
		w.NoteHandled(node)
	}
}

// NoteHandled has the run tell of a failure, of a node or within it, that does not fail the run.
func (w *Walk) NoteHandled(node *Node) {
	w.Run.HandledCount++
	w.Run.Handled = withNamed(w.Run.Handled, node.Id)
}

// RuleOut marks a node that has not started as do_not_run.
func (w *Walk) RuleOut(node *Node) {
	step := w.Step(node)
	step.DoNotRun = true
	w.settle(node, step)
}

func (w *Walk) settle(node *Node, step *storev1.WorkflowStep) {
	w.Run.OpenNodes--
	if step.EdgesLeft = int32(len(node.Children)); step.EdgesLeft > 0 {
		w.Agenda = append(w.Agenda, node)
	}
}

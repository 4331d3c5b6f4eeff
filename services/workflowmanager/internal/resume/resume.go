// Package resume decides what a run that goes on from another does with each node. It is pure.
package resume

import (
	"slices"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/graph"
)

// Earlier is what stands of the runs before this one. Its zero value is for a run that has none.
type Earlier struct {
	how   *storev1.Resume
	steps map[*graph.Node]past
}

type past struct {
	step *storev1.WorkflowStep
	// stale says that a relaunch has since taken the latest revision.
	stale bool
}

// Then takes the steps of a run that went on from e, and returns what stands for the run that goes on
// from that in turn. A run leaves standing what it did not get to.
func (e Earlier) Then(g *graph.Graph, steps map[string]*storev1.WorkflowStep, how *storev1.Resume) Earlier {
	next, gotTo := Earlier{how, map[*graph.Node]past{}}, map[*graph.Node]bool{}
	missed := func(parent *graph.Node) bool { return !gotTo[parent] }
	outdates := func(parent *graph.Node) bool {
		if gotTo[parent] {
			return e.differs(parent, steps[parent.Id])
		}
		return next.steps[parent].step != e.steps[parent].step
	}
	for _, node := range g.Nodes() {
		step := steps[node.Id]
		if gotTo[node] = decided(node, step) && (!step.DoNotRun || !slices.ContainsFunc(node.Parents, missed)); gotTo[node] {
			next.steps[node] = past{step, how.Latest}
		} else if old, ok := e.steps[node]; ok && e.how.Keep != storev1.Keep_no_nodes && !slices.ContainsFunc(node.Parents, outdates) {
			next.steps[node] = past{old.step, old.stale || how.Latest}
		}
	}
	return next
}

// Complete reports whether a run's steps leave nothing standing of the runs before it.
func Complete(g *graph.Graph, steps map[string]*storev1.WorkflowStep) bool {
	return !slices.ContainsFunc(g.Nodes(), func(node *graph.Node) bool { return !decided(node, steps[node.Id]) })
}

// decided leaves out an approval that was asked for again in vain, with no edge to act on that. What was
// done on the strength of the first has not been undone.
func decided(node *graph.Node, step *storev1.WorkflowStep) bool {
	if step.GetConfirms() && step.Outcome != job.Successful {
		return step.Outcome != job.Canceled && len(node.FailureNodes)+len(node.AlwaysNodes) > 0
	}
	return step.GetDoNotRun() || job.Ended(step.GetOutcome())
}

// differs reports whether a settled step gives its children anything else than it did before.
func (e Earlier) differs(node *graph.Node, step *storev1.WorkflowStep) bool {
	switch {
	case step.GetDoNotRun():
		return job.Ended(e.steps[node].step.GetOutcome())
	case step.GetConfirms():
		return step.Outcome != job.Successful
	default:
		return !step.GetKept()
	}
}

// Choice is what to do with a node that is due. Its zero value is to run it as in a first run.
type Choice struct {
	// Keep is an earlier step whose result stands.
	Keep *storev1.WorkflowStep
	// From says which job the node's new one goes on from, and how.
	From *storev1.Resume
	// Confirms is as in a step.
	Confirms bool
}

// Choose takes a node that is due, and a way to read the steps of its parents.
func (e Earlier) Choose(node *graph.Node, stepOf func(*graph.Node) *storev1.WorkflowStep) Choice {
	old := e.steps[node]
	if !job.Ended(old.step.GetOutcome()) {
		return Choice{}
	}
	succeeded := old.step.Outcome == job.Successful
	stands := e.how.Keep != storev1.Keep_no_nodes &&
		!slices.ContainsFunc(node.Parents, func(parent *graph.Node) bool { return e.differs(parent, stepOf(parent)) })
	from := &storev1.Resume{JobId: old.step.JobId, FailedHosts: e.how.FailedHosts, Latest: old.stale}
	switch {
	case stands && old.step.Approved && old.stale:
		from.Keep = storev1.Keep_all_nodes
		return Choice{From: from, Confirms: true}
	case stands && (succeeded || e.how.Keep == storev1.Keep_all_nodes):
		return Choice{Keep: old.step}
	case succeeded || old.step.JobId == 0:
		return Choice{}
	case stands:
		return Choice{From: from}
	case e.how.FailedHosts:
		from.Keep = storev1.Keep_no_nodes
		return Choice{From: from}
	default:
		return Choice{}
	}
}

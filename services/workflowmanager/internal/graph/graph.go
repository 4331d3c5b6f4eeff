// Package graph holds the rules of a workflow. It is pure, and a step costs only the edges that it follows.
package graph

import (
	"fmt"
	"slices"
	"strings"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
)

// maxNamed is how many failed nodes an explanation names.
const maxNamed = 5

// Graph is a workflow template that the catalog has found to be acyclic and complete.
type Graph struct {
	nodes   []*outlastv1.WorkflowTemplateNode
	byID    map[string]*outlastv1.WorkflowTemplateNode
	parents map[string]int32
}

// New indexes a template.
func New(template *outlastv1.WorkflowTemplate) *Graph {
	g := &Graph{nodes: template.GetNodes(), byID: map[string]*outlastv1.WorkflowTemplateNode{}, parents: map[string]int32{}}
	for _, node := range g.nodes {
		g.byID[node.Id] = node
		for _, child := range slices.Concat(node.SuccessNodes, node.FailureNodes, node.AlwaysNodes) {
			g.parents[child]++
		}
	}
	return g
}

// Nodes returns every node.
func (g *Graph) Nodes() []*outlastv1.WorkflowTemplateNode { return g.nodes }

// Node returns a node by its id.
func (g *Graph) Node(id string) *outlastv1.WorkflowTemplateNode { return g.byID[id] }

// Walk changes the state of one run.
type Walk struct {
	Graph *Graph
	Run   *storev1.WorkflowRun
	// Step returns a node's state, to be changed in place. A node not yet reached has an empty one.
	Step func(node string) *storev1.WorkflowStep
	// Due gathers the nodes that become due, in a stable order.
	Due []string
}

// Begin makes the roots due.
func (w *Walk) Begin() {
	w.Run.OpenNodes = int32(len(w.Graph.nodes))
	for _, node := range w.Graph.nodes {
		if w.Graph.parents[node.Id] == 0 {
			w.makeDue(node.Id)
		}
	}
}

// End follows the edges of a node that has ended with a final status.
func (w *Walk) End(id string, outcome job.Status) {
	node, step := w.Graph.byID[id], w.Step(id)
	step.Outcome, step.Due = outcome, false
	w.Run.OpenNodes--
	succeeded := outcome == job.Successful
	if !succeeded && len(node.FailureNodes)+len(node.AlwaysNodes) == 0 {
		// Sorted, so that the explanation does not depend on which ended first.
		w.Run.UnhandledCount++
		w.Run.Unhandled = slices.Sorted(slices.Values(append(w.Run.Unhandled, id)))[:min(w.Run.UnhandledCount, maxNamed)]
	}

	ruledOut := slices.Concat(w.follow(node.SuccessNodes, succeeded), w.follow(node.FailureNodes, !succeeded), w.follow(node.AlwaysNodes, true))
	// No edge of a node that does not run fires, not even `always`.
	for ; len(ruledOut) > 0; ruledOut = ruledOut[1:] {
		skipped := w.Graph.byID[ruledOut[0]]
		ruledOut = append(ruledOut, w.follow(slices.Concat(skipped.SuccessNodes, skipped.FailureNodes, skipped.AlwaysNodes), false)...)
	}
}

// follow tells some children that one of their parents is settled, and returns those that this rules out.
func (w *Walk) follow(children []string, fired bool) (ruledOut []string) {
	for _, id := range children {
		step := w.Step(id)
		if step.DoNotRun {
			continue
		}
		step.ParentsSettled++
		if fired {
			step.EdgesFired++
		}
		last := step.ParentsSettled == w.Graph.parents[id]
		switch {
		case !fired && w.Graph.byID[id].AllParentsMustConverge, last && step.EdgesFired == 0:
			w.ruleOut(step)
			ruledOut = append(ruledOut, id)
		case last:
			w.makeDue(id)
		}
	}
	return ruledOut
}

func (w *Walk) makeDue(id string) {
	w.Step(id).Due = true
	w.Due = append(w.Due, id)
}

func (w *Walk) ruleOut(step *storev1.WorkflowStep) {
	step.DoNotRun, step.Due = true, false
	w.Run.OpenNodes--
}

// Cancel rules out every node that has not started. The run ends when the others have.
func (w *Walk) Cancel() {
	w.Run.Canceled, w.Due = true, nil
	for _, node := range w.Graph.nodes {
		if step := w.Step(node.Id); !step.DoNotRun && !job.Ended(step.Outcome) && step.JobId == 0 {
			w.ruleOut(step)
		}
	}
}

// Result returns the run's status, which is Running while any node is open. A failure counts only if
// its node has no failure or always edge.
func Result(run *storev1.WorkflowRun) (status job.Status, explanation string) {
	switch {
	case run.OpenNodes > 0:
		return job.Running, ""
	case run.Canceled:
		return job.Canceled, ""
	case run.UnhandledCount == 0:
		return job.Successful, ""
	case run.UnhandledCount == 1:
		return job.Failed, fmt.Sprintf("node %s did not succeed, and has no failure or always edge", run.Unhandled[0])
	}
	named := strings.Join(run.Unhandled, ", ")
	if more := int(run.UnhandledCount) - len(run.Unhandled); more > 0 {
		named += fmt.Sprintf(" and %d more", more)
	}
	return job.Failed, fmt.Sprintf("nodes %s did not succeed, and have no failure or always edge", named)
}

// Package graph holds the rules of a workflow's edges. It is pure, and a step costs only the edges
// that it follows.
package graph

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Node is a template's node, with its place in the graph.
type Node struct {
	*outlastv1.WorkflowTemplateNode
	// Rank is above that of every ancestor. Where the edges leave a choice, the lower id comes first.
	Rank    int32
	Parents []*Node
	// Children has those on success, then those on failure, then those that always follow.
	Children []*Node
}

// fires reports whether the edge to a child fires. None does of a node that did not run, not even `always`.
func (n *Node) fires(child int, outcome job.Status) bool {
	switch {
	case !job.Ended(outcome):
		return false
	case child < len(n.SuccessNodes):
		return outcome == job.Successful
	case child < len(n.SuccessNodes)+len(n.FailureNodes):
		return outcome != job.Successful
	default:
		return true
	}
}

// Descendants returns the nodes that may follow, nearest first.
func (n *Node) Descendants() (found []*outlastv1.WorkflowTemplateNode) {
	seen := map[*Node]bool{}
	for next := []*Node{n}; len(next) > 0; next = next[1:] {
		for _, child := range next[0].Children {
			if !seen[child] {
				seen[child] = true
				next, found = append(next, child), append(found, child.WorkflowTemplateNode)
			}
		}
	}
	return found
}

// Graph never changes once it is made.
type Graph struct {
	byID          map[string]*Node
	ranked, roots []*Node
}

// New indexes a template. It refuses one that a run could not get to the end of.
func New(template *outlastv1.WorkflowTemplate) (*Graph, error) {
	g := &Graph{byID: map[string]*Node{}}
	nodes := make([]*Node, len(template.GetNodes()))
	for i, node := range template.GetNodes() {
		if g.byID[node.Id] != nil {
			return nil, fmt.Errorf("two nodes have the id %s", node.Id)
		}
		nodes[i] = &Node{WorkflowTemplateNode: node}
		g.byID[node.Id] = nodes[i]
	}
	for _, node := range nodes {
		for _, id := range slices.Concat(node.SuccessNodes, node.FailureNodes, node.AlwaysNodes) {
			child := g.byID[id]
			if child == nil {
				return nil, fmt.Errorf("node %s leads to %s, which is no node", node.Id, id)
			}
			node.Children, child.Parents = append(node.Children, child), append(child.Parents, node)
		}
	}
	g.roots = slices.DeleteFunc(nodes, func(node *Node) bool { return len(node.Parents) > 0 })
	if g.rank(); len(g.ranked) < len(g.byID) {
		return nil, errors.New("its edges form a cycle")
	}
	return g, nil
}

func (g *Graph) rank() {
	ready := btree.NewBTreeG(func(a, b *Node) bool { return compareIDs(a.Id, b.Id) < 0 })
	for _, root := range g.roots {
		ready.Set(root)
	}
	rankedParents := map[*Node]int{}
	for node, ok := ready.PopMin(); ok; node, ok = ready.PopMin() {
		node.Rank, g.ranked = int32(len(g.ranked)), append(g.ranked, node)
		for _, child := range node.Children {
			if rankedParents[child]++; rankedParents[child] == len(child.Parents) {
				ready.Set(child)
			}
		}
	}
}

// compareIDs puts numbers first and in their own order, so that slice 10 follows slice 9.
func compareIDs(a, b string) int {
	isNumber := func(id string) bool { return strings.TrimLeft(id, "0123456789") == "" }
	switch {
	case isNumber(a) && isNumber(b):
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	case isNumber(a):
		return -1
	case isNumber(b):
		return 1
	default:
		return cmp.Compare(a, b)
	}
}

// Nodes returns every node, by rank.
func (g *Graph) Nodes() []*Node { return g.ranked }

// Node returns a node by its id, or nil.
func (g *Graph) Node(id string) *Node { return g.byID[id] }

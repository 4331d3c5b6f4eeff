package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/suggest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	maxNodes   = 10_000
	maxNesting = 32
)

type edge struct {
	field, child string
}

func edgesOf(i int, node *outlastv1.WorkflowTemplateNode) []edge {
	var edges []edge
	add := func(list string, children []string) {
		for j, child := range children {
			edges = append(edges, edge{fmt.Sprintf("nodes[%d].%s[%d]", i, list, j), child})
		}
	}
	add("success_nodes", node.GetSuccessNodes())
	add("failure_nodes", node.GetFailureNodes())
	add("always_nodes", node.GetAlwaysNodes())
	return edges
}

// checkGraph checks one workflow's nodes and edges.
func (d *draft) checkGraph(nodes []*outlastv1.WorkflowTemplateNode) {
	if len(nodes) > maxNodes {
		d.fail("nodes", "there are %d, and the limit is 10,000; split them among nested workflows", len(nodes))
		return
	}
	index := d.checkNodes(nodes)
	children := make([][]int, len(nodes))
	lastParent := slices.Repeat([]int{-1}, len(nodes))
	for i, node := range nodes {
		for _, e := range edgesOf(i, node) {
			switch child, ok := index[e.child]; {
			case !ok:
				d.fail(e.field, "no node has the id %.80q; %s", e.child, suggest.Or("add that node, or remove the edge", e.child, maps.Keys(index)))
			case lastParent[child] == i:
				d.fail(e.field, "%.80q already has an edge to %.80q; keep one, in always_nodes if it is to follow any result", node.GetId(), e.child)
			default:
				lastParent[child] = i
				children[i] = append(children[i], child)
			}
		}
	}
	if _, cycle := childrenFirst(children); cycle != nil {
		last, first := cycle[len(cycle)-2], nodes[cycle[0]].GetId()
		edges := edgesOf(last, nodes[last])
		closing := edges[slices.IndexFunc(edges, func(e edge) bool { return e.child == first })]
		d.fail(closing.field, "this edge closes the cycle %s; remove one of its edges", showPath(cycle, func(i int) string { return nodes[i].GetId() }))
	}
}

// checkNodes returns the position of each id.
func (d *draft) checkNodes(nodes []*outlastv1.WorkflowTemplateNode) map[string]int {
	index := make(map[string]int, len(nodes))
	for i, node := range nodes {
		at := fmt.Sprintf("nodes[%d].", i)
		if first, taken := index[node.GetId()]; taken {
			d.fail(at+"id", "nodes[%d] already has the id %.80q; give each node its own", first, node.GetId())
		} else if d.checkName(at+"id", node.GetId()) {
			index[node.GetId()] = i
		}
		d.checkAction(at, node)
	}
	return index
}

// checkNesting checks how workflows will contain each other after the apply. The stored ones are
// sound among themselves, so any fault involves one that is being applied.
func (p *Plan) checkNesting() (sound bool) {
	if !slices.ContainsFunc(p.drafts, func(d *draft) bool { return d.key.Kind == workflowTemplate }) {
		return true
	}
	var workflows []Key
	for key := range p.keys {
		if key.Kind == workflowTemplate {
			workflows = append(workflows, key)
		}
	}
	slices.SortFunc(workflows, Key.Compare)
	children := make([][]int, len(workflows))
	for i, key := range workflows {
		for _, used := range p.outline(key).uses {
			if child, ok := slices.BinarySearchFunc(workflows, used, Key.Compare); ok {
				children[i] = append(children[i], child)
			}
		}
	}
	order, cycle := childrenFirst(children)
	if cycle != nil {
		p.failNesting(workflows, cycle, "a workflow would contain itself: %s; remove one of these nodes")
		return false
	}
	// chains[i] is a longest chain from workflow i downwards.
	chains := make([][]int, len(workflows))
	for _, i := range order {
		var longest []int
		for _, child := range children[i] {
			if len(chains[child]) > len(longest) {
				longest = chains[child]
			}
		}
		if chains[i] = append([]int{i}, longest...); len(chains[i]) > maxNesting {
			p.failNesting(workflows, chains[i], "workflows would nest past the limit of 32 deep: %s; move the nodes of one into its parent")
			return false
		}
	}
	return true
}

// failNesting blames the first node on a chain of workflows that this apply brings.
func (p *Plan) failNesting(workflows []Key, chain []int, format string) {
	shown := showPath(chain, func(i int) string { return workflows[i].Name })
	for step, i := range chain[:len(chain)-1] {
		d := p.applied[workflows[i]]
		if d == nil {
			continue
		}
		for ref := range references(d.def) {
			if ref.key == workflows[chain[step+1]] {
				d.fail(ref.field, format, shown)
				return
			}
		}
	}
}

// childrenFirst orders a graph's vertices so that each comes after its children. If it cannot, it
// returns a cycle, whose first vertex is also its last. It keeps its own stack, as a graph may be
// one long chain.
func childrenFirst(children [][]int) (order, cycle []int) {
	const unseen, open, closed = 0, 1, 2
	state := make([]uint8, len(children))
	followed := make([]int, len(children))
	var stack []int
	for root := range children {
		if state[root] == unseen {
			state[root], stack = open, append(stack, root)
		}
		for len(stack) > 0 {
			top := stack[len(stack)-1]
			if followed[top] == len(children[top]) {
				state[top], stack, order = closed, stack[:len(stack)-1], append(order, top)
				continue
			}
			child := children[top][followed[top]]
			followed[top]++
			switch state[child] {
			case unseen:
				state[child], stack = open, append(stack, child)
			case open:
				return nil, append(stack[slices.Index(stack, child):], child)
			}
		}
	}
	return order, nil
}

// showPath writes a path's names, or those at its two ends if it is long.
func showPath(path []int, name func(int) string) string {
	const ends = 5
	var steps []string
	for step, vertex := range path {
		switch {
		case step < ends || step >= len(path)-ends || len(path) == 2*ends+1:
			steps = append(steps, fmt.Sprintf("%.60s", name(vertex)))
		case step == ends:
			steps = append(steps, fmt.Sprintf("(%d more)", len(path)-2*ends))
		}
	}
	return strings.Join(steps, " -> ")
}

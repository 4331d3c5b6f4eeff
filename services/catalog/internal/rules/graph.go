package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/suggest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const maxNodes = 10_000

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

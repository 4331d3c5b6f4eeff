package rules

import (
	"cmp"
	"slices"
)

const (
	maxNesting = 32
	// maxExpansion keeps one launch within the limit on pending jobs, which does not refuse a workflow's nodes.
	maxExpansion = 1_000_000
)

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
	p.checkExpansion(workflows, children, order)
	return true
}

// checkExpansion counts the nodes that a launch of each workflow can come to, with those of the workflows inside.
func (p *Plan) checkExpansion(workflows []Key, children [][]int, order []int) {
	totals := make([]int64, len(workflows))
	// blamed[i] is workflow i or one inside it, if this apply brings any.
	blamed := make([]*draft, len(workflows))
	for _, i := range order {
		outline := p.outline(workflows[i])
		totals[i], blamed[i] = int64(outline.nodes), p.applied[workflows[i]]
		for _, child := range children[i] {
			totals[i] += int64(outline.nested[workflows[child]]) * totals[child]
			blamed[i] = cmp.Or(blamed[i], blamed[child])
		}
		if totals[i] > maxExpansion && blamed[i] != nil {
			name := workflows[i].String()
			if outline.hidden {
				name = unseen
			}
			blamed[i].fail("nodes", "%s would have %d nodes with those of the workflows inside it, and the limit is 1,000,000; launch its parts separately", name, totals[i])
			return
		}
	}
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

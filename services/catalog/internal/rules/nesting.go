package rules

import (
	"cmp"
	"slices"

	"github.com/outlast-run/outlast/internal/definition"
)

// maxExpansion keeps one launch within the limit on jobs, which refuses neither a workflow's nodes nor slices.
const maxExpansion = 1_000_000

// checkNesting checks how workflows will contain each other after the apply. The stored ones are
// sound among themselves, so any fault involves one that is being applied, or a template that is sliced.
func (p *Plan) checkNesting() (sound bool) {
	if !slices.ContainsFunc(p.drafts, func(d *draft) bool { return d.key.Kind == workflowTemplate || d.outline.slices() > 0 }) {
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
		if chains[i] = append([]int{i}, longest...); len(chains[i]) > definition.MaxNesting {
			p.failNesting(workflows, chains[i], "workflows would nest past the limit of 32 deep: %s; move the nodes of one into its parent")
			return false
		}
	}
	p.checkExpansion(workflows, order)
	return true
}

// checkExpansion counts the jobs that a launch of each workflow can come to, with slices and those of the workflows inside.
func (p *Plan) checkExpansion(workflows []Key, order []int) {
	totals := map[Key]int64{}
	// blamed has a workflow itself or a template within it, if this apply brings any that adds to the count.
	blamed := map[Key]*draft{}
	for _, i := range order {
		key, outline := workflows[i], p.outline(workflows[i])
		total, blame := outline.jobs, p.applied[key]
		for _, used := range outline.uses {
			runs := int64(outline.runs[used])
			if used.Kind == workflowTemplate {
				total, blame = total+runs*totals[used], cmp.Or(blame, blamed[used])
			} else if more := runs * p.outline(used).slices(); more > 0 {
				total, blame = total+more, cmp.Or(blame, p.applied[used])
			}
		}
		if totals[key], blamed[key] = total, blame; total <= maxExpansion || blame == nil {
			continue
		}
		name, field, remedy := key.String(), "nodes", "launch its parts separately"
		if outline.hidden {
			name = unseen
		}
		if blame.key.Kind != workflowTemplate {
			field, remedy = "job_slice_count", "take fewer slices"
		}
		blame.fail(field, "%s would have %d nodes with their slices and those of the workflows inside it, and the limit is 1,000,000; %s", name, total, remedy)
		return
	}
}

// slices is how many jobs a template's launch makes besides its own.
func (o Outline) slices() int64 {
	return int64(definition.Slices(o.def.GetJobTemplate().GetJobSliceCount()))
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

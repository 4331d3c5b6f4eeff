package rules

import (
	"slices"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/survey"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// givenBy returns the prompts that a node gives.
func givenBy(node *outlastv1.WorkflowTemplateNode) prompt.Set {
	given := prompt.Given(prompt.Of(node))
	if node.GetExtraData() != "" {
		given |= prompt.Variables
	}
	return given
}

// nodeField returns the field in which a node gives a prompt.
func nodeField(one prompt.Set, p prompt.Prompt) string {
	if one == prompt.Variables {
		return "extra_data"
	}
	return string(p.Field)
}

func (r crossCheck) checkWorkflow(w *outlastv1.WorkflowTemplate) {
	if w.GetLimit() != "" {
		r.checkLimitArrives(r.key)
	}
	passed := prompt.Passed(w, nil)
	for r.position, r.node = range w.GetNodes() {
		r.checkNode(passed, w.GetAskInventoryOnLaunch())
	}
}

// checkNode takes what the node's workflow offers it.
func (r crossCheck) checkNode(passed *storev1.Prompts, workflowAsksInventory bool) {
	switch key, template := r.find(r.node.GetTemplateKind(), r.node.GetTemplate()); {
	case len(actionsOf(r.node)) != 1:
	case r.node.GetUpdateProject() != "":
		r.checkProjectUpdate()
	case r.node.GetUpdateInventory() != "":
		r.checkInventoryUpdate()
	case template.def == nil || !isTemplate(key.Kind) || !r.checkAsked(key, template):
	case key.Kind == workflowTemplate && r.node.GetLimit() != "":
		r.checkLimitArrives(key)
	case key.Kind == jobTemplate:
		r.checkLaunchable(key, template, passed, workflowAsksInventory)
	}
}

// checkAsked reports whether a template takes all that a node gives it.
func (r crossCheck) checkAsked(key Key, template Outline) bool {
	refused := givenBy(r.node) &^ template.asks
	if !survey.Of(template.def).Empty() {
		refused &^= prompt.Variables // checkAnswers looks at each.
	}
	for one, p := range refused.All() {
		switch field := nodeField(one, p); {
		case one&prompt.Askable(template.def) != 0:
			r.fail(field, []cause{{key, string(p.Ask)}}, "%s does not ask for %s; set %s: true on it, or remove %s from the %s", key, p.What, p.Ask, field, holder(r.key))
		case key.Kind == workflowTemplate:
			r.fail(field, nil, "%s cannot be given %s, as no workflow can; move %s to its own nodes", key, p.What, field)
		default:
			r.fail(field, []cause{{key, "command"}}, "%s runs a command, which cannot be given %s; remove %s from the %s", key, p.What, field, holder(r.key))
		}
	}
	// A limit of separators alone has been refused as a value.
	own, limit := template.def.GetJobTemplate().GetLimit()+template.def.GetWorkflowTemplate().GetLimit(), &storev1.Prompts{Limit: r.node.Limit}
	if refused&prompt.Limit == 0 && prompt.LiftsLimit(limit, own) && !prompt.LiftsLimit(limit, "") {
		r.fail("limit", []cause{{key, "limit"}}, "is empty, and would lift the limit of %s; give the %s some hosts, or `limit: all` if you mean that", key, holder(r.key))
	}
	return refused == 0
}

// checkLaunchable refuses a node that leaves its template without something that it needs and asks for.
// What the template lacks and does not ask for is its own fault.
func (r crossCheck) checkLaunchable(key Key, template Outline, passed *storev1.Prompts, workflowAsksInventory bool) {
	own := template.def.GetJobTemplate()
	launched := prompt.Apply(own, prompt.Add(prompt.Of(r.node), passed, template.asks))
	switch field := needsInventory(launched); {
	case field == "":
	case own.GetAskInventoryOnLaunch() && !workflowAsksInventory:
		givers := "the node, the workflow"
		if r.key.Kind != workflowTemplate {
			givers = "the schedule"
		}
		r.fail("inventory", []cause{{key, field}}, "missing, and %s needs one for %s; give one to %s or the template", key, field, givers)
	case !own.GetAskInventoryOnLaunch() && needsInventory(own) == "":
		r.fail(field, []cause{{key, "inventory"}}, "%s has no inventory to slice; give it one", key)
	}
	_, byItself := r.confined(key, own)
	if by, confined := r.confined(key, launched); confined && (!byItself || own.GetAskInstanceGroupsOnLaunch()) {
		r.fail("instance_groups", []cause{{by, "prevent_instance_group_fallback"}, {key, "instance_groups"}},
			"prevent_instance_group_fallback on %s leaves no group to run in; give instance_groups to the %s or its template", by, holder(r.key))
	}
}

// checkLimitArrives refuses a limit for a workflow if a playbook in it would run without.
func (r crossCheck) checkLimitArrives(workflow Key) {
	if !r.nestsSoundly {
		return
	}
	way := r.wayOfLostLimit(descent{workflow: workflow})
	if way == nil {
		return
	}
	var stoppedAsking, others []cause
	for _, key := range slices.Concat([]Key{workflow}, way) {
		switch {
		case r.stored[key].asks&^r.outline(key).asks&prompt.Limit != 0:
			stoppedAsking = append(stoppedAsking, cause{key, "ask_limit_on_launch"})
		case key.Kind == workflowTemplate:
			others = append(others, cause{key, "nodes"})
		default:
			others = append(others, cause{key, "playbook"})
		}
	}
	deaf := way[slices.IndexFunc(way, func(key Key) bool { return r.outline(key).asks&prompt.Limit == 0 })]
	r.fail("limit", append(stoppedAsking, others...), "would not reach %s, which would run on hosts outside it; set ask_limit_on_launch: true on %s", way[len(way)-1], deaf)
}

// A descent is a limit's way into a workflow. It is lost once a workflow has not asked for it.
type descent struct {
	workflow Key
	lost     bool
}

// wayOfLostLimit returns the templates that lead down to a playbook which the limit does not reach, or nil.
func (p *Plan) wayOfLostLimit(from descent) (way []Key) {
	if known, ok := p.lostLimits[from]; ok {
		return known
	}
	for _, used := range p.outline(from.workflow).uses {
		template := p.outline(used)
		lost := from.lost || template.asks&prompt.Limit == 0
		if lost && template.def.GetJobTemplate().GetPlaybook() != "" {
			way = []Key{used}
		} else if used.Kind == workflowTemplate {
			if below := p.wayOfLostLimit(descent{used, lost}); below != nil {
				way = append([]Key{used}, below...)
			}
		}
		if way != nil {
			break
		}
	}
	p.lostLimits[from] = way
	return way
}

package rules

import (
	"strings"

	"github.com/outlast-run/outlast/internal/prompt"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const maxApprovalText = 2000

// actionsOf returns the fields that say what a node does. A sound node has one.
func actionsOf(node *outlastv1.WorkflowTemplateNode) (fields []string) {
	add := func(field string, given bool) {
		if given {
			fields = append(fields, field)
		}
	}
	add("template", node.GetTemplate() != "")
	add("update_project", node.GetUpdateProject() != "")
	add("update_inventory", node.GetUpdateInventory() != "")
	add("approval", node.GetApproval() != nil)
	return fields
}

// nodeOf returns a node that runs and gives what a schedule does, so that the same rules hold for both.
func nodeOf(s *outlastv1.Schedule) *outlastv1.WorkflowTemplateNode {
	node := &outlastv1.WorkflowTemplateNode{
		Template: s.GetTemplate(), TemplateKind: s.GetTemplateKind(), UpdateProject: s.GetUpdateProject(), UpdateInventory: s.GetUpdateInventory(),
		Source: s.GetSource(), ExtraData: s.GetExtraData(), SurveyPasswords: s.GetSurveyPasswords(),
	}
	prompt.Copy(node, s)
	return node
}

// holder is what a message calls the node under review, which is that of a workflow or stands for a schedule.
func holder(of Key) string {
	if of.Kind == workflowTemplate {
		return "node"
	}
	return "schedule"
}

// checkAction applies the rules of a node that need nothing but the kind of its template.
func (d *draft) checkAction(at string, node *outlastv1.WorkflowTemplateNode) {
	actions := actionsOf(node)
	what := holder(d.key)
	switch {
	case len(actions) != 1 && d.key.Kind != workflowTemplate:
		d.fail("template", "a schedule launches one thing; give one of `template`, `update_project` and `update_inventory`")
		return
	case len(actions) == 0:
		d.fail(at+"template", "missing; name the JobTemplate or WorkflowTemplate that this node runs, or give `update_project`, `update_inventory` or `approval`")
		return
	case len(actions) > 1:
		d.fail(at+actions[1], "a node does one thing, and this one has %s; make a node for each, and join them with success_nodes", strings.Join(actions, " and "))
		return
	}
	action := actions[0]
	if action != "update_inventory" {
		d.forbid(at, node, "applies only to a "+what+" with `update_inventory`", "source")
	}
	if action == "approval" || action == "template" && node.GetTemplateKind() == workflowTemplate {
		d.forbid(at, node, "only jobs and updates are tried again, not approvals or nested workflows", "retries", "retry_delay")
	} else {
		d.checkRetries(at, node.GetRetries(), node.GetRetryDelay())
	}
	if size := len(node.GetApproval().GetDescription()); size > maxApprovalText {
		d.fail(at+"approval.description", "takes %d bytes, and the limit is %d; shorten it", size, maxApprovalText)
	}
	if action != "template" {
		d.forbid(at, node, "applies only to a "+what+" with a `template`", "template_kind", "survey_passwords")
		d.refusePrompts(at, node, action)
	} else if kind := node.GetTemplateKind(); kind != 0 && !isTemplate(kind) {
		d.fail(at+"template_kind", "a %s cannot run that kind; use JobTemplate or WorkflowTemplate, or give `update_project` or `update_inventory`", what)
	}
}

// refusePrompts is for a node that has no template to give them to.
func (d *draft) refusePrompts(at string, node *outlastv1.WorkflowTemplateNode, action string) {
	for one, p := range givenBy(node).All() {
		remedy := "remove it"
		switch {
		case one == prompt.SCMBranch && action == "update_project":
			continue
		case one == prompt.Timeout && action == "approval":
			remedy = "put it inside, as in `approval: {timeout: 1h}`"
		case one == prompt.Timeout:
			remedy = "give it to the project or the source"
		}
		d.fail(at+nodeField(one, p), "applies only to a %s with a `template`, and this one has `%s`; %s", holder(d.key), action, remedy)
	}
}

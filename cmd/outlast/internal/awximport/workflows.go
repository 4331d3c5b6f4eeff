package awximport

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/survey"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// workflow is carried whole or not at all, as one that has lost a node or an edge does something else.
func (d *draft) workflow() {
	w := &outlastv1.WorkflowTemplate{ExtraVars: withoutJinja(d.variables("extra_vars")).Text(), Labels: d.labels()}
	d.def.Spec = &outlastv1.Definition_WorkflowTemplate{WorkflowTemplate: w}
	if d.lists("webhook_service") && !d.lists("inventory") {
		d.refuse(incomplete, "it has no inventory, not even a null one")
	}
	empty := d.emptyPrompts()
	d.copyTo(w, "allow_simultaneous", "limit", "scm_branch", "job_tags", "skip_tags")
	d.copyAsks(w)
	w.Inventory = d.need(d.reference("inventory"), inventoryKind).GetName()
	d.require("related.workflow_nodes")
	launches := d.nodes()
	for _, l := range launches {
		w.Nodes = append(w.Nodes, l.WorkflowTemplateNode)
		for _, p := range (empty & l.replaceable()).All() {
			d.note(keptPrompts, "%s", p.Field)
		}
	}
	d.settleLimit(w, launches)
	d.skip("related.schedules")
	w.NotificationTemplatesStarted, w.NotificationTemplatesSuccess, w.NotificationTemplatesError = d.audiences()
	w.NotificationTemplatesApprovals = d.audience("approvals")
	d.survey(&w.SurveySpec, &w.SurveyEnabled)
	d.webhook(&w.WebhookService, &w.WebhookKey)
	d.noteNested(w, launches)
}

// emptyPrompts returns those that are "" and not null. AWX passes them down as values.
func (d *draft) emptyPrompts() (empty prompt.Set) {
	for one, p := range prompt.Askable(d.def).All() {
		if string(d.left[string(p.Field)]) == `""` {
			empty |= one
		}
	}
	return empty
}

// replaceable returns the prompts that a node or its template sets, and that the workflow's would go over.
func (l launch) replaceable() (own prompt.Set) {
	for _, holder := range []proto.Message{l.WorkflowTemplateNode, l.template.GetJobTemplate(), l.template.GetWorkflowTemplate()} {
		own |= prompt.Given(prompt.Of(holder))
	}
	return own & prompt.Asked(l.template)
}

// noteNested is for the inner workflows from which AWX kept this one's variables.
func (d *draft) noteNested(w *outlastv1.WorkflowTemplate, launches []launch) {
	if w.ExtraVars == "" && !w.AskVariablesOnLaunch && w.WebhookService == 0 && survey.Of(d.def).Empty() {
		return
	}
	for _, l := range launches {
		if inner := l.template.GetWorkflowTemplate(); inner != nil && !inner.AskVariablesOnLaunch {
			d.note(nestedVariables, "node %.80q", l.Id)
		}
	}
}

func (l launch) takesLimit() bool {
	return l.template != nil && prompt.Asked(l.template)&prompt.Limit != 0
}

// settleLimit is for a workflow with a node that ignores its limit. AWX allows that, and Outlast does not.
func (d *draft) settleLimit(w *outlastv1.WorkflowTemplate, launches []launch) {
	deaf := slices.IndexFunc(launches, func(l launch) bool { return l.template != nil && !l.takesLimit() })
	if deaf < 0 {
		return
	}
	if w.AskLimitOnLaunch {
		d.note(limitRefused, "node %.80q", launches[deaf].Id)
	}
	if w.Limit == "" {
		return
	}
	for _, l := range launches {
		if l.takesLimit() {
			l.Limit = new(w.Limit)
		}
	}
	d.note(movedLimit, "%.80q does not reach node %.80q", w.Limit, launches[deaf].Id)
	w.Limit = ""
}

// madeUp matches the identifiers that AWX gives nodes by itself.
var madeUp = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// nodes names an approval as AWX shows it, since clients look for that, and a node with a made-up identifier after its template.
func (d *draft) nodes() (launches []launch) {
	objects := d.objects("related.workflow_nodes")
	ids, taken := map[string]string{}, map[string]int{}
	for _, f := range objects {
		f.skip("workflow_job_template")
		identifier, l := f.text("identifier"), launch{WorkflowTemplateNode: &outlastv1.WorkflowTemplateNode{}}
		name := identifier
		if ref := f.reference("unified_job_template"); f.has("related.create_approval_template") {
			approval := f.object("related.create_approval_template")
			l.Approval, name = &outlastv1.ApprovalStep{}, cmp.Or(approval.text("name"), name)
			approval.copyTo(l.Approval, "description", "timeout")
		} else if ref == nil {
			d.refuse(incomplete, "node %.80q has no template", identifier)
		} else if l = d.aim(ref); madeUp.MatchString(identifier) {
			name = ref.name()
		}
		for l.Id = name; taken[l.Id] > 0; {
			taken[name]++
			l.Id = fmt.Sprintf("%s %d", name, taken[name])
		}
		if _, twice := ids[identifier]; twice {
			d.refuse(unreadable, "it has the node %.80q twice", identifier)
		} else if l.Id != identifier && !madeUp.MatchString(identifier) || l.Approval != nil && l.Id != name {
			d.note(renamed, "node %.80q is %.80q", identifier, l.Id)
		}
		ids[identifier], taken[l.Id] = l.Id, 1
		f.copyTo(l.WorkflowTemplateNode, "all_parents_must_converge")
		d.prompts(f, l, fmt.Sprintf("node %.80q: ", l.Id))
		given, _ := vars.Parse(l.ExtraData)
		l.ExtraData = withoutJinja(given).Text()
		launches = append(launches, l)
	}
	for i, f := range objects {
		edges := func(field string) (children []string) {
			f.require(field)
			for _, identifier := range namesOf(f.references(field)) {
				if ids[identifier] == "" {
					d.refuse(incomplete, "it lacks the node %.80q, which follows %.80q", identifier, launches[i].Id)
				}
				children = append(children, ids[identifier])
			}
			return children
		}
		l := launches[i]
		l.SuccessNodes, l.FailureNodes, l.AlwaysNodes = edges("related.success_nodes"), edges("related.failure_nodes"), edges("related.always_nodes")
		// A fork of AWX may have edges or conditions of its own.
		for _, name := range f.remaining() {
			if strings.HasSuffix(name, "_nodes") && matters(f.left[name]) {
				d.refuse(unsupported, "node %.80q has %.80s", l.Id, name)
			}
		}
	}
	return launches
}

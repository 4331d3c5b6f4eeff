package awximport

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/survey"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A launch is what a workflow's node or a schedule starts, and with what.
type launch struct {
	*outlastv1.WorkflowTemplateNode
	// template is nil for an update or an approval.
	template *outlastv1.Definition
}

// aim sets what a launch starts.
func (d *draft) aim(ref *naturalKey) launch {
	l := launch{WorkflowTemplateNode: &outlastv1.WorkflowTemplateNode{}}
	switch target := ref.as(""); target.kind {
	case jobKind, workflowKind:
		l.template = d.need(ref, target.kind)
		l.Template, l.TemplateKind = l.template.GetName(), l.template.GetKind()
	case projectKind:
		l.UpdateProject = d.need(ref, projectKind).GetName()
	case sourceKind:
		source, err := d.find(ref, sourceKind)
		if err != nil {
			d.refuse(needsMissing, "needs %v", err)
			break
		}
		l.UpdateInventory, l.Source = d.need(source.head.Key.Inventory, inventoryKind).GetName(), source.name
		if part := source.drafts[d.organization]; part == nil || part.refusal != nil {
			d.refuse(needsLeftOut, "needs %s", source)
		}
	default:
		d.refuse(unsupported, "it launches %s", target)
	}
	return l
}

// prompts reads what a launch gives its template. AWX ignores what that does not ask for, and apply refuses it.
// The label starts a remark on a node, and is empty for a schedule.
func (d *draft) prompts(f *fields, l launch, label string) {
	if l.template == nil {
		return
	}
	asked := prompt.Asked(l.template)
	if asked&prompt.Inventory != 0 && f.lists("diff_mode") && !f.lists("inventory") {
		d.refuse(incomplete, "%sit has no inventory, not even a null one", label)
	}
	if asked&prompt.Credentials != 0 {
		f.require("related.credentials")
	}
	for one, p := range (^(prompt.Variables | prompt.InstanceGroups | prompt.Priority)).All() {
		name := string(p.Field)
		if one == prompt.Credentials || one == prompt.Labels {
			name = "related." + name
		}
		switch {
		case asked&one == 0:
			if matters(f.take(name)) {
				d.note(ignoredPrompt, "%s%s", label, p.Field)
			}
		case one == prompt.Credentials:
			l.Credentials = d.needAll(f.references(name), credentialKind)
		case one == prompt.Labels:
			l.Labels = f.labels()
		case one == prompt.Inventory:
			if inventory := d.need(f.reference(name), inventoryKind); inventory != nil {
				l.Inventory = &inventory.Name
			}
		default:
			f.copyTo(l.WorkflowTemplateNode, p.Field)
		}
	}
	if l.Limit != nil && *l.Limit == "" {
		if l.Limit = nil; l.template.GetJobTemplate().GetLimit()+l.template.GetWorkflowTemplate().GetLimit() != "" {
			l.Limit = new("all")
			d.note(liftedLimit, "%s", strings.TrimSuffix(label, ": "))
		}
	}
	d.answers(f.variables("extra_data"), l, label)
}

func (d *draft) answers(given vars.Set, l launch, label string) {
	questions, takesAny := survey.Of(l.template), prompt.Asked(l.template)&prompt.Variables != 0
	l.ExtraData = given.Filter(func(name string) bool {
		switch {
		case questions.AsksPassword(name):
			value, _ := given.Get(name)
			text, isText := value.AsText()
			if l.SurveyPasswords == nil {
				l.SurveyPasswords = map[string]*outlastv1.Value{}
			}
			if l.SurveyPasswords[name] = (&outlastv1.Value{Value: &text}); text != "" || !isText || !d.marksSecrets {
				l.SurveyPasswords[name] = d.secret(label+name, text, label+"the answer to "+strconv.Quote(name))
			}
		case takesAny || questions.Asks(name):
			return true
		default:
			d.note(ignoredPrompt, "%svariable %.80q", label, name)
		}
		return false
	}).Text()
}

var jinjaTag = regexp.MustCompile(`\{[{%#]`)

// withoutJinja marks the variables that Outlast would evaluate. AWX evaluates only a job template's own.
func withoutJinja(set vars.Set) vars.Set {
	hasJinja := map[string]bool{}
	for name, value := range set.All() {
		hasJinja[name] = jinjaTag.Match(vars.One("", value).JSON())
	}
	return set.Merge(set.Filter(func(name string) bool { return hasJinja[name] }).Literal())
}

func (d *draft) schedule() {
	ref := cmp.Or(d.reference("unified_job_template"), d.entry.head.Key.Template)
	if ref.as("").kind == systemJobKind {
		d.refuse(housekeeping, "")
		return
	}
	l := d.aim(ref)
	d.dropShownInventory(ref)
	d.prompts(d.fields, l, "")
	s := &outlastv1.Schedule{
		Template: l.Template, TemplateKind: l.TemplateKind, UpdateProject: l.UpdateProject, UpdateInventory: l.UpdateInventory, Source: l.Source,
		Rrule: d.text("rrule"), Enabled: new(false), ExtraData: l.ExtraData, SurveyPasswords: l.SurveyPasswords,
		// AWX launches whether or not the last job has ended.
		Overlap: outlastv1.Schedule_allow,
	}
	prompt.Copy(s, l.WorkflowTemplateNode)
	d.def.Spec = &outlastv1.Definition_Schedule{Schedule: s}
	if !d.has("enabled") || d.flag("enabled") {
		d.note(enableSchedule, "")
	}
}

// dropShownInventory is for a schedule with no inventory of its own, to which an export gives that of what it launches.
func (d *draft) dropShownInventory(launched *naturalKey) {
	target, err := d.find(launched, "")
	if shown := d.entry.head.Inventory; err == nil && shown != nil && shown.as(inventoryKind) == target.head.Inventory.as(inventoryKind) {
		d.left["inventory"] = json.RawMessage("null")
	}
}

package rules

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/suggest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A crossCheck holds one definition against those that it uses, as they will be after the apply. It passes
// over any that is missing, as checkReferences reports that.
type crossCheck struct {
	*Plan
	key Key
	// draft is nil for a stored definition that the apply leaves as it is.
	draft *draft
	// node is the one under review, if any, and position its place among the nodes. A schedule is checked as a node.
	node     *outlastv1.WorkflowTemplateNode
	position int
}

// A cause is the field of another definition that may have brought a fault about.
type cause struct {
	key   Key
	field string
}

// findTouched returns the stored definitions that the apply leaves alone, but could break.
func (p *Plan) findTouched() []Key {
	var changed []Key
	for key, d := range p.applied {
		if before, stored := p.stored[key]; stored && !proto.Equal(before.def, d.outline.def) {
			d.changed, changed = true, append(changed, key)
		}
	}
	return slices.DeleteFunc(p.stored.dependants(changed), func(key Key) bool { return p.applied[key] != nil })
}

// fail reports a fault at its field. That of a stored definition is in no document, so it goes to the
// first of its causes that the apply changes.
func (r crossCheck) fail(field string, causes []cause, format string, args ...any) {
	inNode := r.node != nil && r.key.Kind == workflowTemplate
	if r.draft != nil {
		if inNode {
			field = fmt.Sprintf("nodes[%d].%s", r.position, field)
		}
		r.draft.fail(field, format, args...)
		return
	}
	if r.stored[r.key].hidden {
		r.failHidden(causes)
		return
	}
	broken := "the stored " + r.key.String()
	if inNode {
		broken = fmt.Sprintf("node %.80q of %s", r.node.GetId(), broken)
	}
	for _, c := range causes {
		if d := r.applied[c.key]; d != nil && d.changed {
			d.fail(c.field, "would break %s: %s: "+format, append([]any{broken, field}, args...)...)
			return
		}
	}
}

// find returns a definition that the one under review names. Its outline is the zero one if it is missing.
func (r crossCheck) find(kind outlastv1.DefinitionKind, name string) (Key, Outline) {
	key := keyOf(kind, r.key.Organization, name)
	return key, r.outline(key)
}

func (r crossCheck) check(def *outlastv1.Definition) {
	r.checkCredentialUse(def)
	r.checkTargets(def)
	switch spec := def.GetSpec().(type) {
	case *outlastv1.Definition_Inventory:
		r.checkInventory(spec.Inventory)
	case *outlastv1.Definition_JobTemplate:
		r.checkJobTemplate(spec.JobTemplate)
	case *outlastv1.Definition_WorkflowTemplate:
		r.checkWorkflow(spec.WorkflowTemplate)
	case *outlastv1.Definition_Schedule:
		r.node = nodeOf(spec.Schedule)
		r.checkNode(nil, false)
	}
	r.checkAnswers()
}

func (r crossCheck) checkInventory(inv *outlastv1.Inventory) {
	for i, source := range inv.GetSources() {
		if source.GetScmBranch() != "" {
			r.checkOverride(fmt.Sprintf("sources[%d].scm_branch", i), source.GetSourceProject())
		}
	}
	for i, name := range inv.GetInputInventories() {
		if key, input := r.find(inventory, name); len(input.def.GetInventory().GetInputInventories()) > 0 {
			r.fail(fmt.Sprintf("input_inventories[%d]", i), []cause{{key, "input_inventories"}},
				"%s is constructed, so it cannot be an input; name its own inputs in its place", key)
		}
	}
}

func (r crossCheck) checkJobTemplate(t *outlastv1.JobTemplate) {
	if t.GetScmBranch() != "" {
		r.checkOverride("scm_branch", t.GetProject())
	} else if t.GetAskScmBranchOnLaunch() {
		r.checkOverride("ask_scm_branch_on_launch", t.GetProject())
	}
	if by, confined := r.confined(r.key, t); confined && !t.GetAskInstanceGroupsOnLaunch() {
		r.fail("instance_groups", []cause{{by, "prevent_instance_group_fallback"}},
			"prevent_instance_group_fallback on %s leaves no group to run in; give the template instance_groups, or ask_instance_groups_on_launch: true", by)
	}
}

// confined reports whether a template's jobs would have no group at all, and which definition sees to that.
func (r crossCheck) confined(template Key, t *outlastv1.JobTemplate) (by Key, confined bool) {
	if len(t.GetInstanceGroups()) > 0 || t.GetPreventInstanceGroupFallback() {
		return template, len(t.GetInstanceGroups()) == 0
	}
	key, used := r.find(inventory, t.GetInventory())
	return key, used.def.GetInventory().GetPreventInstanceGroupFallback() && len(used.def.GetInventory().GetInstanceGroups()) == 0
}

// checkOverride checks a field that would take another branch of a project.
func (r crossCheck) checkOverride(field, name string) {
	switch key, found := r.find(project, name); {
	case found.def == nil:
	case found.def.GetProject().GetScmUrl() == "":
		r.fail(field, []cause{{key, "path"}}, "%s is uploaded, so it has no branches; give it an scm_url and allow_override: true, or remove %s",
			key, field[strings.LastIndex(field, ".")+1:])
	case !found.def.GetProject().GetAllowOverride():
		r.fail(field, []cause{{key, "allow_override"}}, "%s lets nothing else choose its branch; set allow_override: true on it", key)
	}
}

func (r crossCheck) checkProjectUpdate() {
	switch key, found := r.find(project, r.node.GetUpdateProject()); {
	case found.def != nil && found.def.GetProject().GetScmUrl() == "":
		r.fail("update_project", []cause{{key, "path"}}, "%s is uploaded, so there is nothing to fetch; give it an scm_url, or remove the %s", key, holder(r.key))
	case r.node.GetScmBranch() != "":
		r.checkOverride("scm_branch", key.Name)
	}
}

func (r crossCheck) checkInventoryUpdate() {
	key, found := r.find(inventory, r.node.GetUpdateInventory())
	var names []string
	for _, source := range found.def.GetInventory().GetSources() {
		names = append(names, source.GetName())
	}
	switch source, causes := r.node.GetSource(), []cause{{key, "sources"}}; {
	case source == "" && len(names) > 1:
		r.fail("source", causes, "missing, as %s has %d sources; give the %s one of them, such as `source: %.80s`", key, len(names), holder(r.key), names[0])
	case source != "" && found.def != nil && !slices.Contains(names, source):
		r.fail("source", causes, "%s has no source %.80q; %s", key, source,
			suggest.Or("add that to its `sources`, or change the "+holder(r.key)+"'s `source`", source, slices.Values(names)))
	}
}

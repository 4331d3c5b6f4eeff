package rules

import (
	"fmt"
	"iter"
	"slices"

	"github.com/outlast-run/outlast/pkg/definition"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/manifest"
	"github.com/outlast-run/outlast/pkg/suggest"
)

// A reference is a field that names another definition.
type reference struct {
	field string
	key   Key
}

// references yields what def needs to exist. It leaves out a node whose kind is not settled.
func references(def *outlastv1.Definition) iter.Seq[reference] {
	return func(yield func(reference) bool) {
		more := true
		add := func(field string, kind outlastv1.DefinitionKind, name string) {
			more = more && (name == "" || yield(reference{field, keyOf(kind, def.GetOrganization(), name)}))
		}
		addEach := func(field string, kind outlastv1.DefinitionKind, names []string) {
			for i, name := range names {
				if kind != instanceGroup || name != definition.DefaultGroup {
					add(fmt.Sprintf("%s[%d]", field, i), kind, name)
				}
			}
		}
		inv, t, w := def.GetInventory(), def.GetJobTemplate(), def.GetWorkflowTemplate()
		add("project", project, inv.GetProject()+t.GetProject())
		add("inventory", inventory, t.GetInventory()+w.GetInventory())
		addEach("instance_groups", instanceGroup, slices.Concat(def.GetProject().GetInstanceGroups(), inv.GetInstanceGroups(),
			t.GetInstanceGroups(), def.GetOrganizationSettings().GetInstanceGroups()))
		addEach("locks", lock, slices.Concat(t.GetLocks(), w.GetLocks()))
		addEach("input_inventories", inventory, inv.GetInputInventories())
		for i, source := range inv.GetSources() {
			add(fmt.Sprintf("sources[%d].source_project", i), project, source.GetSourceProject())
		}
		for i, node := range w.GetNodes() {
			at := fmt.Sprintf("nodes[%d].", i)
			if isTemplate(node.GetTemplateKind()) {
				add(at+"template", node.GetTemplateKind(), node.GetTemplate())
			}
			add(at+"update_project", project, node.GetUpdateProject())
			add(at+"update_inventory", inventory, node.GetUpdateInventory())
			add(at+"inventory", inventory, node.GetInventory())
			addEach(at+"instance_groups", instanceGroup, node.GetInstanceGroups())
		}
	}
}

func isTemplate(kind outlastv1.DefinitionKind) bool {
	return kind == jobTemplate || kind == workflowTemplate
}

func (p *Plan) exists(key Key) bool {
	_, stored := p.stored[key]
	return stored || p.applied[key] != nil
}

// keys yields every definition that there will be after the apply.
func (p *Plan) keys(yield func(Key) bool) {
	for key := range p.applied {
		if !yield(key) {
			return
		}
	}
	for key := range p.stored {
		if p.applied[key] == nil && !yield(key) {
			return
		}
	}
}

// settleTemplateKinds fills in each node's template_kind, so that a later definition of the same
// name cannot change what the node means.
func (p *Plan) settleTemplateKinds(d *draft) {
	for i, node := range d.def.GetWorkflowTemplate().GetNodes() {
		if node.GetTemplateKind() != 0 || node.GetTemplate() == "" {
			continue
		}
		job, workflow := keyOf(jobTemplate, d.key.Organization, node.Template), keyOf(workflowTemplate, d.key.Organization, node.Template)
		switch {
		case p.exists(job) && p.exists(workflow):
			d.fail(fmt.Sprintf("nodes[%d].template", i), "%.80q is both a JobTemplate and a WorkflowTemplate; "+
				"add `template_kind: JobTemplate` or `template_kind: WorkflowTemplate` to the node", node.Template)
		case p.exists(job):
			node.TemplateKind = jobTemplate
		case p.exists(workflow):
			node.TemplateKind = workflowTemplate
		default:
			d.fail(fmt.Sprintf("nodes[%d].template", i), "there is no JobTemplate or WorkflowTemplate %.80q; %s",
				node.Template, missing{p, []Key{job, workflow}})
		}
	}
}

func (p *Plan) checkReferences(d *draft) {
	for ref := range references(d.def) {
		if !p.exists(ref.key) {
			d.fail(ref.field, "there is no %s %.80q; %s", manifest.KindName(ref.key.Kind), ref.key.Name, missing{p, []Key{ref.key}})
		}
	}
}

// missing is the remedy for a reference that matches none of some keys, which differ only in kind.
// It searches only when it is printed.
type missing struct {
	plan   *Plan
	wanted []Key
}

func (m missing) String() string {
	name := m.wanted[0].Name
	var near []string
	elsewhere := ""
	if m.wanted[0].Kind == instanceGroup {
		near = append(near, definition.DefaultGroup)
	}
	for key := range m.plan.keys {
		for _, wanted := range m.wanted {
			switch {
			case key.Kind != wanted.Kind:
			case key.Organization == wanted.Organization:
				near = append(near, key.Name)
			case key.Name == name && (elsewhere == "" || key.Organization < elsewhere):
				elsewhere = key.Organization
			}
		}
	}
	if elsewhere != "" {
		return fmt.Sprintf("organization %.80q has one, but a definition can only use those of its own organization", elsewhere)
	}
	remedy := "define it in this apply, or apply it first"
	if m.wanted[0].Kind == lock {
		remedy = "define it with `kind: Lock` and that name, in this apply or an earlier one"
	}
	return suggest.Or(remedy, name, slices.Values(near)).String()
}

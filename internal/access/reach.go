package access

import (
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// launching is a workflow's node or a schedule.
type launching interface {
	GetTemplate() string
	GetTemplateKind() outlastv1.DefinitionKind
	GetUpdateProject() string
	GetUpdateInventory() string
}

// Launched returns what a node or a schedule launches, and the role that launching it takes.
func Launched(organization string, l launching) (record.Ref, outlastv1.Role) {
	switch {
	case l.GetUpdateProject() != "":
		return definition.RefTo(project, organization, l.GetUpdateProject()), Use
	case l.GetUpdateInventory() != "":
		return definition.RefTo(inventory, organization, l.GetUpdateInventory()), Use
	case l.GetTemplateKind() == workflowTemplate:
		return definition.RefTo(workflowTemplate, organization, l.GetTemplate()), Execute
	default:
		return definition.RefTo(jobTemplate, organization, l.GetTemplate()), Execute
	}
}

// A Catalog returns a definition, or nil.
type Catalog func(record.Ref) *outlastv1.Definition

// An Equipper gives jobs what they run with: it is a job template, a node, a schedule or a launch.
type Equipper interface {
	GetInventory() string
	GetCredentials() []string
	GetInstanceGroups() []string
}

// A Resource is a credential, an inventory or an instance group that jobs run with.
type Resource struct {
	record.Ref
	// NamedBy is the definition that brings it in.
	NamedBy record.Ref
}

// Equipment lists what a part of some definition gives jobs. An inventory comes before the groups that it brings.
func (c Catalog) Equipment(of record.Ref, e Equipper) (all []Resource) {
	add := func(by record.Ref, kind outlastv1.DefinitionKind, names ...string) {
		for _, name := range names {
			all = append(all, Resource{definition.RefTo(kind, of.Organization, name), by})
		}
	}
	add(of, credential, e.GetCredentials()...)
	add(of, instanceGroup, e.GetInstanceGroups()...)
	if name := e.GetInventory(); name != "" {
		add(of, inventory, name)
		used := definition.RefTo(inventory, of.Organization, name)
		add(used, instanceGroup, c(used).GetInventory().GetInstanceGroups()...)
	}
	return all
}

// Reach lists a template and those that it launches at any depth, and all that their jobs run with. Whoever
// can set a variable in such a job can make it reveal or misuse those.
func (c Catalog) Reach(root record.Ref) (templates []record.Ref, resources []Resource) {
	seen := map[record.Ref]bool{root: true}
	templates = []record.Ref{root}
	for i := 0; i < len(templates); i++ {
		ref := templates[i]
		def := c(ref)
		resources = append(resources, c.Equipment(ref, def.GetJobTemplate())...)
		resources = append(resources, c.Equipment(ref, &outlastv1.JobTemplate{Inventory: def.GetWorkflowTemplate().GetInventory()})...)
		for _, node := range def.GetWorkflowTemplate().GetNodes() {
			resources = append(resources, c.Equipment(ref, node)...)
			// A node has no kind of template if the one that it names is missing, or hidden from its author.
			if child, _ := Launched(ref.Organization, node); node.TemplateKind != 0 && !seen[child] {
				seen[child], templates = true, append(templates, child)
			}
		}
	}
	return templates, resources
}

// Frozen is a template as a run has it, which the catalog may have replaced since.
type Frozen struct {
	record.Ref
	Definition *outlastv1.Definition
}

// ReachOfRuns lists all that the jobs of some runs may run with. A node takes its template as that is now.
func (c Catalog) ReachOfRuns(runs []Frozen) (all []Resource) {
	for _, run := range runs {
		_, resources := Catalog(func(ref record.Ref) *outlastv1.Definition {
			if ref == run.Ref {
				return run.Definition
			}
			return c(ref)
		}).Reach(run.Ref)
		all = append(all, resources...)
	}
	return all
}

// LackOfUse is Lack for a resource. It keeps back the name of one that only a hidden definition gives.
func (r *Rights) LackOfUse(needed Resource) string {
	if r.Sees(needed.Ref) || r.Sees(needed.NamedBy) {
		return Lack(Use, needed.Ref)
	}
	return "you need the role use on some " + definition.KindWords(needed.Kind) + " that is hidden from you; " + Giver(needed.Ref) + " can give it"
}

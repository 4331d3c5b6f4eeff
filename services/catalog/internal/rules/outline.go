package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/manifest"
)

const (
	project          = outlastv1.DefinitionKind_project
	inventory        = outlastv1.DefinitionKind_inventory
	instanceGroup    = outlastv1.DefinitionKind_instance_group
	jobTemplate      = outlastv1.DefinitionKind_job_template
	workflowTemplate = outlastv1.DefinitionKind_workflow_template

	defaultOrganization = "default"
	defaultGroup        = "default"
)

// A Key names a definition.
type Key struct {
	Kind         outlastv1.DefinitionKind
	Organization string
	Name         string
}

func keyOf(kind outlastv1.DefinitionKind, organization, name string) Key {
	if kind == instanceGroup {
		organization = ""
	}
	return Key{Kind: kind, Organization: organization, Name: name}
}

func label(key Key) string {
	text := fmt.Sprintf("%s %.80q", manifest.KindName(key.Kind), key.Name)
	if key.Organization != "" && key.Organization != defaultOrganization {
		text += fmt.Sprintf(" of organization %.80q", key.Organization)
	}
	return text
}

// Compare orders keys by kind, organization and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Organization, other.Organization), cmp.Compare(k.Name, other.Name))
}

// An Outline is the little of a definition that bears on others.
type Outline struct {
	organization string
	uses         []Key  // each once
	archive      string // the digest of what was uploaded for it
	// A playbook or an inventory is at path: in the project if one is named, or else in the archive.
	project, path string
}

// A Catalog outlines every stored definition.
type Catalog map[Key]Outline

// OutlineOf outlines a definition in its stored form.
func OutlineOf(def *outlastv1.Definition) Outline {
	o := Outline{organization: def.GetOrganization()}
	for ref := range references(def) {
		o.uses = append(o.uses, ref.key)
	}
	slices.SortFunc(o.uses, Key.Compare)
	o.uses = slices.Clone(slices.Compact(o.uses))
	switch spec := def.GetSpec().(type) {
	case *outlastv1.Definition_Project:
		o.archive = spec.Project.GetArchive()
	case *outlastv1.Definition_Inventory:
		o.archive, o.project = spec.Inventory.GetArchive(), spec.Inventory.GetProject()
		o.path = cmp.Or(spec.Inventory.GetArchiveEntry(), spec.Inventory.GetPath())
	case *outlastv1.Definition_JobTemplate:
		o.project, o.path = spec.JobTemplate.GetProject(), spec.JobTemplate.GetPlaybook()
	}
	return o
}

// CheckDelete returns an error that names the definitions that need key, if there are any.
func (c Catalog) CheckDelete(key Key) error {
	const shown = 10
	var users []Key
	for user, outline := range c {
		if slices.Contains(outline.uses, key) {
			users = append(users, user)
		}
	}
	if len(users) == 0 {
		return nil
	}
	slices.SortFunc(users, Key.Compare)
	var labels []string
	for _, user := range users[:min(shown, len(users))] {
		labels = append(labels, label(user))
	}
	if len(users) > shown {
		labels = append(labels, fmt.Sprintf("and %d more", len(users)-shown))
	}
	return fmt.Errorf("%s is used by %s; change or delete them first", label(key), strings.Join(labels, ", "))
}

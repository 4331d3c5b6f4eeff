package awximport

import (
	"cmp"
	"maps"
	"slices"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog"
)

type converter struct {
	export
	rehearsal catalog.Rehearsal
	report    report
	paths     paths
	// names are those that definitions have taken.
	names    map[record.Ref]bool
	nameless map[kind]int
	// accounts has the users by their new names, and teams each team's users.
	accounts map[string]*entry
	teams    map[*entry][]*draft
	// kept is what will be written.
	kept []*draft
}

func newConverter() *converter {
	return &converter{
		export: export{entries: map[kind][]*entry{}, byKey: map[key][]*entry{}, byName: map[key][]*entry{}, sources: map[*entry][]*entry{}},
		paths:  paths{given: map[pathUse]string{}, taken: map[string]int{}},
		names:  map[record.Ref]bool{}, nameless: map[kind]int{}, accounts: map[string]*entry{},
	}
}

// definitionKinds has the kinds that become definitions. Sources and execution environments become parts of others.
var definitionKinds = map[kind]outlastv1.DefinitionKind{
	userKind: outlastv1.DefinitionKind_user, organizationKind: outlastv1.DefinitionKind_organization, teamKind: outlastv1.DefinitionKind_team,
	credentialTypeKind: outlastv1.DefinitionKind_credential_type, credentialKind: outlastv1.DefinitionKind_credential,
	notificationKind: outlastv1.DefinitionKind_notification_template, projectKind: outlastv1.DefinitionKind_project,
	inventoryKind: outlastv1.DefinitionKind_inventory, jobKind: outlastv1.DefinitionKind_job_template,
	workflowKind: outlastv1.DefinitionKind_workflow_template, scheduleKind: outlastv1.DefinitionKind_schedule,
}

func (c *converter) convertAll() {
	c.addPublicGalaxy()
	c.settleHomes()
	var homeless []*entry
	for _, l := range exportLists {
		for _, e := range c.entries[l.kind] {
			switch _, defined := definitionKinds[l.kind]; {
			case !defined:
			case l.kind == credentialTypeKind && builtInType(e.key) != nil:
				e.carried = true
			case e.home == "":
				homeless = append(homeless, e)
			default:
				c.keep(c.place(e, e.home))
			}
		}
	}
	// What uses others comes first, as it may give those a place.
	for _, e := range slices.Backward(homeless) {
		if !e.carried {
			c.keep(c.place(e, definition.DefaultOrganization))
		}
	}
	c.reportUnused()
	c.assignRoles()
}

// place converts an entry for an organization, once. A definition can only refer to those of its own.
func (c *converter) place(e *entry, organization string) *draft {
	if e.kind == credentialTypeKind {
		organization = e.home
	}
	if d := e.drafts[organization]; d != nil {
		return d
	}
	d := c.newDraft(e, organization)
	e.drafts[organization] = d
	d.def.Description = d.text("description")
	if d.def.Name = e.homeName; organization != e.home {
		d.def.Name = c.claim(d.def.Kind, organization, e.homeName, cmp.Or(e.within, e.organization))
		d.noteCopy()
	} else if (e.kind == jobKind || e.kind == workflowKind) && e.organization+e.head.Organization.name() == "" {
		d.note(adopted, "is in %q", organization)
	}
	if moved := e.organization != "" && e.organization != e.home; moved || d.def.Name != e.name && organization != e.home {
		d.note(renamed, "is %q in %q", d.def.Name, organization)
	} else if d.def.Name != e.name {
		d.note(renamed, "is %q", d.def.Name)
	}
	switch e.kind {
	case userKind:
		d.user()
	case organizationKind:
		d.organizationSettings()
	case teamKind:
		d.team()
	case credentialTypeKind:
		d.credentialType()
	case credentialKind:
		d.credential()
	case notificationKind:
		d.notificationTemplate()
	case projectKind:
		d.project()
	case inventoryKind:
		d.inventory()
	case jobKind:
		d.jobTemplate()
	case workflowKind:
		d.workflow()
	case scheduleKind:
		d.schedule()
	}
	d.finish()
	return d
}

// keep has a draft written with all that it uses, or else says why not. So no copy is written for one that is left out.
func (c *converter) keep(d *draft) {
	switch {
	case d.refusal != nil:
		c.report.add(d.refusal.topic, d.entry.String(), d.refusal.detail)
	case !d.isKept:
		d.isKept, d.entry.carried = true, true
		c.kept = append(c.kept, d)
		for _, used := range d.uses {
			c.keep(used)
		}
		for _, n := range d.notes {
			c.report.add(n.topic, n.subject, n.detail)
		}
	}
}

// reportUnused is for the entries that are carried only as parts of others.
func (c *converter) reportUnused() {
	for _, e := range c.entries[sourceKind] {
		if inventory, err := c.find(e.head.Key.Inventory, inventoryKind); err != nil {
			c.report.add(needsMissing, e.String(), "needs "+err.Error())
		} else if !inventory.carried {
			c.report.add(needsLeftOut, e.String(), "needs "+inventory.String())
		}
	}
	for _, e := range c.entries[environmentKind] {
		if !e.carried {
			c.report.add(unusedEnvironment, e.String(), "")
		}
	}
	for _, e := range c.entries[applicationKind] {
		c.report.add(applications, e.String(), "")
	}
}

// keptOf returns the drafts of an entry that will be written.
func keptOf(e *entry) (drafts []*draft) {
	for _, organization := range slices.Sorted(maps.Keys(e.drafts)) {
		if d := e.drafts[organization]; d.isKept {
			drafts = append(drafts, d)
		}
	}
	return drafts
}

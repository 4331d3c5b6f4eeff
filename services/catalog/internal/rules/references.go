package rules

import (
	"fmt"
	"iter"
	"slices"

	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/credential"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/suggest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A reference is a field that names another definition.
type reference struct {
	field string
	key   Key
}

// referrer collects the references of one definition.
type referrer struct {
	organization string
	found        []reference
}

func (r *referrer) add(field string, kind outlastv1.DefinitionKind, name string) {
	if name != "" && (kind != instanceGroup || name != definition.DefaultGroup) {
		r.found = append(r.found, reference{field, keyOf(kind, r.organization, name)})
	}
}

func (r *referrer) addEach(field string, kind outlastv1.DefinitionKind, lists ...[]string) {
	for i, name := range slices.Concat(lists...) {
		r.add(fmt.Sprintf("%s[%d]", field, i), kind, name)
	}
}

// A launcher is a workflow's node or a schedule.
type launcher interface {
	GetTemplate() string
	GetTemplateKind() outlastv1.DefinitionKind
	GetUpdateProject() string
	GetUpdateInventory() string
	GetInventory() string
	GetInstanceGroups() []string
	GetCredentials() []string
}

// addLauncher leaves out a template whose kind is not settled.
func (r *referrer) addLauncher(at string, l launcher) {
	if isTemplate(l.GetTemplateKind()) {
		r.add(at+"template", l.GetTemplateKind(), l.GetTemplate())
	}
	r.add(at+"update_project", project, l.GetUpdateProject())
	r.add(at+"update_inventory", inventory, l.GetUpdateInventory())
	r.add(at+"inventory", inventory, l.GetInventory())
	r.addEach(at+"instance_groups", instanceGroup, l.GetInstanceGroups())
	r.addEach(at+"credentials", credentialKind, l.GetCredentials())
}

// A notifying definition names notification templates.
type notifying interface {
	GetNotificationTemplatesStarted() []string
	GetNotificationTemplatesSuccess() []string
	GetNotificationTemplatesError() []string
}

// references yields what def needs to exist.
func references(def *outlastv1.Definition) iter.Seq[reference] {
	r := referrer{organization: def.GetOrganization()}
	inv, t, w, o := def.GetInventory(), def.GetJobTemplate(), def.GetWorkflowTemplate(), def.GetOrganizationSettings()
	r.add("project", project, inv.GetProject()+t.GetProject())
	r.add("inventory", inventory, t.GetInventory()+w.GetInventory())
	r.addEach("instance_groups", instanceGroup, def.GetProject().GetInstanceGroups(), inv.GetInstanceGroups(), t.GetInstanceGroups(),
		o.GetInstanceGroups(), def.GetRoleAssignment().GetInstanceGroups())
	r.addEach("locks", lock, t.GetLocks(), w.GetLocks())
	r.addEach("input_inventories", inventory, inv.GetInputInventories())
	for i, source := range inv.GetSources() {
		r.add(fmt.Sprintf("sources[%d].source_project", i), project, source.GetSourceProject())
		r.addEach(fmt.Sprintf("sources[%d].credentials", i), credentialKind, source.GetCredentials())
	}
	for i, node := range w.GetNodes() {
		r.addLauncher(fmt.Sprintf("nodes[%d].", i), node)
	}
	r.addLauncher("", def.GetSchedule())

	r.add("credential", credentialKind, def.GetProject().GetCredential())
	r.add("image_credential", credentialKind, def.GetInstanceGroup().GetImageCredential())
	r.addEach("credentials", credentialKind, t.GetCredentials(), def.GetRoleAssignment().GetCredentials())
	r.addEach("galaxy_credentials", credentialKind, o.GetGalaxyCredentials())
	r.addCredential(def.GetCredential())

	for _, n := range []notifying{def.GetProject(), inv, t, w, o} {
		r.addEach("notification_templates_started", notificationTemplate, n.GetNotificationTemplatesStarted())
		r.addEach("notification_templates_success", notificationTemplate, n.GetNotificationTemplatesSuccess())
		r.addEach("notification_templates_error", notificationTemplate, n.GetNotificationTemplatesError())
	}
	r.addEach("notification_templates_approvals", notificationTemplate, w.GetNotificationTemplatesApprovals(), o.GetNotificationTemplatesApprovals())

	members, given := def.GetTeam(), def.GetRoleAssignment()
	r.addEach("users", userKind, members.GetUsers(), given.GetUsers())
	r.addEach("service_accounts", serviceAccount, members.GetServiceAccounts(), given.GetServiceAccounts())
	r.addEach("teams", team, given.GetTeams())
	r.addEach("job_templates", jobTemplate, given.GetJobTemplates())
	r.addEach("workflow_templates", workflowTemplate, given.GetWorkflowTemplates())
	r.addEach("inventories", inventory, given.GetInventories())
	return slices.Values(r.found)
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

// settleTemplateKinds fills in each template_kind, so that a later definition of the same name cannot
// change what a node or a schedule means.
func (p *Plan) settleTemplateKinds(d *draft) {
	for i, node := range d.def.GetWorkflowTemplate().GetNodes() {
		node.TemplateKind = p.templateKind(d, fmt.Sprintf("nodes[%d].template", i), "node", node)
	}
	if schedule := d.def.GetSchedule(); schedule != nil {
		schedule.TemplateKind = p.templateKind(d, "template", "schedule", schedule)
	}
}

func (p *Plan) templateKind(d *draft, field, holder string, l launcher) outlastv1.DefinitionKind {
	name := l.GetTemplate()
	job, workflow := keyOf(jobTemplate, d.key.Organization, name), keyOf(workflowTemplate, d.key.Organization, name)
	switch {
	case l.GetTemplateKind() != 0 || name == "":
		return l.GetTemplateKind()
	case p.shows(job) && p.shows(workflow):
		d.fail(field, "%.80q is both a JobTemplate and a WorkflowTemplate; "+
			"add `template_kind: JobTemplate` or `template_kind: WorkflowTemplate` to the %s", name, holder)
	case p.shows(job):
		return jobTemplate
	case p.shows(workflow):
		return workflowTemplate
	default:
		d.fail(field, "there is no JobTemplate or WorkflowTemplate %.80q; %s", name, missing{p, []Key{job, workflow}})
	}
	return 0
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
	if m.plan.prunes(m.wanted...) {
		return "it has left the files, so prune would delete it; put it back, or stop using it"
	}
	if m.wanted[0].Kind == userKind && account.IsOIDC(name) {
		return "someone who logs in through OIDC gets roles by a Team's oidc_groups; name one of their groups there"
	}
	var near []string
	elsewhere := ""
	switch m.wanted[0].Kind {
	case instanceGroup:
		near = append(near, definition.DefaultGroup)
	case credentialType:
		near = append(near, credential.BuiltInNames()...)
	}
	for key := range m.plan.keys {
		for _, wanted := range m.wanted {
			switch {
			case key.Kind != wanted.Kind || m.plan.stored[key].hidden:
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
	switch m.wanted[0].Kind {
	case lock:
		remedy = "define it with `kind: Lock` and that name, in this apply or an earlier one"
	case credentialType:
		remedy = "`outlast get credential-type` lists them"
	}
	return suggest.Or(remedy, name, slices.Values(near)).String()
}

package access

import (
	"cmp"
	"iter"
	"slices"

	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// rosterKinds are those of the definitions that bear on anyone's rights.
var rosterKinds = []outlastv1.DefinitionKind{user, team, roleAssignment, instanceGroup, schedule}

// A Roster works out accounts' rights from definitions. It never changes.
type Roster struct {
	users              map[string]*outlastv1.User
	teams, assignments []*outlastv1.Definition
	groups, schedules  []*outlastv1.Definition
}

// NewRoster takes definitions in their stored form.
func NewRoster(defs iter.Seq[*outlastv1.Definition]) *Roster {
	r := &Roster{users: map[string]*outlastv1.User{}}
	for def := range defs {
		switch def.GetKind() {
		case user:
			r.users[def.Name] = def.GetUser()
		case team:
			r.teams = append(r.teams, def)
		case roleAssignment:
			r.assignments = append(r.assignments, def)
		case instanceGroup:
			r.groups = append(r.groups, def)
		case schedule:
			r.schedules = append(r.schedules, def)
		}
	}
	byName := func(a, b *outlastv1.Definition) int {
		return cmp.Or(cmp.Compare(a.Organization, b.Organization), cmp.Compare(a.Name, b.Name))
	}
	slices.SortFunc(r.teams, byName)
	slices.SortFunc(r.assignments, byName)
	return r
}

// members is a team or a role assignment.
type members interface {
	GetUsers() []string
	GetServiceAccounts() []string
}

func names(organization string, m members, who string) bool {
	switch ref, _ := account.Ref(who); ref.Kind {
	case user:
		return slices.Contains(m.GetUsers(), ref.Name)
	case outlastv1.DefinitionKind_service_account:
		return ref.Organization == organization && slices.Contains(m.GetServiceAccounts(), ref.Name)
	default:
		return false
	}
}

// Describe lists an account's teams and roles. oidcGroups are those of its last login, if that was through OIDC.
func (r *Roster) Describe(who string, oidcGroups []string) *outlastv1.Caller {
	defined := r.users[who]
	caller := &outlastv1.Caller{Name: who, IsSuperuser: who == account.Admin || defined.GetIsSuperuser(), IsSystemAuditor: defined.GetIsSystemAuditor()}
	teams := map[record.Ref]bool{}
	for _, def := range r.teams {
		inGroup := slices.ContainsFunc(def.GetTeam().GetOidcGroups(), func(group string) bool { return slices.Contains(oidcGroups, group) })
		if names(def.Organization, def.GetTeam(), who) || inGroup {
			teams[refOf(def)] = true
			caller.Teams = append(caller.Teams, &outlastv1.Membership{Organization: def.Organization, Name: def.Name})
		}
	}
	for _, def := range r.assignments {
		given := def.GetRoleAssignment()
		through := slices.IndexFunc(given.GetTeams(), func(name string) bool { return teams[definition.RefTo(team, def.Organization, name)] })
		if names(def.Organization, given, who) {
			caller.Roles = append(caller.Roles, grantsOf(def, "")...)
		} else if through >= 0 {
			caller.Roles = append(caller.Roles, grantsOf(def, given.Teams[through])...)
		}
	}
	return caller
}

func grantsOf(def *outlastv1.Definition, through string) (grants []*outlastv1.Grant) {
	given := def.GetRoleAssignment()
	add := func(kind outlastv1.DefinitionKind, names ...string) {
		for _, name := range names {
			grants = append(grants, &outlastv1.Grant{Role: given.Role, Kind: kind, Name: name, Organization: def.Organization, RoleAssignment: def.Name, Team: through})
		}
	}
	if given.WholeOrganization {
		add(organization, def.Organization)
	}
	add(jobTemplate, given.JobTemplates...)
	add(workflowTemplate, given.WorkflowTemplates...)
	add(credential, given.Credentials...)
	add(inventory, given.Inventories...)
	add(instanceGroup, given.InstanceGroups...)
	return grants
}

// Rights returns what follows from Describe.
func (r *Roster) Rights(who string, oidcGroups []string) *Rights {
	caller := r.Describe(who, oidcGroups)
	if caller.IsSuperuser {
		return Superuser
	}
	rights := &Rights{auditor: caller.IsSystemAuditor, held: map[record.Ref]roles{}}
	if r.users[who] != nil {
		rights.held[definition.RefTo(user, "", who)] = only(Read)
	}
	for _, grant := range caller.Roles {
		on := definition.RefTo(grant.Kind, grant.Organization, grant.Name)
		if grant.Kind == organization {
			on = Whole(grant.Name)
		}
		rights.held[on] |= only(grant.Role)
	}
	// A group's name does not tell whose it is, nor a schedule's what it launches, so their roles are spelt out.
	for _, def := range r.groups {
		if whole := rights.held[Whole(def.Organization)]; whole.has(Use) {
			rights.held[refOf(def)] |= only(Use)
		} else if whole.has(Read) {
			rights.held[refOf(def)] |= only(Read)
		}
	}
	for _, def := range r.schedules {
		target, role := Launched(def.Organization, def.GetSchedule())
		for _, step := range [][2]outlastv1.Role{{Admin, Admin}, {role, Execute}, {Read, Read}} {
			if rights.Has(step[0], target) && !rights.Has(step[1], refOf(def)) {
				rights.held[refOf(def)] |= only(step[1])
			}
		}
	}
	return rights
}

func refOf(def *outlastv1.Definition) record.Ref {
	return definition.RefTo(def.GetKind(), def.GetOrganization(), def.GetName())
}

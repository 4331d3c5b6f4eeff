// Package access says what a caller may do. A gateway works that out from teams and role assignments, and
// puts it on each call; the service that answers asks it about the things that the call names.
package access

import (
	"fmt"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// The roles.
const (
	Admin   = outlastv1.Role_admin
	Execute = outlastv1.Role_execute
	Approve = outlastv1.Role_approve
	Read    = outlastv1.Role_read
	Use     = outlastv1.Role_use
)

const (
	wholeOrganization = outlastv1.DefinitionKind_definition_kind_unspecified
	project           = outlastv1.DefinitionKind_project
	inventory         = outlastv1.DefinitionKind_inventory
	instanceGroup     = outlastv1.DefinitionKind_instance_group
	jobTemplate       = outlastv1.DefinitionKind_job_template
	workflowTemplate  = outlastv1.DefinitionKind_workflow_template
	organization      = outlastv1.DefinitionKind_organization
	installation      = outlastv1.DefinitionKind_installation
	credential        = outlastv1.DefinitionKind_credential
	credentialType    = outlastv1.DefinitionKind_credential_type
	schedule          = outlastv1.DefinitionKind_schedule
	user              = outlastv1.DefinitionKind_user
	team              = outlastv1.DefinitionKind_team
	roleAssignment    = outlastv1.DefinitionKind_role_assignment
)

// Superuser may do everything, and Nobody has no role.
var Superuser, Nobody = &Rights{superuser: true}, &Rights{}

// Rights are what one account may do. They never change. The zero value allows only what every account may.
type Rights struct {
	superuser, auditor bool
	held               map[record.Ref]roles

	encode  sync.Once
	encoded string
}

// roles has a bit for each, by its number.
type roles uint32

func only(role outlastv1.Role) roles { return 1 << role }

func (set roles) has(role outlastv1.Role) bool { return set&(only(role)|only(Admin)) != 0 }

// Whole stands for all of an organization, where a definition is asked for.
func Whole(organization string) record.Ref {
	return definition.RefTo(wholeOrganization, organization, "")
}

// Given returns the rights of an account with one role.
func Given(role outlastv1.Role, on ...record.Ref) *Rights {
	r := &Rights{held: map[record.Ref]roles{}}
	for _, ref := range on {
		r.held[ref] = only(role)
	}
	return r
}

// IsSuperuser reports whether everything is allowed.
func (r *Rights) IsSuperuser() bool { return r.superuser }

// SeesAll reports whether nothing is hidden, as from a superuser or a system auditor.
func (r *Rights) SeesAll() bool { return r.superuser || r.auditor }

// Organizations lists those on the whole of which a role has been given. That of a superuser or an auditor has not.
func (r *Rights) Organizations(role outlastv1.Role) (names []string) {
	for ref, held := range r.held {
		if ref.Kind == wholeOrganization && held.has(role) {
			names = append(names, ref.Organization)
		}
	}
	return names
}

// Sees is Has for the role read.
func (r *Rights) Sees(ref record.Ref) bool { return r.Has(Read, ref) }

// Has reports whether a role is held on a definition, which need not exist, or on a Whole organization.
func (r *Rights) Has(role outlastv1.Role, ref record.Ref) bool {
	if r.superuser || r.auditor && role == Read {
		return true
	}
	if ref.Kind == wholeOrganization {
		// Only read and admin show all of it.
		return r.held[ref].has(role)
	}
	held := r.on(ref)
	return held.has(role) || role == Read && held != 0
}

// on adds to the roles that are given on a definition those that come to it from its organization.
func (r *Rights) on(ref record.Ref) roles {
	passed := only(Admin) | only(Read)
	switch ref.Kind {
	case installation:
		return 0
	case credentialType:
		return only(Read)
	case organization:
		if r.held[Whole(ref.Name)].has(Read) {
			return only(Read)
		}
		return 0
	case instanceGroup, user:
		if ref.Kind == instanceGroup && ref.Name == definition.DefaultGroup {
			return only(Use)
		}
		return r.held[ref]
	case jobTemplate, schedule:
		passed |= only(Execute)
	case workflowTemplate:
		passed |= only(Execute) | only(Approve)
	case credential, inventory, project:
		passed |= only(Use)
	}
	return r.held[ref] | r.held[Whole(ref.Organization)]&passed
}

// Covers reports whether r allows all that other does.
func (r *Rights) Covers(other *Rights) bool {
	if r.superuser || other.superuser || other.auditor && !r.auditor {
		return r.superuser
	}
	for ref, held := range other.held {
		for _, role := range []outlastv1.Role{Admin, Execute, Approve, Read, Use} {
			if held&only(role) != 0 && !r.Has(role, ref) {
				return false
			}
		}
	}
	return true
}

// Require is Has with a PERMISSION_DENIED. That is the same whether or not the definition exists.
func (r *Rights) Require(role outlastv1.Role, ref record.Ref) error {
	if r.Has(role, ref) {
		return nil
	}
	return status.Error(codes.PermissionDenied, Lack(role, ref))
}

// Lack tells a caller that it needs a role, and who can give it.
func Lack(role outlastv1.Role, ref record.Ref) string {
	switch ref.Kind {
	case installation, organization, credentialType, user, instanceGroup:
		if role == Admin {
			return fmt.Sprintf("only a superuser may change %s", definition.Describe(ref))
		}
	case jobTemplate, workflowTemplate, schedule, wholeOrganization:
	case credential, inventory:
		if role != Use {
			ref = Whole(ref.Organization)
		}
	default:
		// No role can be given on it alone.
		ref = Whole(ref.Organization)
	}
	target := definition.Describe(ref)
	switch ref.Kind {
	case wholeOrganization:
		target = fmt.Sprintf("the whole organization %q", ref.Organization)
	case schedule:
		target = "what " + target + " launches"
	}
	return fmt.Sprintf("you need the role %s on %s; %s can give it", role, target, Giver(ref))
}

// Giver says who can give roles on a definition. It does not tell whose an instance group is.
func Giver(ref record.Ref) string {
	if ref.Kind == instanceGroup {
		return "a superuser, or an admin of the group's organization,"
	}
	return fmt.Sprintf("an admin of organization %q", ref.Organization)
}

// Find is definition.FindAmong for the definitions that the caller may see, with a remedy for a name that is not there.
func (r *Rights) Find(from journal.Reader, j *journal.Journal, name, organization string, kinds ...outlastv1.DefinitionKind) (record.Ref, error) {
	ref, err := definition.FindAmong(r.Sees, from, name, organization, kinds...)
	return ref, definition.SuggestAmong(r.Sees, err, j, name, kinds...)
}

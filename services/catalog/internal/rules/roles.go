package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/access"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (d *draft) checkRoles() {
	if t := d.def.GetTeam(); t != nil {
		d.checkListed("users", t.Users)
		d.checkListed("service_accounts", t.ServiceAccounts)
		d.checkListed("oidc_groups", t.OidcGroups)
	}
	if given := d.def.GetRoleAssignment(); given != nil {
		d.checkListed("users", given.Users)
		d.checkListed("teams", given.Teams)
		d.checkListed("service_accounts", given.ServiceAccounts)
		if len(given.Users)+len(given.Teams)+len(given.ServiceAccounts) == 0 {
			d.fail("users", "nobody gets the role; give users, teams or service_accounts")
		}
		d.checkAssigned(given)
	}
}

// checkAssigned holds a role against what it is given on.
func (d *draft) checkAssigned(given *outlastv1.RoleAssignment) {
	known := given.Role != 0 && outlastv1.Role_name[int32(given.Role)] != ""
	if !known {
		d.fail("role", "missing; give admin, execute, approve, read or use")
	}
	named := 0
	for _, list := range []struct {
		field string
		names []string
		takes []outlastv1.Role
		hint  string
	}{
		{"job_templates", given.JobTemplates, []outlastv1.Role{access.Admin, access.Execute, access.Read}, "admin, execute or read"},
		{"workflow_templates", given.WorkflowTemplates, []outlastv1.Role{access.Admin, access.Execute, access.Approve, access.Read}, "admin, execute, approve or read"},
		{"credentials", given.Credentials, []outlastv1.Role{access.Use}, "use"},
		{"inventories", given.Inventories, []outlastv1.Role{access.Use}, "use"},
		{"instance_groups", given.InstanceGroups, []outlastv1.Role{access.Use}, "use"},
	} {
		d.checkListed(list.field, list.names)
		switch named += len(list.names); {
		case len(list.names) == 0:
		case given.WholeOrganization:
			d.fail(list.field, "whole_organization is set too; keep one of the two, or make two RoleAssignments")
		case known && !slices.Contains(list.takes, given.Role):
			d.fail(list.field, "these do not take the role %s; give %s on them, in a RoleAssignment of its own", given.Role, list.hint)
		}
	}
	if named == 0 && !given.WholeOrganization {
		d.fail("whole_organization", "the role is on nothing; set this to true, or give job_templates, workflow_templates, credentials, inventories or instance_groups")
	}
}

// checkListed refuses a blank name, which as a reference would be taken for none.
func (d *draft) checkListed(field string, names []string) {
	for i, name := range names {
		if strings.TrimSpace(name) == "" {
			d.fail(fmt.Sprintf("%s[%d]", field, i), "is empty; give a name, or remove it")
		}
	}
}

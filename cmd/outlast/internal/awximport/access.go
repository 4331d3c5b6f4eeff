package awximport

import (
	"fmt"
	"slices"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/account"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A grant is one of AWX's roles, by the name that its pages show.
type grant struct {
	holder, on *naturalKey
	role       string
}

func (d *draft) user() {
	u := &outlastv1.User{}
	d.skip("username", "password")
	d.copyTo(u, "email", "first_name", "last_name", "is_superuser", "is_system_auditor")
	if d.def.Name == account.Admin {
		d.refuse(ownAdmin, "")
	}
	if first := d.accounts[d.def.Name]; first != nil {
		d.refuse(unsupported, "its name differs from that of %s at most in letter case", first)
	}
	d.accounts[d.def.Name] = d.entry
	d.def.Organization, d.def.Spec = "", &outlastv1.Definition_User{User: u}
	if d.note(setPassword, ""); u.IsSuperuser {
		d.note(superuser, "")
	}
	d.readRoles()
}

func (d *draft) team() {
	t := &outlastv1.Team{}
	for _, user := range d.members()[d.entry] {
		t.Users = append(t.Users, user.def.Name)
	}
	d.def.Spec = &outlastv1.Definition_Team{Team: t}
	d.readRoles()
}

func (d *draft) readRoles() {
	if !d.has("related.roles") {
		d.note(unreadableList, "related.roles")
	}
	for _, f := range d.objects("related.roles") {
		f.skip("type")
		g := grant{holder: d.entry.head.Key, role: f.text("name"), on: f.reference("content_object")}
		switch {
		case g.on != nil:
			d.grants = append(d.grants, g)
		case g.role == "System Administrator" && d.def.GetUser().GetIsSuperuser(), g.role == "System Auditor" && d.def.GetUser().GetIsSystemAuditor():
		default:
			d.note(lostRole, "%.80q", g.role)
		}
	}
}

func (g grant) isMembership() bool {
	return g.holder.Type == userKind && g.on.Type == teamKind && (g.role == "Member" || g.role == "Admin")
}

// members returns each team's users. Users are converted before the first team.
func (c *converter) members() map[*entry][]*draft {
	if c.teams == nil {
		c.teams = map[*entry][]*draft{}
		for _, d := range c.kept {
			for _, g := range d.grants {
				if team, _ := c.find(g.on, teamKind); team != nil && g.isMembership() && !slices.Contains(c.teams[team], d) {
					c.teams[team] = append(c.teams[team], d)
				}
			}
		}
	}
	return c.teams
}

// roles has what each of AWX's becomes.
var roles = map[kind]map[string]outlastv1.Role{
	organizationKind: {"Admin": access.Admin, "Execute": access.Execute, "Approve": access.Approve, "Auditor": access.Read},
	jobKind:          {"Admin": access.Admin, "Execute": access.Execute, "Read": access.Read},
	workflowKind:     {"Admin": access.Admin, "Execute": access.Execute, "Approve": access.Approve, "Read": access.Read},
	credentialKind:   {"Admin": access.Use, "Use": access.Use},
	inventoryKind:    {"Admin": access.Use, "Ad Hoc": access.Use, "Use": access.Use},
}

// An assignee gets one RoleAssignment.
type assignee struct {
	holder       *draft
	organization string
	role         outlastv1.Role
	whole        bool
}

// assignRoles comes last, as a role on something that is left out is lost with it.
func (c *converter) assignRoles() {
	assignments := map[assignee]*outlastv1.RoleAssignment{}
	for _, d := range slices.Clone(c.kept) {
		for _, g := range d.grants {
			subject, detail := g.holder.as("").String(), fmt.Sprintf("%.80q on %s", g.role, g.on.as(""))
			holder, _ := c.find(g.holder, "")
			on, _ := c.find(g.on, "")
			switch role := roles[g.on.Type][g.role]; {
			case g.on.Type == organizationKind && (g.role == "Member" || g.role == "Read"):
				c.report.add(organizationMember, subject, "")
			case role == 0 && !g.isMembership():
				c.report.add(lostRole, subject, detail)
			case holder == nil || !holder.carried || on == nil || !on.carried:
				c.report.add(idleRole, subject, detail)
			default:
				if g.role != "Use" && role == access.Use || g.isMembership() && g.role == "Admin" {
					c.report.add(narrowedRole, subject, detail)
				}
				for _, target := range keptOf(on) {
					// A copy for another organization is that one's own.
					if role != 0 && (on.home == "" || target.organization == on.home) {
						c.assign(assignments, assignee{keptOf(holder)[0], target.organization, role, on.kind == organizationKind}, target.def)
					}
				}
			}
		}
	}
}

func (c *converter) assign(assignments map[assignee]*outlastv1.RoleAssignment, to assignee, on *outlastv1.Definition) {
	given := assignments[to]
	if given == nil {
		given = &outlastv1.RoleAssignment{Role: to.role, WholeOrganization: to.whole}
		assignments[to] = given
		switch holder := to.holder; {
		case holder.entry.kind == userKind:
			given.Users = []string{holder.def.Name}
		case holder.organization == to.organization:
			given.Teams = []string{holder.def.Name}
		default:
			given.Users = holder.def.GetTeam().GetUsers()
			c.report.add(foreignTeam, holder.entry.String(), fmt.Sprintf("in %q", to.organization))
		}
		if len(given.Users)+len(given.Teams) > 0 {
			name := fmt.Sprintf("%.100s %s", to.holder.def.Name, to.role)
			if to.whole {
				name += " all"
			}
			c.report.add(widerRoles, "", "")
			const k = outlastv1.DefinitionKind_role_assignment
			c.kept = append(c.kept, &draft{organization: to.organization, def: &outlastv1.Definition{
				Kind: k, Organization: to.organization, Name: c.claim(k, to.organization, name, ""), Spec: &outlastv1.Definition_RoleAssignment{RoleAssignment: given},
			}})
		}
	}
	switch on.Kind {
	case outlastv1.DefinitionKind_job_template:
		given.JobTemplates = appendNew(given.JobTemplates, on.Name)
	case outlastv1.DefinitionKind_workflow_template:
		given.WorkflowTemplates = appendNew(given.WorkflowTemplates, on.Name)
	case outlastv1.DefinitionKind_credential:
		given.Credentials = appendNew(given.Credentials, on.Name)
	case outlastv1.DefinitionKind_inventory:
		given.Inventories = appendNew(given.Inventories, on.Name)
	}
}

package access

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const definitions = `
kind: user name: "root" user {is_superuser: true}
kind: user name: "auditor" user {is_system_auditor: true}
kind: user name: "operator" user {}
kind: instance_group name: "dmz" organization: "ops" instance_group {}
kind: instance_group name: "lab" organization: "web" instance_group {}
kind: schedule name: "nightly" organization: "ops" schedule {template: "patch" template_kind: job_template}
kind: schedule name: "refresh" organization: "ops" schedule {update_inventory: "hosts"}
kind: team name: "crew" organization: "ops" team {users: "operator" service_accounts: "robot" oidc_groups: "SRE"}
kind: team name: "crew" organization: "web" team {users: "namesake"}
kind: role_assignment name: "a" organization: "ops" role_assignment {role: execute teams: "crew" job_templates: "patch"}
kind: role_assignment name: "b" organization: "ops" role_assignment {role: admin users: "owner" whole_organization: true}
kind: role_assignment name: "c" organization: "ops" role_assignment {role: read users: "reader" whole_organization: true}
kind: role_assignment name: "d" organization: "ops" role_assignment {role: execute users: "runner" whole_organization: true}
kind: role_assignment name: "e" organization: "ops" role_assignment {role: use users: "builder" whole_organization: true}
kind: role_assignment name: "f" organization: "ops" role_assignment {role: approve users: "approver" whole_organization: true}
kind: role_assignment name: "g" organization: "ops" role_assignment {role: admin users: "author" job_templates: "patch"}
kind: role_assignment name: "h" organization: "ops" role_assignment {role: use users: "borrower" inventories: "hosts" instance_groups: "lab"}`

func roster(t *testing.T) *Roster {
	var defs []*outlastv1.Definition
	for line := range strings.Lines(strings.TrimSpace(definitions)) {
		defs = append(defs, &outlastv1.Definition{})
		require.NoError(t, prototext.Unmarshal([]byte(line), defs[len(defs)-1]), line)
	}
	return NewRoster(slices.Values(defs))
}

var targets = map[string]record.Ref{
	"ops": Whole("ops"), "patch": definition.RefTo(jobTemplate, "ops", "patch"), "flow": definition.RefTo(workflowTemplate, "ops", "patch"),
	"nightly": definition.RefTo(schedule, "ops", "nightly"), "refresh": definition.RefTo(schedule, "ops", "refresh"),
	"key": definition.RefTo(credential, "ops", "key"), "hosts": definition.RefTo(inventory, "ops", "hosts"), "site": definition.RefTo(project, "ops", "site"),
	"crew": definition.RefTo(team, "ops", "crew"), "settings": definition.RefTo(organization, "", "ops"),
	"dmz": definition.RefTo(instanceGroup, "", "dmz"), "lab": definition.RefTo(instanceGroup, "", "lab"),
	"operator": definition.RefTo(user, "", "operator"), "foreign": definition.RefTo(jobTemplate, "web", "patch"),
	"installation": definition.RefTo(installation, "", "default"),
}

// summary gives each target's roles by their letters, with `a` alone for admin.
func summary(r *Rights) string {
	var parts []string
	for name, ref := range targets {
		letters := ""
		for i, role := range []outlastv1.Role{Admin, Execute, Approve, Read, Use} {
			if r.Has(role, ref) && letters != "a" {
				letters += "axpru"[i : i+1]
			}
		}
		if letters != "" {
			parts = append(parts, name+":"+letters)
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

// overTheWire is what a service in another process makes of some rights.
func overTheWire(t *testing.T, r *Rights) *Rights {
	sent, _ := metadata.FromOutgoingContext(With(t.Context(), r))
	return Of(metadata.NewIncomingContext(t.Context(), sent))
}

func TestWhatEachRoleAllows(t *testing.T) {
	r := roster(t)
	for who, want := range map[string]string{
		"stranger":  "",
		"namesake":  "",
		"web/robot": "",
		"robot":     "",
		"ops/robot": "nightly:xr patch:xr",
		"operator":  "nightly:xr operator:r patch:xr",
		"author":    "nightly:a patch:a",
		"runner":    "flow:xr nightly:xr ops:x patch:xr refresh:xr",
		"approver":  "flow:pr ops:p",
		"builder":   "dmz:ru hosts:ru key:ru ops:u refresh:xr site:ru",
		"borrower":  "hosts:ru lab:ru refresh:xr",
		"reader":    "crew:r dmz:r flow:r hosts:r key:r nightly:r ops:r patch:r refresh:r settings:r site:r",
		"owner":     "crew:a dmz:ru flow:a hosts:a key:a nightly:a ops:a patch:a refresh:a settings:r site:a",
		"auditor":   "crew:r dmz:r flow:r foreign:r hosts:r installation:r key:r lab:r nightly:r operator:r ops:r patch:r refresh:r settings:r site:r",
	} {
		rights := r.Rights(who, nil)
		assert.Equal(t, want, summary(rights), who)
		assert.Equal(t, want, summary(overTheWire(t, rights)), who)
		assert.True(t, rights.Has(Use, definition.RefTo(instanceGroup, "", "default")), who)
		assert.False(t, rights.Has(Admin, definition.RefTo(instanceGroup, "", "default")), who)
	}
	assert.Equal(t, "nightly:xr patch:xr", summary(r.Rights("oidc:someone", []string{"staff", "SRE"})))
	assert.Empty(t, summary(r.Rights("oidc:someone", []string{"sre"})))
	assert.True(t, overTheWire(t, r.Rights("root", nil)).IsSuperuser())
	assert.True(t, r.Rights("admin", nil).IsSuperuser())
	assert.Empty(t, summary(Of(t.Context())))
	assert.False(t, Given(Admin, Whole("default")).Has(Read, targets["installation"]), "the Installation is not the default organization's")
}

func TestCoveringIsHavingAllTheSameRoles(t *testing.T) {
	r := roster(t)
	accounts := []string{"root", "auditor", "ops/robot", "author", "runner", "approver", "builder", "borrower", "reader", "owner", "stranger"}
	for _, a := range accounts {
		for _, b := range accounts {
			first, second, want := r.Rights(a, nil), r.Rights(b, nil), true
			for _, ref := range targets {
				for _, role := range []outlastv1.Role{Admin, Execute, Approve, Read, Use} {
					want = want && (first.Has(role, ref) || !second.Has(role, ref))
				}
			}
			assert.Equal(t, want, first.Covers(second), "%s covers %s", a, b)
		}
	}
}

func TestThousandsOfRolesFitInAHeader(t *testing.T) {
	var refs []record.Ref
	for i := range 10_000 {
		refs = append(refs, definition.RefTo(jobTemplate, "ops", fmt.Sprintf("template-%05d", i)))
	}
	rights := Given(Execute, refs...)
	assert.Less(t, len(rights.header()), 170_000)
	assert.True(t, overTheWire(t, rights).Covers(rights))
}

func TestAJobHasTheRolesOfItsSubject(t *testing.T) {
	r := roster(t)
	jobs := []*storev1.Job{
		{Kind: outlastv1.JobKind_job, Template: "patch"},
		{Kind: outlastv1.JobKind_workflow_job, Template: "patch", SliceCount: 2},
		{Kind: outlastv1.JobKind_workflow_job, Template: "patch"},
		{Kind: outlastv1.JobKind_workflow_approval, Template: "patch"},
		{Kind: outlastv1.JobKind_ad_hoc_command, Template: "patch"},
		{Kind: outlastv1.JobKind_project_update, Template: "site"},
		{Kind: outlastv1.JobKind_inventory_update, Template: "hosts"},
	}
	// A letter for each job: it may be launched again, only seen, or neither.
	for who, want := range map[string]string{
		"operator": "xx-----", "runner": "xxxxx--", "approver": "--rr---", "builder": "-----xx", "borrower": "------x", "reader": "rrrrrrr", "owner": "xxxxxxx",
	} {
		got := ""
		for _, j := range jobs {
			j.Organization = "ops"
			got += map[codes.Code]string{codes.OK: "x", codes.PermissionDenied: "r", codes.NotFound: "-"}[status.Code(r.Rights(who, nil).RequireOnJob(Execute, j))]
		}
		assert.Equal(t, want, got, who)
	}
}

package rules

import (
	"cmp"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/access"
)

// In this catalog the user `author` administers three templates, and may launch two more.
const guarded = `
name: "owner" user {}
name: "author" user {}
name: "operator" user {}
name: "own" instance_group {}
name: "secret-zone" organization: "elsewhere" instance_group {}
name: "lent" organization: "elsewhere" instance_group {}
name: "secret-hosts" organization: "elsewhere" inventory {content: "a"}
name: "secret-site" organization: "elsewhere" project {archive: "secret.yml"}
name: "site" project {archive: "a.yml"}
name: "lent-site" project {archive: "b.yml"}
name: "lab" inventory {content: "a"}
name: "fenced" inventory {content: "a" instance_groups: "own"}
name: "prod" inventory {content: "a"}
name: "lab-key" credential {credential_type: "Machine"}
name: "prod-key" credential {credential_type: "Machine"}
name: "secret-key" credential {credential_type: "Machine"}
name: "secret-lock" lock {}
name: "mine" job_template {project: "site" playbook: "a.yml" ask_limit_on_launch: true ask_credential_on_launch: true}
name: "armed" job_template {command: "true" credentials: "prod-key"}
name: "plain" job_template {command: "true" ask_credential_on_launch: true}
name: "remote" job_template {project: "lent-site" command: "true" instance_groups: "lent"}
name: "secret-job" job_template {command: "true" credentials: "secret-key"}
name: "plain" workflow_template {}
name: "secret-limiter" workflow_template {nodes {id: "a" template: "mine" limit: "web"}}
name: "wrapper" workflow_template {}
name: "outer" workflow_template {nodes {id: "a" template: "secret-job"}}
name: "nightly" schedule {template: "armed" cron: "@daily"}
name: "crew" team {}
name: "borrowers" team {}
name: "r1" role_assignment {role: admin users: "owner" whole_organization: true}
name: "r2" role_assignment {role: admin users: "author" job_templates: ["mine", "armed"] workflow_templates: "wrapper"}
name: "r3" role_assignment {role: execute users: "author" job_templates: "plain" workflow_templates: "outer"}
name: "r4" role_assignment {role: use users: "author" credentials: "lab-key" inventories: ["lab", "fenced"]}
name: "r5" role_assignment {role: execute users: "operator" job_templates: ["armed", "plain"]}
name: "r6" role_assignment {role: use teams: "borrowers" instance_groups: "lent"}`

func callerIn(stored Catalog, name string) Caller {
	roster := access.NewRoster(Check(nil, stored).After())
	return Caller{Name: name, Rights: roster.Rights(name, nil), Uploaded: func(digest string) bool { return digest == "a.yml new.yml" }}
}

// applyAs returns the catalog after an apply, as the server would decide it.
func applyAs(t *testing.T, stored Catalog, name, lines string) (Catalog, error) {
	caller := callerIn(stored, name)
	plan := Check(documents(t, lines), stored.SeenBy(caller.Rights))
	defs, invalid := plan.Result()
	if err := cmp.Or(plan.Permit(caller, nil), plan.CheckAuthors(caller, func(string) []string { return nil }), invalid); err != nil {
		return stored, err
	}
	stored = maps.Clone(stored)
	for _, def := range defs {
		stored[keyOf(def.Kind, def.Organization, def.Name)] = OutlineOf(def).By(name)
	}
	return stored, nil
}

// Each step of a story is `ACCOUNT applies DEFINITIONS`, with ` & ` between two, and ` => ` and a part of its refusal if it has one.
func TestWhoMayApplyWhat(t *testing.T) {
	start, err := applyAs(t, Catalog{}, "admin", guarded)
	require.NoError(t, err)
	const mine = `name: "mine" job_template {project: "site" playbook: "a.yml" ask_limit_on_launch: true ask_credential_on_launch: true `
	for story, steps := range map[string]string{
		"a template takes what its author may use": `
			author applies ` + mine + `credentials: "lab-key" inventory: "lab" instance_groups: "default"}
			author applies ` + mine + `credentials: "prod-key"} => m.yaml:1: JobTemplate "mine": credentials[0]: you need the role use on credential "prod-key"; an admin of organization "default" can give it
			author applies ` + mine + `credentials: "no-such-key"} => you need the role use on credential "no-such-key"
			author applies ` + mine + `inventory: "prod"} => use on inventory "prod"
			author applies ` + mine + `instance_groups: "own"} => use on instance group "own"; a superuser, or an admin of the group's organization, can give it
			author applies ` + mine + `inventory: "fenced"} => use on instance group "own"
			author applies name: "mine" job_template {project: "lent-site" playbook: "b.yml"} => use on the whole organization "default"`,
		"editing what runs takes the credential that stays": `
			author applies name: "armed" job_template {command: "env" credentials: "prod-key"} => use on credential "prod-key"
			author applies name: "armed" job_template {command: "env"}`,
		"only an organization's admin makes and changes the rest": `
			author applies name: "new" job_template {command: "env"} => to make it, you need the role admin on the whole organization "default"
			author applies name: "plain" job_template {command: "env"} => admin on job template "plain"
			author applies name: "lab" inventory {content: "b"} => admin on the whole organization
			author applies name: "lab-key" credential {credential_type: "Machine"} => admin on the whole organization
			author applies name: "r7" role_assignment {role: admin users: "author" whole_organization: true} => admin on the whole organization
			owner applies name: "new" job_template {command: "env" credentials: "prod-key" instance_groups: "own"}
			owner applies name: "new" organization: "elsewhere" job_template {command: "env"} => admin on the whole organization "elsewhere"`,
		"what is shared may be repeated, but not changed": `
			admin applies name: "default" description: "ours" organization_settings {weight: 2} & name: "elsewhere" organization_settings {}
			owner applies name: "default" description: "ours" organization_settings {weight: 2}
			owner applies name: "default" description: "mine" organization_settings {weight: 2} => only a superuser
			owner applies name: "default" description: "ours" organization_settings {weight: 3} => only a superuser
			owner applies name: "elsewhere" organization_settings {} => only a superuser`,
		"only a superuser changes what organizations share": `
			owner applies name: "owner" user {is_superuser: true} => only a superuser may change user "owner"
			owner applies name: "default" organization_settings {instance_groups: "own"} => only a superuser
			owner applies name: "default" installation {} => only a superuser
			owner applies name: "own" instance_group {} => only a superuser
			owner applies name: "Mine" credential_type {} => only a superuser`,
		"wrapping a template takes execute on it and use on all that it reaches": `
			author applies name: "wrapper" workflow_template {nodes {id: "a" template: "plain" credentials: "lab-key"}}
			author applies name: "wrapper" workflow_template {nodes {id: "a" template: "plain" credentials: "prod-key"}} => nodes[0].credentials[0]: you need the role use
			author applies name: "wrapper" workflow_template {nodes {id: "a" template: "armed"}} => use on credential "prod-key"
			author applies name: "wrapper" workflow_template {nodes {id: "a" template: "outer"}} => use on some credential that is hidden from you
			author applies name: "wrapper" workflow_template {nodes {id: "a" template: "remote" template_kind: job_template}} => execute on job template "remote"
			author applies name: "wrapper" workflow_template {nodes {id: "a" template: "remote"}} => there is no JobTemplate or WorkflowTemplate "remote"
			author applies name: "wrapper" workflow_template {nodes {id: "a" update_project: "site"}} => use on the whole organization`,
		"a template's artifacts reach the other nodes of a workflow": `
			owner applies name: "secret-chain" workflow_template {nodes {id: "a" template: "mine" success_nodes: "b"} nodes {id: "b" template: "armed"}}
			author applies ` + mine + `} => its artifacts become variables in a definition that is hidden from you, so you need the role use on credential "prod-key"`,
		"a workflow cannot lie in wait for a credential": `
			author applies name: "wrapper" workflow_template {extra_vars: "ansible_host: trap" nodes {id: "a" template: "plain"}}
			admin applies name: "plain" job_template {command: "true" credentials: "prod-key"} => Credential "prod-key" would come within reach of WorkflowTemplate "wrapper", which author last changed
			admin applies name: "plain" job_template {command: "true" credentials: "lab-key"}
			admin applies name: "plain" job_template {command: "true" credentials: "prod-key"} & name: "wrapper" workflow_template {nodes {id: "a" template: "plain" template_kind: job_template}}`,
		"nor can a template, for a workflow or a group": `
			author applies ` + mine + `inventory: "lab"}
			owner applies name: "chain" workflow_template {nodes {id: "a" template: "mine"} nodes {id: "b" template: "armed"}} => within reach of JobTemplate "mine"
			owner applies name: "lab" inventory {content: "a" instance_groups: "own"} => InstanceGroup "own" would come within reach
			owner applies name: "lab" inventory {content: "a" instance_groups: "own"} & name: "r7" role_assignment {role: use users: "author" instance_groups: "own"}
			owner applies name: "r7" role_assignment {role: read users: "author" job_templates: "plain"}
			owner applies name: "lab" inventory {content: "b" instance_groups: "own"}`,
		"a schedule takes what a launch does, and is its author's": `
			operator applies name: "s" schedule {template: "armed" cron: "@daily"}
			operator applies name: "s" schedule {template: "plain" cron: "@hourly"}
			operator applies name: "s" schedule {template: "plain" cron: "@daily" credentials: "prod-key"} => use on credential "prod-key"
			operator applies name: "u" schedule {template: "mine" cron: "@daily"} => execute on job template "mine"
			operator applies name: "nightly" schedule {template: "armed" cron: "@yearly"} => admin on what schedule "nightly" launches
			author applies name: "s" schedule {template: "plain" cron: "@daily"} => admin on what schedule "s" launches
			author applies name: "nightly" schedule {template: "armed" cron: "@yearly"}
			owner applies name: "t" schedule {template: "mine" cron: "@daily" credentials: "prod-key"}
			author applies ` + mine + `} => it is launched by Schedule "t", so you need the role use on credential "prod-key"`,
		"another organization's group is reached in no way": `
			owner applies name: "new" job_template {command: "env" instance_groups: "lent"} => use on instance group "lent"
			owner applies name: "lab" inventory {content: "a" instance_groups: "lent"} => use on instance group "lent"
			owner applies name: "new" project {scm_url: "/git" instance_groups: "lent"} => use on instance group "lent"
			owner applies name: "remote" job_template {command: "env" instance_groups: "lent"} => use on instance group "lent"
			owner applies name: "lent-site" project {archive: "a.yml new.yml"} => it decides what JobTemplate "remote" runs
			owner applies name: "r7" role_assignment {role: use users: "owner" instance_groups: "lent"} => only a superuser, or an admin of the group's organization, can give
			owner applies name: "r6" role_assignment {role: use teams: ["borrowers", "crew"] instance_groups: "lent"} => can give the role use
			owner applies name: "borrowers" team {users: "owner"} => its members get what RoleAssignment "r6" gives
			owner applies name: "borrowers" team {} & name: "crew" team {users: "owner"} & name: "r6" role_assignment {role: use teams: "borrowers" instance_groups: "lent"}
			admin applies name: "borrowers" team {users: "owner"}
			owner applies name: "new" job_template {command: "env" instance_groups: "lent"}`,
		"a digest is not enough to attach an upload": `
			owner applies name: "new" project {archive: "secret.yml"} => you have uploaded nothing with this digest
			owner applies name: "new" project {archive: "a.yml new.yml"} & name: "copy" project {archive: "a.yml"}`,
		"errors name nothing hidden": `
			author applies name: "mine" job_template {project: "site" playbook: "a.yml"} => would break a definition that is hidden from you
			author applies name: "wrapper" workflow_template {nodes {id: "a" template: "secrt-job"}} => define it in this apply
			author applies ` + mine + `locks: "secrt-lock"} => read on the whole organization
			owner applies name: "new" job_template {project: "site" playbook: "a.yml" inventory: "secrt-hosts"} => define it in this apply
			owner applies name: "crew" team {users: "authr"} => define it in this apply`,
	} {
		t.Run(story, func(t *testing.T) {
			stored := start
			for step := range strings.Lines(strings.TrimSpace(steps)) {
				change, refusal, _ := strings.Cut(strings.TrimSpace(step), " => ")
				name, lines, _ := strings.Cut(change, " applies ")
				var err error
				if stored, err = applyAs(t, stored, name, strings.ReplaceAll(lines, " & ", "\n")); refusal == "" {
					require.NoError(t, err, step)
				} else {
					require.ErrorContains(t, err, refusal, step)
					assert.NotContains(t, err.Error(), "secret-", step)
					assert.Equal(t, strings.Contains(lines, "elsewhere"), strings.Contains(err.Error(), "elsewhere"), step)
				}
			}
		})
	}

	author := callerIn(start, "author")
	seen, mineKey := start.SeenBy(author.Rights), keyOf(jobTemplate, "", "mine")
	assert.NoError(t, Check(nil, seen).Permit(author, []Key{mineKey}))
	assert.ErrorContains(t, Check(nil, seen).Permit(author, []Key{keyOf(jobTemplate, "", "plain")}), "you need the role admin")
	assert.EqualError(t, seen.CheckDelete(mineKey), `JobTemplate "mine" is used by a definition that is hidden from you; change or delete them first`)
}

func TestARoleMustSuitWhatItIsGivenOn(t *testing.T) {
	stored := after(t, Catalog{}, guarded)
	for given, want := range map[string]string{
		`users: "author" job_templates: "mine"`:                                     "role: missing",
		`role: read job_templates: "mine"`:                                          "nobody gets the role",
		`role: read users: "author"`:                                                "the role is on nothing",
		`role: use users: "author" job_templates: "mine"`:                           "job_templates: these do not take the role use",
		`role: approve users: "author" job_templates: "mine"`:                       "give admin, execute or read",
		`role: admin users: "author" credentials: "lab-key"`:                        "give use on them",
		`role: read users: "author" whole_organization: true job_templates: "mine"`: "keep one of the two",
		`role: read users: "" whole_organization: true`:                             "users[0]: is empty",
		`role: read teams: "crow" whole_organization: true`:                         `there is no Team "crow"`,
		`role: read users: "oidc:someone" whole_organization: true`:                 "oidc_groups",
	} {
		_, err := review(t, stored, documents(t, `name: "new" role_assignment {`+given+`}`))
		assert.ErrorContains(t, err, want, given)
	}
}

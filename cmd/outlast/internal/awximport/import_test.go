package awximport

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/outlast-run/outlast/internal/manifest"
)

// site is what the cases build on. A list that they give again is joined to its own.
const site = `
projects:
  - {name: site, organization: a, scm_type: git, scm_url: 'https://git.example.com/site', scm_update_on_launch: true}
inventory:
  - {name: lab, organization: a, related: {hosts: [{name: web1}], groups: []}}
job_templates:
  - &job {name: deploy, organization: a, project: site, inventory: lab, playbook: site.yml, related: {credentials: []}}
  - {<<: *job, name: patch, limit: canary, ask_limit_on_launch: true, ask_variables_on_launch: true}
`

// convert returns the files by their paths. Each folder must also be one that apply can read.
func convert(t *testing.T, export string) map[string]string {
	t.Helper()
	result, err := Convert(strings.NewReader(export))
	require.NoError(t, err)
	folder := t.TempDir()
	require.NoError(t, result.Write(folder))
	if result.Definitions > 0 {
		bundle, err := manifest.Read([]string{folder}, nil)
		require.NoError(t, err)
		assert.Len(t, bundle.Definitions(), result.Definitions)
	}
	files := map[string]string{}
	for _, f := range result.files {
		files[f.path] = string(f.content)
	}
	return files
}

// flow is a workflow whose nodes have no edges unless they say so.
func flow(fields string, nodes ...string) string {
	for i, node := range nodes {
		if !strings.Contains(node, "related") {
			node += ", related: {success_nodes: [], failure_nodes: [], always_nodes: []}"
		}
		nodes[i] = fmt.Sprintf("{identifier: n%d, %s}", i, node)
	}
	return fmt.Sprintf("workflow_job_templates: [{name: flow, organization: a, %s related: {workflow_nodes: [%s]}}]\n", fields, strings.Join(nodes, ", "))
}

func runs(name string) string {
	return "unified_job_template: {type: job_template, name: " + name + "}"
}

func source(fields string) string {
	return "inventory_sources: [{name: feed, inventory: {name: lab, organization: a}, source: scm, source_project: site, " + fields + "}]\n"
}

// inner is a workflow for flow to run.
const (
	inner     = "workflow_job_templates: [{name: inner, organization: a, related: {workflow_nodes: []}}]\n"
	runsInner = "unified_job_template: {type: workflow_job_template, name: inner}"
)

func schedule(target, inventory string) string {
	return fmt.Sprintf("schedules: [{name: nightly, rrule: 'DTSTART:20240101T010000Z RRULE:FREQ=DAILY;INTERVAL=1', %s, inventory: %s, diff_mode: null}]\n", target, inventory)
}

func TestWhatIsCarriedWholeIsNotReported(t *testing.T) {
	const token = "credentials: [{name: c, organization: a, credential_type: Amazon Web Services}]\n"
	for name, c := range map[string]struct{ more, file, has, lacks string }{
		"a schedule that shows its template's inventory": {schedule(runs("deploy"), "lab"), "a.schedules.yaml", "template: deploy", "lab"},
		"the same, if the template asks for one": {
			"job_templates: [{<<: *job, name: x, ask_inventory_on_launch: true}]\n" + schedule(runs("x"), "lab"), "a.schedules.yaml", "template: x", "lab",
		},
		"a source's schedule": {
			source("verbosity: 1") + schedule("unified_job_template: {type: inventory_source, name: feed}", "{name: lab, organization: a}"),
			"a.schedules.yaml", "update_inventory: lab", "\ninventory",
		},
		"a source's credential, twice":     {token + source("credential: c, related: {credentials: [c]}"), "a.inventories.yaml", "credentials: [c]", "c, c"},
		"a source's credential, in a list": {token + source("credential: null, related: {credentials: [c]}"), "a.inventories.yaml", "credentials: [c]", "c, c"},
		"secrets that are not in the clear": {
			"job_templates: [{<<: *job, name: x, extra_vars: {password: '{{ p }}', token: {__ansible_vault: v}, bypass: b}}]", "a.job-templates.yaml", "bypass", "file:",
		},
		"a source for all regions":             {source("source_regions: all"), "a.inventories.yaml", "name: feed", "regions"},
		"a nested workflow, with no variables": {inner + flow("extra_vars: '---', job_tags: '',", runsInner), "a.workflow-templates.yaml", "template: inner", "extra_vars"},
	} {
		t.Run(name, func(t *testing.T) {
			files := convert(t, site+c.more)
			assert.Contains(t, files[c.file], c.has)
			assert.NotContains(t, files[c.file], c.lacks)
			for _, untrue := range []string{headings[leftOut], headings[partlyLeftOut], wrap(nestedVariables.text), wrap(keptPrompts.text), wrap(adopted.text), wrap(clearSecrets.text)} {
				assert.NotContains(t, files[ReportFile], untrue)
			}
		})
	}
}

func TestWhatNoExportShowsOfWorkflowsIsSaid(t *testing.T) {
	with, without := convert(t, site+flow("", runs("deploy")))[ReportFile], convert(t, site)[ReportFile]
	for _, said := range []topic{lostApprovals, artifactOrder} {
		assert.Contains(t, with, wrap(said.text))
		assert.NotContains(t, without, wrap(said.text))
	}
}

func TestWhatCannotBeCarriedIsSafeAndReported(t *testing.T) {
	const jobs, flows = "a.job-templates.yaml", "a.workflow-templates.yaml"
	for name, c := range map[string]struct {
		more  string
		topic topic
		line  string
		// file has the first text, and lacks the second.
		file, has, lacks string
	}{
		"an unknown field":   {"job_templates: [{<<: *job, name: x, turbo: 1, idle: 0}]", fieldLeft("turbo"), `"x"`, jobs, "name: x", "turbo"},
		"an unknown list":    {"widgets: [{name: w}]", unknownList, `"widgets"`, jobs, "", "widget"},
		"a null list":        {"teams: null", unreadableList, `"teams"`, jobs, "", "Team"},
		"a nameless item":    {"teams: [7]", nameless, "teams[0]", jobs, "", "Team"},
		"a host's field":     {"inventory: [{name: i, organization: a, related: {hosts: [{name: h, rack: 1}]}}]", fieldLeft("related.hosts.rack"), `"i"`, "inventories/a/i.yml", "h:", "rack"},
		"a wrong type":       {"job_templates: [{<<: *job, name: odd, limit: [web]}]", unreadable, "limit is not text", jobs, "", "odd"},
		"bad variables":      {"job_templates: [{<<: *job, name: odd, extra_vars: '[1'}]", unreadable, "extra_vars", jobs, "", "odd"},
		"no inventory":       {"job_templates: [{<<: *job, name: odd, inventory: null}]", incomplete, "no inventory", jobs, "", "odd"},
		"a lost inventory":   {"job_templates: [{<<: *job, name: odd, inventory: gone}]", needsMissing, `inventory "gone"`, jobs, "", "odd"},
		"a lost credential":  {"job_templates: [{<<: *job, name: odd, related: {credentials: [gone]}}]", needsMissing, `credential "gone"`, jobs, "", "odd"},
		"unread credentials": {"job_templates: [{<<: *job, name: odd, related: {credentials: null}}]", incomplete, "related.credentials", jobs, "", "odd"},
		"start_at_task":      {"job_templates: [{<<: *job, name: odd, start_at_task: two}]", unsupported, "start_at_task", jobs, "", "odd"},
		"a hidden variable":  {"job_templates: [{<<: *job, name: odd, extra_vars: 'key: $encrypted$'}]", hiddenValue, `"odd"`, jobs, "", "encrypted"},
		"what apply refuses": {"job_templates: [{<<: *job, name: odd, playbook: ../up.yml}]", refused, "playbook: ", jobs, "", "odd"},
		"confinement":        {"job_templates: [{<<: *job, name: kept, prevent_instance_group_fallback: true}]", wasConfined, `"kept"`, jobs, "kept", "prevent"},
		"an unknown image":   {"job_templates: [{<<: *job, name: kept, execution_environment: gone}]", lostImage, `"gone"`, jobs, "kept", "execution_"},
		"a project's image": {
			"organizations: [{name: a, default_environment: far}]\nexecution_environments: [{name: far, image: far}, {name: near, image: near}]\n" +
				"projects: [{name: p, organization: a, scm_type: git, scm_url: /p, default_environment: near}]\njob_templates: [{<<: *job, name: x, project: p}]",
			needsEngine, "near", jobs, "project: p\ninventory: lab\nplaybook: site.yml\nexecution_environment: near", "environment: site",
		},
		"a wrong default": {
			"job_templates: [{<<: *job, name: kept, survey_enabled: true, related: {credentials: [], survey_spec: {spec: [{variable: v, type: integer, max: 3, default: 77}]}}}]",
			lostDefault, `"v"`, jobs, "max: 3", "77",
		},
		"a webhook that cannot answer": {
			"job_templates: [{<<: *job, name: kept, webhook_service: gitlab, survey_enabled: true, related: {credentials: [], survey_spec: {spec: [{variable: v, required: true}]}}}]",
			lostWebhook, "required question", jobs, "kept", "webhook",
		},
		"a name that was edited": {
			"projects: [{name: new, organization: a, natural_key: {name: old, organization: z}, scm_type: git, scm_url: /p}]\n" +
				"job_templates: [{<<: *job, name: x, project: {name: old, organization: z}}]",
			renamed, `project "old" in "z": is "new" in "a"`, jobs, "project: new", "old",
		},
		"twins": {"projects: [{name: site, organization: a, scm_type: git, scm_url: /other}]", needsMissing, "of which the export has 2", jobs, "", "deploy"},
		"a password in a URL": {
			"projects: [{name: p, organization: a, scm_type: git, scm_url: 'https://me:hunter2@git.example.com/p'}]",
			passwordInURL, `"p"`, "a.projects.yaml", "https://git.example.com/p", "hunter2",
		},
		"a token in a URL": {
			"projects: [{name: p, organization: a, scm_type: git, scm_url: 'https://ghp_hunter2@git.example.com/p'}]",
			passwordInURL, `"p"`, "a.projects.yaml", "https://git.example.com/p", "hunter2",
		},
		"a token with no prefix": {
			"projects: [{name: p, organization: a, scm_type: git, scm_url: 'https://" + strings.Repeat("hunter2", 6) + "@git.example.com/p'}]",
			passwordInURL, `"p"`, "a.projects.yaml", "https://git.example.com/p", "hunter2",
		},
		"a password among variables": {
			"inventory: [{name: i, organization: a, related: {hosts: [{name: h, variables: 'ansible_ssh_pass: hunter2'}]}}]",
			clearSecrets, `"ansible_ssh_pass" in related.hosts.variables`, "inventories/a/i.yml", "hunter2", "file:",
		},
		"an unescaped password in a URL": {
			"projects: [{name: p, organization: a, scm_type: git, scm_url: 'https://me:1@%/hunter2@git.example.com/p'}, {name: q, organization: a, scm_type: git, scm_url: 'ssh://git@host/q'}]",
			passwordInURL, `"p"`, "a.projects.yaml", "ssh://git@host/q", "hunter2",
		},
		"a secret that AWX encrypted": {
			"credentials: [{name: c, organization: a, credential_type: Machine, inputs: {password: $encrypted$UTF8$AESCBC$Z0FB}}]",
			fillSecrets, "secrets/a/c.password", "secrets/a/c.password", "", "encrypted",
		},
		"a selection that AWX only showed": {
			"job_templates: [{<<: *job, name: x, survey_enabled: true, related: {credentials: [], survey_spec: {spec: [{variable: v, type: multiselect, choices: [p, q], default: p}]}}}]",
			selectedDefault, `"v"`, jobs, "default: p", "min",
		},
		"a workflow with no organization": {
			strings.Replace(flow("", "unified_job_template: {type: job_template, name: deploy, organization: a}"), "organization: a", "organization: null", 1),
			adopted, `workflow "flow": is in "a"`, flows, "name: flow", "default",
		},
		"variables that AWX kept from a nested workflow": {
			inner + flow("extra_vars: 'stage: prod',", runsInner), nestedVariables, `workflow "flow" in "a": node "n0"`, flows, "stage: prod", "ask_variables",
		},
		"a workflow's empty tags": {
			"job_templates: [{<<: *job, name: x, job_tags: web, ask_tags_on_launch: true}]\n" + flow("job_tags: '',", runs("x")), keptPrompts, "job_tags", flows, "template: x", "job_tags",
		},
		"a workflow's empty limit": {flow("limit: '',", runs("patch")), keptPrompts, "limit", flows, "template: patch", "limit"},
		"an older source's filter": {source("instance_filters: 'tag:env=test'"), lostSource, "instance_filters", "a.inventories.yaml", "path: ", "sources"},
		"a schedule's own inventory": {
			"inventory: [{name: far, organization: a}]\n" + schedule(runs("deploy"), "far"), ignoredPrompt, "inventory", "a.schedules.yaml", "enabled: false", "far",
		},
		"a manual project": {"projects: [{name: p, organization: a, scm_type: '', local_path: old}]", copyProject, `"old" to projects/a/p`, "a.projects.yaml", "path: projects/a/p", "old"},
		"a type's refusal reaches its users": {
			"credential_types: [{name: t, kind: cloud, injectors: {env: {PATH: x}}}]\ncredentials: [{name: c, organization: a, credential_type: t}]\n" +
				"job_templates: [{<<: *job, name: odd, related: {credentials: [c]}}]\n" + flow("", runs("deploy"), runs("odd")),
			needsLeftOut, `workflow "flow" in "a": needs job template "odd"`, flows, "", "flow",
		},
		"a type with a built-in's name": {
			"credential_types: [{name: Machine, kind: cloud}]\ncredentials: [{name: c, organization: a, credential_type: {name: Machine, kind: cloud}}]",
			renamed, "Machine (custom)", "a.credentials.yaml", "Machine (custom)", "inputs",
		},
		"ASK":            {"credentials: [{name: c, organization: a, credential_type: Machine, inputs: {password: ASK}}]", askedAtLaunch, "password", "a.credentials.yaml", "file: ", "ASK"},
		"a blank secret": {"credentials: [{name: c, organization: a, credential_type: Machine, inputs: {password: ''}}]", blankSecret, "password", "a.credentials.yaml", "file: ", "ASK"},
		"a secret in the clear": {
			"credentials: [{name: c, organization: a, credential_type: Machine, inputs: {password: hunter2}}]",
			movedSecrets, "secrets/a/c.password", "a.credentials.yaml", "file: ", "hunter2",
		},
		"another's credential": {
			"credentials: [{name: c, organization: b, credential_type: Machine}]\njob_templates: [{<<: *job, name: x, related: {credentials: [c]}}]",
			copiedCredential, `is also in "a"`, "a.credentials.yaml", "name: c", "organization: b",
		},
		"no copy for what is left out": {
			"credentials: [{name: c, organization: b, credential_type: Machine}]\njob_templates: [{<<: *job, name: x, playbook: '', related: {credentials: [c]}}]",
			refused, "playbook", "a.credentials.yaml", "", "name: c",
		},
		"a lost node": {
			flow("", runs("deploy")+", related: {success_nodes: [gone], failure_nodes: [], always_nodes: []}"), incomplete, `lacks the node "gone"`, flows, "", "flow",
		},
		"a node with no template": {flow("", runs("deploy"), "unified_job_template: null"), incomplete, `"n1" has no template`, flows, "", "flow"},
		"a workflow in itself":    {flow("", "unified_job_template: {type: workflow_job_template, name: flow}"), unsupported, "leads back", flows, "", "flow"},
		"a limit that a node ignores": {
			flow("limit: web,", runs("deploy"), runs("patch")+", limit: db"), movedLimit, `"n0"`, flows, "template: patch\n    limit: web", "\nlimit",
		},
		"an empty limit":    {flow("", runs("patch")+", limit: ''"), liftedLimit, `"n0"`, flows, "limit: all", `""`},
		"a node's Jinja":    {flow("", runs("patch")+", extra_data: {raw: '{{ x }}'}", runs("deploy")+", extra_data: {lost: 1}"), ignoredPrompt, `"lost"`, flows, "__ansible_unsafe", "lost"},
		"a source's filter": {source("host_filter: ^web"), lostSource, "host_filter", "a.inventories.yaml", "path: ", "sources"},
		"a source's hosts":  {source("source_vars: 'DEBUG: true'"), staleHosts, "lab.yml", "a.inventories.yaml", `DEBUG: "True"`, "source_vars"},
		"an update of a lost source": {
			source("enabled_var: up") + flow("", "unified_job_template: {type: inventory_source, name: feed}"), needsLeftOut, `needs inventory source "feed"`, flows, "", "flow",
		},
		"a source and a disabled host": {
			"inventory: [{name: i, organization: a, related: {hosts: [{name: h, enabled: false}]}}]\ninventory_sources: [{name: s, inventory: i, source: ec2}]",
			lostSource, "disabled hosts", "a.inventories.yaml", "", "sources",
		},
		"a smart inventory": {
			"inventory: [{name: i, organization: a, kind: smart, host_filter: name=h, related: {hosts: [{name: h, related: {groups: [far]}}]}}]",
			smartInventory, "name=h", "inventories/a/i.yml", "h:", "far",
		},
		"a constructed inventory":   {"inventory: [{name: built, organization: a, kind: constructed}]", computedInventory, `"built"`, "a.inventories.yaml", "", "built"},
		"unlisted hosts":            {"inventory: [{name: i, organization: a, variables: 'kept: 1'}]", hostsMissing, "i.yml", "inventories/a/i.yml", "kept: 1", "hosts"},
		"a host like a range":       {"inventory: [{name: odd, organization: a, related: {hosts: [{name: 'h[1]'}]}}]", unsupported, "range", "a.inventories.yaml", "", "odd"},
		"users that differ in case": {"users: [{username: Kim}, {username: kim, is_superuser: true}]", unsupported, "letter case", "users.yaml", "name: kim", "superuser"},
		"a team of another organization": {
			"teams: [{name: t, organization: b, related: {roles: [{name: Execute, content_object: {type: job_template, name: deploy}}]}}]\n" +
				"users: [{username: member, related: {roles: [{name: Member, content_object: {type: team, name: t}}]}}]",
			foreignTeam, `in "a"`, "a.role-assignments.yaml", "role: execute\nusers: [member]\njob_templates: [deploy]", "teams",
		},
		"a role that would grow": {
			"organizations: [{name: a}]\nusers: [{username: u, related: {roles: [{name: Project Admin, content_object: {type: organization, name: a}}]}}]",
			lostRole, "Project Admin", "a.role-assignments.yaml", "", "admin",
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := convert(t, site+c.more)
			_, below, found := strings.Cut(files[ReportFile], wrap(c.topic.text)+"\n")
			require.True(t, found, files[ReportFile])
			lines, _, _ := strings.Cut(below, "\n\n")
			assert.Contains(t, lines, c.line)
			assert.Contains(t, files[c.file], c.has)
			assert.NotContains(t, files[c.file], c.lacks)
			assert.NotContains(t, files[ReportFile], "hunter2")
		})
	}
}

func TestNamesBecomeSafeAndDistinctFiles(t *testing.T) {
	names := []string{"../../up", "/etc", "Ops", "ops", "o.p.s", "o p s", "..", "-f", "NUL", "é", "e\u0301", "a\nb", strings.Repeat("長", 150), "secrets"}
	export := "inventory:\n"
	for _, organization := range names {
		for _, name := range names {
			export += fmt.Sprintf("  - {name: %q, organization: %q, related: {hosts: []}}\n", name, organization)
		}
	}
	seen := map[string]bool{}
	for path := range convert(t, export) {
		assert.True(t, filepath.IsLocal(path), path)
		assert.Regexp(t, `^[\pL\d_][\pL\d_+./-]{0,150}$`, path)
		assert.NotRegexp(t, `(^|/)nul[./]`, path)
		seen[strings.ToLower(path)] = true
	}
	assert.Len(t, seen, len(names)*len(names)+len(names)+1, "a file for each inventory, a manifest for each organization, and the report")
}

func TestEveryWayToSaveAnExportGivesTheSame(t *testing.T) {
	const project = `{"name": "\ud83d\ude80 2024", "organization": {"name": "a"}, "scm_type": "git", "scm_url": "\/site", "allow_override": true, "timeout": 5}`
	const team = `{"name": "7", "organization": {"name": "a"}}`
	plain := `{"projects": [` + project + `], "teams": [` + team + `]}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)
	want := convert(t, plain)
	require.Contains(t, want, "a.projects.yaml")
	for name, text := range map[string]string{
		"UTF-16": utf16, "a byte order mark": "\ufeff" + plain + "\r\n",
		"joined":            `{"teams": [` + team + `]}` + "\n" + plain,
		"a module's result": `{"changed": false, "assets": ` + plain + `}`,
		"YAML":              "---\nteams:\n- {name: 7, organization: a}\n---\nprojects:\r\n- name: 🚀 2024\r\n  organization: {name: a}\r\n  scm_type: git\r\n  scm_url: /site\r\n  allow_override: yes\r\n  timeout: 5.0\r\n  idle: 0.0\r\n",
	} {
		assert.Equal(t, want, convert(t, text), name)
	}
}

func TestWhatIsNoExportIsRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%[3]d]\n", i, i, i-1)
	}
	for text, want := range map[string]string{
		" \n":                           "is empty",
		"\x1f\x8b\x08":                  "not UTF-8",
		"{\"teams\": [\n{\"a\" 1}]}":    "not valid JSON: line 2",
		`{"teams": [{"name": "a"}`:      "cut short",
		`[{"asset_type": "user"}]`:      "tower-cli",
		`{"count": 1, "results": [{}]}`: "none of an export's lists",
		`{"teams": {"name": "a"}}`:      `"teams" is not a list`,
		"Unauthorized":                  "a single value",
		"teams: &self [*self]":          "aliases",
		bomb:                            "aliases",
	} {
		_, err := Convert(strings.NewReader(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestALongReportIsCutAndKeptWhole(t *testing.T) {
	export := site + "job_templates:\n"
	for i := range 300 {
		export += fmt.Sprintf("  - {<<: *job, name: job%d, host_config_key: hunter2}\n", i)
	}
	files := convert(t, export)
	assert.Less(t, strings.Count(files[ReportFile], "\n"), 80)
	assert.Contains(t, files[ReportFile], "and 290 more, in "+fullReportFile)
	assert.Contains(t, files[fullReportFile], `"job299"`)
	assert.NotContains(t, files[fullReportFile], "hunter2")
}

func TestWriteReplacesNothing(t *testing.T) {
	result, err := Convert(strings.NewReader(site))
	require.NoError(t, err)
	folder := t.TempDir()
	mine := filepath.Join(folder, "a.projects.yaml")
	require.NoError(t, os.WriteFile(mine, []byte("mine"), 0o600))
	assert.ErrorContains(t, CheckFolder(folder), "not empty")
	assert.ErrorIs(t, result.Write(folder), os.ErrExist)
	text, _ := os.ReadFile(mine)
	assert.Equal(t, "mine", string(text))
}

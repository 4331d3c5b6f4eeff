package rules

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func playbook(name, fields string) string {
	return fmt.Sprintf(`name: %q job_template {project: "git" playbook: "a.yml" %s}`, name, fields)
}

func workflow(name, fields string, nodes ...string) string {
	for i, node := range nodes {
		fields += fmt.Sprintf(` nodes {id: "n%d" %s}`, i, node)
	}
	return fmt.Sprintf(`name: %q workflow_template {%s}`, name, fields)
}

func lines(each ...string) string { return strings.Join(each, "\n") }

const (
	source = `name: "s" source_project: "site" source_path: "inv/hosts"`
	asks   = `ask_limit_on_launch: true ask_variables_on_launch: true ask_scm_branch_on_launch: true ask_job_slice_count_on_launch: true `
)

var fleet = lines(
	`name: "site" project {archive: "a.yml inv/hosts"}`,
	`name: "git" project {scm_url: "/r" allow_override: true}`,
	`name: "fixed" project {scm_url: "/r" instance_groups: "edge"}`,
	`name: "edge" instance_group {}`,
	`name: "db" lock {}`,
	`name: "lab" inventory {content: "a"}`,
	`name: "fenced" inventory {content: "a" prevent_instance_group_fallback: true}`,
	`name: "cloud" inventory {sources {`+source+`}}`,
	`name: "clouds" inventory {sources {`+source+`} sources {name: "t" source_project: "git" source_path: "." scm_branch: "b"}}`,
	`name: "built" inventory {input_inventories: ["lab", "cloud"]}`,
	`name: "cmd" job_template {command: "true" locks: "db"}`,
	playbook("deaf", `inventory: "lab"`),
	playbook("open", asks),
	playbook("web", asks+`limit: "web" inventory: "lab"`),
	playbook("roving", `lock_hosts: true ask_inventory_on_launch: true ask_instance_groups_on_launch: true`),
	workflow("inner", `ask_limit_on_launch: true`, `template: "web"`, `template: "cmd"`),
	workflow("mute", ``, `template: "web"`),
	workflow("leaky", `ask_limit_on_launch: true`, `template: "mute"`),
	workflow("outer", ``, `template: "inner" limit: "db"`, `template: "open" extra_data: "a: 1" limit: ""`, `update_project: "fixed"`,
		`update_inventory: "cloud"`, `update_inventory: "clouds" source: "t"`, `template: "roving" inventory: "built"`),
)

func oneNode(node string) string { return workflow("w", "", node) }

func TestAcceptedAmongOthers(t *testing.T) {
	stored := after(t, Catalog{}, fleet)
	for _, text := range []string{
		fleet,
		`name: "ops" organization_settings {weight: 3 instance_groups: ["edge", "default"]}`,
		`name: "ops" organization: "ops" organization_settings {}`,
		`name: "db" organization: "ops" lock {count: 2}`,
		`name: "p" project {scm_url: "/r" scm_refspec: "+refs/pull/*:refs/remotes/a-b/*"}`,
		`name: "i" inventory {content: "a" sources {name: "s" source_project: "site" source_path: "."}}`,
		`name: "i" inventory {input_inventories: "lab" source_vars: "plugin: ansible.builtin.constructed" limit: "web"}`,
		`name: "j" job_template {command: "x" project: "git" scm_branch: "b" priority: -5 retries: 25 retry_delay: 0 ask_timeout_on_launch: true}`,
		playbook("j", `prevent_instance_group_fallback: true ask_instance_groups_on_launch: true job_slice_count: 1`),
		playbook("j", `inventory: "fenced" instance_groups: "edge" use_fact_cache: true job_slice_count: 1000`),
		oneNode(`approval {timeout: 5} when: "artifacts.?n.orValue(0) > 1"`),
		oneNode(`update_project: "git" scm_branch: "b" retries: 2`),
		oneNode(`update_project: "fixed" scm_branch: ""`),
		oneNode(`update_inventory: "built"`),
		oneNode(`template: "deaf" extra_data: "{}" retries: 0`),
		oneNode(`template: "web" limit: "all" job_slice_count: 2`),
		oneNode(`template: "leaky" limit: ""`),
		oneNode(`template: "roving" inventory: "fenced" instance_groups: "edge"`),
		workflow("w", `inventory: "lab" job_tags: "unasked" priority: -1`, `template: "roving"`, `template: "deaf"`),
		workflow("w", `ask_inventory_on_launch: true`, `template: "roving"`),
		workflow("w", `limit: "db"`, `template: "inner"`, `template: "cmd"`, `approval {}`, `update_project: "git"`),
		lines(playbook("open", ""), workflow("outer", "")),
	} {
		_, err := review(t, stored, documents(t, text))
		assert.NoError(t, err, text)
	}
}

func assertRefused(t *testing.T, cases [][2]string) {
	t.Helper()
	stored := after(t, Catalog{}, fleet)
	for _, c := range cases {
		_, err := review(t, stored, documents(t, c[0]))
		if assert.ErrorContains(t, err, c[1], "%.200s", c[0]) {
			assert.NotContains(t, err.Error(), "\n", "one fault makes one line")
		}
	}
}

func TestRefusedProjectsAndInventories(t *testing.T) {
	inv := func(fields string) string { return `name: "i" inventory {` + fields + `}` }
	assertRefused(t, [][2]string{
		{`name: "ops" organization: "dev" organization_settings {}`, `Organization "ops": organization: an Organization belongs to itself`},
		{`name: "ops" organization_settings {weight: -1}`, `weight: -1 is negative`},
		{`name: "ops" organization_settings {instance_groups: "egde"}`, `instance_groups[0]: there is no InstanceGroup "egde"`},
		{`name: "l" lock {count: -1}`, `count: -1 is negative`},
		{`name: "p" project {scm_url: "/r" instance_groups: "none"}`, `instance_groups[0]: there is no InstanceGroup`},
		{`name: "p" project {scm_url: "/r" scm_refspec: "a:b --upload-pack=x"}`, `scm_refspec: has a word that starts with -`},
		{`name: "p" project {archive: "a" allow_override: true}`, `allow_override: applies only to a project with an`},

		{inv(`input_inventories: "lab" content: "a"`), `content: a constructed inventory takes all its hosts from`},
		{inv(`input_inventories: "lab" sources {` + source + `}`), `sources: a constructed inventory takes all its hosts from`},
		{inv(`input_inventories: "built"`), `input_inventories[0]: Inventory "built" is constructed`},
		{inv(`input_inventories: "i"`), `input_inventories[0]: Inventory "i" is constructed`},
		{inv(`input_inventories: ["lab", "lab"]`), `input_inventories[1]: "lab" is in the list twice`},
		{inv(`input_inventories: "labs"`), `there is no Inventory "labs"; did you mean "lab"?`},
		{inv(strings.Repeat(`input_inventories: "lab" `, 101)), `input_inventories: has 101 entries`},
		{inv(`input_inventories: "lab" source_vars: "plugin: aws_ec2"`), "source_vars: `plugin` is \"aws_ec2\""},
		{inv(`input_inventories: "lab" limit: ","`), `limit: names no host`},
		{inv(`content: "a" limit: "web"`), `limit: applies only to an inventory that is constructed`},
		{inv(`sources {` + source + `} prevent_instance_group_fallback: true`), `leaves this inventory's updates no group`},
		{inv(`sources {` + source + `} sources {` + source + `}`), `sources[1].name: sources[0] already has the name "s"`},
		{inv(strings.Repeat(`sources {`+source+`}`, 101)), `sources: has 101 entries`},
		{inv(`sources {source_project: "git" source_path: "a"}`), `sources[0].name: missing`},
		{inv(`sources {name: "s" source_path: "a"}`), `sources[0].source_project: missing`},
		{inv(`sources {name: "s" source_project: "git"}`), `sources[0].source_path: missing`},
		{inv(`sources {name: "s" source_project: "gti" source_path: "a"}`), `sources[0].source_project: there is no Project "gti"`},
		{inv(`sources {name: "s" source_project: "git" source_path: "../a"}`), `sources[0].source_path: "../a" cannot be a path within`},
		{inv(`sources {name: "s" source_project: "site" source_path: "inv/host"}`), `sources[0].source_path: Project "site" has no file "inv/host"; did you mean`},
		{inv(`sources {name: "s" source_project: "fixed" source_path: "a" scm_branch: "b"}`), `sources[0].scm_branch: Project "fixed" lets nothing else choose its branch`},
		{inv(`sources {` + source + ` scm_branch: "b"}`), `Project "site" is uploaded, so it has no branches; give it an scm_url and allow_override: true, or remove scm_branch`},
		{inv(`sources {` + source + ` env {key: "1"}}`), `sources[0].env.1: is not the name`},
		{inv(`sources {` + source + ` update_cache_timeout: -1}`), `sources[0].update_cache_timeout: -1 is negative`},
	})
}

func TestRefusedTemplates(t *testing.T) {
	command := func(fields string) string { return `name: "j" job_template {command: "true" ` + fields + `}` }
	assertRefused(t, [][2]string{
		{command(`locks: "dns"`), "locks[0]: there is no Lock \"dns\"; "},
		{command(`locks: ["db", "db"]`), `locks[1]: "db" is in the list twice`},
		{command(`locks: ""`), `locks[0]: is empty`},
		{`organization: "ops" ` + command(`locks: "db"`), `organization "default" has one`},
		{command(`labels: ["a", "a"]`), `labels[1]: "a" is in the list twice`},
		{command(`labels: "a\000"`), `labels: has an entry with a NUL`},
		{command(`instance_groups: ["edge", "edge"]`), `instance_groups[1]: "edge" is in the list twice`},
		{command(`retries: 26`), `retries: is 26; give 0 to 25`},
		{command(`retry_delay: 604801`), `retry_delay: is 604801 seconds`},
		{command(`retry_delay: -1`), `retry_delay: -1 is negative`},
		{command(`lock_hosts: true`), `lock_hosts: applies only to a playbook`},
		{command(`job_slice_count: 2`), `job_slice_count: applies only to a playbook`},
		{command(`ask_inventory_on_launch: true`), `ask_inventory_on_launch: applies only to a playbook`},
		{command(`ask_scm_branch_on_launch: true`), "ask_scm_branch_on_launch: applies only to a template with a `project`"},
		{command(`project: "fixed" ask_scm_branch_on_launch: true`), `ask_scm_branch_on_launch: Project "fixed" lets nothing else choose its branch`},
		{command(`project: "site" scm_branch: "b"`), `scm_branch: Project "site" is uploaded`},
		{command(`project: "git" scm_branch: "-b"`), `scm_branch: starts with -`},
		{command(`prevent_instance_group_fallback: true`), `prevent_instance_group_fallback on JobTemplate "j" leaves no group`},
		{playbook("j", `inventory: "fenced"`), `instance_groups: prevent_instance_group_fallback on Inventory "fenced" leaves no group`},
		{playbook("j", `use_fact_cache: true`), `use_fact_cache: needs an inventory`},
		{playbook("j", `lock_hosts: true`), `lock_hosts: needs an inventory`},
		{playbook("j", `job_slice_count: 2`), `job_slice_count: needs an inventory`},
		{playbook("j", `inventory: "lab" job_slice_count: 1001`), `job_slice_count: is 1001; give 0 to 1000`},
	})
}

func TestRefusedNodes(t *testing.T) {
	assertRefused(t, [][2]string{
		{oneNode(`template: "cmd" approval {}`), `nodes[0].approval: a node does one thing, and this one has template and approval`},
		{oneNode(`approval {} retries: 0`), `nodes[0].retries: only jobs and updates are tried again`},
		{oneNode(`template: "inner" retry_delay: 1`), `nodes[0].retry_delay: only jobs and updates are tried again`},
		{oneNode(`update_project: "git" retries: 26`), `nodes[0].retries: is 26`},
		{oneNode(`approval {} timeout: 5`), "nodes[0].timeout: applies only to a node with a `template`, and this one has `approval`; put it inside"},
		{oneNode(`approval {timeout: -1}`), `nodes[0].approval.timeout: is negative`},
		{oneNode(`approval {description: "` + strings.Repeat("x", 2001) + `"}`), `nodes[0].approval.description: takes 2001 bytes`},
		{oneNode(`approval {} template_kind: job_template`), `nodes[0].template_kind: applies only to`},
		{oneNode(`approval {} when: "vars.a =="`), `nodes[0].when: at column 10: Syntax error`},
		{oneNode(`template: "cmd" source: "s"`), "nodes[0].source: applies only to a node with `update_inventory`"},
		{oneNode(`update_project: "none"`), `nodes[0].update_project: there is no Project`},
		{oneNode(`update_project: "site"`), `nodes[0].update_project: Project "site" is uploaded, so there is nothing to fetch`},
		{oneNode(`update_project: "fixed" scm_branch: "b"`), `nodes[0].scm_branch: Project "fixed" lets nothing else choose its branch`},
		{oneNode(`update_project: "git" extra_data: "a: 1"`), `nodes[0].extra_data: applies only to`},
		{oneNode(`update_inventory: "cloud" scm_branch: "b"`), `nodes[0].scm_branch: applies only to`},
		{oneNode(`update_inventory: "none" source: "s"`), `nodes[0].update_inventory: there is no Inventory`},
		{oneNode(`update_inventory: "clouds"`), `nodes[0].source: missing, as Inventory "clouds" has 2 sources`},
		{oneNode(`update_inventory: "cloud" source: "x"`), `nodes[0].source: Inventory "cloud" has no source "x"`},

		{oneNode(`template: "deaf" limit: "a"`), `nodes[0].limit: JobTemplate "deaf" does not ask for a limit; set ask_limit_on_launch: true on it`},
		{oneNode(`template: "deaf" extra_data: "a: 1"`), `nodes[0].extra_data: JobTemplate "deaf" does not ask for variables`},
		{oneNode(`template: "deaf" diff_mode: false`), `nodes[0].diff_mode: JobTemplate "deaf" does not ask`},
		{oneNode(`template: "mute" limit: "a"`), `nodes[0].limit: WorkflowTemplate "mute" does not ask`},
		{oneNode(`template: "cmd" limit: "a"`), `JobTemplate "cmd" runs a command, which cannot be given a limit`},
		{oneNode(`template: "inner" forks: 1`), `WorkflowTemplate "inner" cannot be given forks`},
		{oneNode(`template: "web" limit: ""`), `nodes[0].limit: is empty, and would lift the limit of JobTemplate "web"`},
		{oneNode(`template: "web" limit: " ,"`), `nodes[0].limit: names no host`},
		{oneNode(`template: "web" job_slice_count: -1`), `nodes[0].job_slice_count: is -1`},
		{oneNode(`template: "open" job_slice_count: 2`), `nodes[0].job_slice_count: JobTemplate "open" has no inventory to slice`},
		{oneNode(`template: "roving"`), `nodes[0].inventory: missing, and JobTemplate "roving" needs one for lock_hosts`},
		{oneNode(`template: "roving" inventory: "none"`), `nodes[0].inventory: there is no Inventory`},
		{oneNode(`template: "roving" inventory: "lab" instance_groups: "none"`), `nodes[0].instance_groups[0]: there is no InstanceGroup`},
		{workflow("w", `inventory: "fenced"`, `template: "roving" inventory: "lab"`), `nodes[0].instance_groups: prevent_instance_group_fallback on Inventory "fenced"`},

		{workflow("w", `inventory: "none"`), `"w": inventory: there is no Inventory`},
		{workflow("w", `locks: "none"`), `"w": locks[0]: there is no Lock`},
		{workflow("w", `limit: "a"`, `template: "web"`, `template: "deaf"`), `"w": limit: would not reach JobTemplate "deaf"`},
		{oneNode(`template: "leaky" limit: "a"`),
			`nodes[0].limit: would not reach JobTemplate "web", which would run on hosts outside it; set ask_limit_on_launch: true on WorkflowTemplate "mute"`},
		{workflow("w", `limit: "a"`, `template: "w"`), `a workflow would contain itself`},
	})
}

func TestAnApplyMayNotBreakWhatItLeavesOut(t *testing.T) {
	const outer = ` of the stored WorkflowTemplate "outer": `
	assertRefused(t, [][2]string{
		{playbook("open", `ask_limit_on_launch: true`), `m.yaml:1: JobTemplate "open": ask_variables_on_launch: would break node "n1"` + outer + `extra_data: `},
		{playbook("open", asks+`limit: "web"`), `"open": limit: would break node "n1"` + outer + `limit: is empty`},
		{playbook("web", ``), `"web": ask_limit_on_launch: would break node "n0"` + outer + `limit: would not reach JobTemplate "web"`},
		{playbook("cmd", ``), `"cmd": playbook: would break node "n0"` + outer + `limit: would not reach JobTemplate "cmd"`},
		{workflow("inner", `ask_limit_on_launch: true`, `template: "mute"`), `"inner": nodes: would break node "n0"` + outer},
		{`name: "fixed" project {archive: "a.yml"}`, `"fixed": path: would break node "n2"` + outer + `update_project: `},
		{`name: "cloud" inventory {sources {` + source + `} sources {name: "t" source_project: "git" source_path: "."}}`, `"cloud": sources: would break node "n3"` + outer},
		{`name: "clouds" inventory {sources {` + source + `}}`, `"clouds": sources: would break node "n4"` + outer},
		{`name: "cloud" inventory {input_inventories: "lab"}`, `"cloud": input_inventories: would break the stored Inventory "built": input_inventories[1]: `},
	})
	stored := after(t, Catalog{}, fleet)
	for text, want := range map[string]string{
		`name: "git" project {scm_url: "/r"}`:                                        `(?s)allow_override: would break the stored Inventory "clouds".*JobTemplate "open".*JobTemplate "web"`,
		`name: "site" project {archive: "a.yml"}`:                                    `(?s)no longer has "inv/hosts", which Inventory "cloud" uses.*Inventory "clouds"`,
		`name: "lab" inventory {content: "a" prevent_instance_group_fallback: true}`: `(?s)prevent_instance_group_fallback: would break the stored JobTemplate "deaf".*"web"`,
	} {
		_, err := review(t, stored, documents(t, text))
		assert.Regexp(t, want, err)
	}
}

// anyDefinition makes one of a few definitions that refer to each other, with fields at random.
func anyDefinition(random *rand.Rand) (name, text string) {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	some := func(oneIn int, fields ...string) (chosen string) {
		for _, field := range fields {
			if random.IntN(oneIn) == 0 {
				chosen += " " + field
			}
		}
		return chosen
	}
	node := func(templates ...string) string {
		if random.IntN(4) == 0 {
			return pick(`update_project: "git"`+some(2, `scm_branch: "b"`), `update_inventory: "i0"`+some(2, pick(`source: "s"`, `source: "t"`)), `approval {}`)
		}
		return fmt.Sprintf("template: %q", pick(templates...)) + some(3, pick(`limit: "a"`, `limit: ""`)) +
			some(8, `extra_data: "a: 1"`, pick(`inventory: "i0"`, `inventory: "i1"`), pick(`job_slice_count: 1`, `job_slice_count: 2`), `instance_groups: "default"`)
	}
	asked := some(2, "ask_variables_on_launch: true", "ask_inventory_on_launch: true") + pick("", " ask_limit_on_launch: true", " ask_limit_on_launch: true")
	switch name = pick("git", "i0", "i1", "j0", "j1", "w0", "w1", "w2"); name[0] {
	case 'g':
		text = `name: "git" project {` + pick(`archive: "a.yml"`, `scm_url: "/r"`, `scm_url: "/r" allow_override: true`) + `}`
	case 'i':
		hosts := `content: "a"` + some(2, `sources {name: "s" source_project: "git" source_path: "a.yml"}`, `sources {name: "t" source_project: "git" source_path: "." scm_branch: "b"}`)
		text = fmt.Sprintf(`name: %q inventory {%s}`, name, pick(hosts, hosts, `input_inventories: "i0"`, `input_inventories: "i1"`)+some(3, `prevent_instance_group_fallback: true`, `instance_groups: "default"`))
	case 'j':
		text = playbook(name, asked+some(2, `ask_job_slice_count_on_launch: true`, `ask_instance_groups_on_launch: true`, `inventory: "i0"`)+
			some(5, `limit: "b"`, `scm_branch: "b"`, `lock_hosts: true`, `prevent_instance_group_fallback: true`, `instance_groups: "default"`))
		text = pick(text, text, text, fmt.Sprintf(`name: %q job_template {command: "x"}`, name))
	default:
		templates := []string{"j0", "j1", "w0", "w1"}[:2+name[1]-'0']
		text = workflow(name, asked+some(3, `limit: "c"`, `inventory: "i1"`), node(templates...), node(templates...))
	}
	return name, text
}

func TestOneChangeGetsTheVerdictOfTheWholeCatalog(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	stored, texts, breaking := Catalog{}, map[string]string{}, 0
	for range 3000 {
		name, text := anyDefinition(random)
		whole := maps.Clone(texts)
		whole[name] = text
		all := lines(slices.Sorted(maps.Values(whole))...)
		defs, alone := Check(documents(t, text), stored).Result()
		_, together := Check(documents(t, all), nil).Result()
		require.Equal(t, together == nil, alone == nil, "%s\n\nin\n%s\n\n%v\n%v", text, all, alone, together)
		if alone == nil {
			stored[keyOf(defs[0].Kind, "", name)], texts = OutlineOf(defs[0]), whole
		} else if strings.Contains(alone.Error(), "would break") {
			breaking++
		}
	}
	assert.Greater(t, breaking, 100, "the changes must often bear on other definitions")
}

func TestOutlineOfALargeWorkflowIsSmall(t *testing.T) {
	def := chain(10_000)[0].Definition
	for i, node := range def.GetWorkflowTemplate().GetNodes() {
		node.Limit, node.ExtraData, node.When, node.Priority = new(fmt.Sprint("host", i)), fmt.Sprintf(`{"a":%d}`, i), fmt.Sprint("vars.a == ", i), new(int32(i))
	}
	assert.Len(t, OutlineOf(def).def.GetWorkflowTemplate().GetNodes(), 1)
	assert.Len(t, def.GetWorkflowTemplate().GetNodes(), 10_000)
}

func TestWhatIsInUseCannotBeDeleted(t *testing.T) {
	stored := after(t, Catalog{}, lines(fleet, `name: "ops" organization_settings {instance_groups: "edge"}`))
	for key, users := range map[Key]string{
		{lock, "default", "db"}:         `JobTemplate "cmd"`,
		{instanceGroup, "", "edge"}:     `Project "fixed", Organization "ops"`,
		{project, "default", "site"}:    `Inventory "cloud", Inventory "clouds"`,
		{project, "default", "fixed"}:   `WorkflowTemplate "outer"`,
		{inventory, "default", "cloud"}: `Inventory "built", WorkflowTemplate "outer"`,
		{inventory, "default", "built"}: `WorkflowTemplate "outer"`,
	} {
		assert.ErrorContains(t, stored.CheckDelete(key), "is used by "+users+";")
	}
	assert.NoError(t, stored.CheckDelete(Key{organization, "", "ops"}))
}

func BenchmarkChangeTemplateUnderWorkflows(b *testing.B) {
	stored := after(b, Catalog{}, base)
	defs, err := review(b, stored, chain(10_000))
	require.NoError(b, err)
	for i := range 100 {
		stored[keyOf(workflowTemplate, "", fmt.Sprint("large", i))] = OutlineOf(defs[0])
	}
	docs := documents(b, playbook("deploy", ""))
	for b.Loop() {
		_, err := review(b, stored, docs)
		require.NoError(b, err)
	}
}

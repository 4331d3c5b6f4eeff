package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func readText(text string) (*Bundle, error) { return Read([]string{"-"}, strings.NewReader(text)) }

// assertReads compares what a manifest gives with definitions in protobuf's text format.
func assertReads(t *testing.T, text string, want ...string) {
	t.Helper()
	bundle, err := readText(text)
	require.NoError(t, err)
	defs := make([]*outlastv1.Definition, len(want))
	for i := range want {
		defs[i] = &outlastv1.Definition{}
		require.NoError(t, prototext.Unmarshal([]byte(want[i]), defs[i]))
	}
	assert.Empty(t, cmp.Diff(defs, bundle.Definitions(), protocmp.Transform()))
}

// writeFiles makes a folder of files, and of links written as "-> target".
func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			require.NoError(t, os.Symlink(target, name))
		} else {
			require.NoError(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
	return dir
}

func TestWaysToSaveOneManifest(t *testing.T) {
	const clean = `kind: Inventory
name: lab 😀
content: |
  web1
  web2
---
kind: JobTemplate
name: deploy
job_type: check
allow_simultaneous: true
timeout: 300
extra_vars: {port: 80}
`
	const (
		inventory = `{"kind": "Inventory", "name": "lab \ud83d\ude00", "content": "web1\nweb2\n"}`
		template  = "{\n\t\"kind\": \"JobTemplate\",\n\t\"name\": \"deploy\", \"job_type\": \"check\", \"allow_simultaneous\": true, " +
			`"timeout": 300.0, "limit": null, "extra_vars": {"port": 80}}`
	)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF":            with("\n", "\r\n"),
		"BOM":             "\ufeff" + clean,
		"UTF-16":          utf16,
		"empty documents": "---\n# nothing\n---\n" + with("---", "---\n---") + "---\n...\n",
		"letter case":     with("kind: JobTemplate", "Kind: jobtemplate", "check", "CHECK", "allow_simultaneous", "allowSimultaneous", "true", "True"),
		"yes":             with("true", "yes"),
		"quoted":          with("true", `"on"`, "300", `"300"`),
		"duration":        with("300", "5m"),
		"empty fields":    clean + "limit:\nenv:\ninstance_groups: ~\n",
		"variables text":  with("{port: 80}", "|\n  ---\n  port: 80"),
		"JSON series":     inventory + "\n" + template,
		"JSON array":      "\ufeff[" + inventory + "," + template + "]",
	} {
		t.Run(name, func(t *testing.T) {
			assertReads(t, text,
				`kind: inventory name: "lab 😀" inventory {content: "web1\nweb2\n"}`,
				`kind: job_template name: "deploy" job_template {job_type: check allow_simultaneous: true timeout: 300 extra_vars: '{"port":80}'}`)
		})
	}
}

func TestTextStaysAsWritten(t *testing.T) {
	assertReads(t, `{kind: JobTemplate, name: 1.10, command: [sleep, 5, 1.50, no, ~, 0x1F, "", 2024-01-01], env: {N: 010, n: yes, E: }}`,
		`kind: job_template name: "1.10" job_template {
			command: ["sleep", "5", "1.50", "no", "~", "0x1F", "", "2024-01-01"]
			env {key: "N" value: "010"} env {key: "n" value: "yes"} env {key: "E" value: ""}}`)
}

func TestVariablesFollowTheirFilesSyntax(t *testing.T) {
	assertReads(t, "kind: WorkflowTemplate\nname: w\nextra_vars: {z: 1e3, mode: 0644, go: yes, big: 9007199254740993}",
		`kind: workflow_template name: "w" workflow_template {extra_vars: '{"z":"1e3","mode":420,"go":true,"big":9007199254740993}'}`)
	assertReads(t, `{"kind": "WorkflowTemplate", "name": "w", "extra_vars": {"z": 1e3}}`,
		`kind: workflow_template name: "w" workflow_template {extra_vars: '{"z":1000.0}'}`)
}

func TestAnchorsAndMerges(t *testing.T) {
	assertReads(t, `kind: WorkflowTemplate
name: w
nodes:
  - &a {id: a, template: t, success_nodes: &next [c]}
  - &b {<<: *a, id: b, template: u}
  - {id: c, <<: [*b, *a], success_nodes: [], failure_nodes: *next}
`, `kind: workflow_template name: "w" workflow_template {
		nodes {id: "a" template: "t" success_nodes: "c"}
		nodes {id: "b" template: "u" success_nodes: "c"}
		nodes {id: "c" template: "u" failure_nodes: "c"}}`)
}

func TestEmptyValuesDifferFromNone(t *testing.T) {
	const text = `[{kind: Lock, name: db}, {kind: Organization, name: ops}, {kind: JobTemplate, name: j, retry_delay: 0, priority: -1},
  {kind: WorkflowTemplate, name: w, nodes: [{id: a, approval: {}}, {id: b, approval: },
    {id: c, limit: "", retries: 0, diff_mode: no}, {id: d, limit: , retries: ~}]}]`
	want := []string{
		`kind: lock name: "db" lock {}`, `kind: organization name: "ops" organization_settings {}`,
		`kind: job_template name: "j" job_template {retry_delay: 0 priority: -1}`,
		`kind: workflow_template name: "w" workflow_template {nodes {id: "a" approval {}} nodes {id: "b" approval {}}
			nodes {id: "c" limit: "" retries: 0 diff_mode: false} nodes {id: "d"}}`,
	}
	assertReads(t, text, want...)
	bundle, err := readText(text)
	require.NoError(t, err)
	assertReads(t, formatted(t, bundle.Definitions()), want...)
	for _, def := range bundle.Definitions() {
		assert.Equal(t, def.GetKind(), KindOf(def))
	}
}

func TestProblems(t *testing.T) {
	const job, label = "kind: JobTemplate\nname: j\n", `JobTemplate "j": `
	for text, want := range map[string]string{
		"kind: JobTemplat\nname: j":                  `stdin:1: Definition "j": kind: unknown kind "JobTemplat"; did you mean "JobTemplate"?`,
		"name: j\nkind: Pod":                         `stdin:2: Definition "j": kind: unknown kind "Pod"; use one of Project, Inventory,`,
		"- hosts: all\n  tasks: []":                  "stdin:1: kind: missing; say what this defines",
		"```yaml\n" + job:                            "stdin:1: not valid YAML or JSON: this line is a Markdown fence",
		job + "limit:\u00a0web\nforks: 1":            "stdin:3: not valid YAML or JSON: this line has a no-break space",
		`{"kind": "JobTemplate", "command": [null]}`: "stdin:1: JobTemplate: command[0]: this item is empty",
		"just words":                                 `stdin:1: this document is no mapping; a definition is one`,
		"# nothing\n":                                "no definitions in stdin;",
		job + "playbok: x":                           "stdin:3: " + label + `playbok: unknown field; did you mean "playbook"?`,
		job + "become: yes":                          "stdin:3: " + label + `become: unknown field; did you mean "become_enabled"?`,
		job + "job_template: {}":                     "stdin:3: " + label + "job_template: unknown field;",
		job + "limit: a\nLimit: b":                   "stdin:4: " + label + "Limit: already given on line 3; keep one",
		job + "kind: Project":                        "stdin:3: " + label + "kind: already given on line 1; put a line of --- between definitions",
		job + "env:\n  A: 1\n  A: 2":                 "stdin:5: " + label + "env.A: already given on line 4",
		job + "env: [A=1]":                           "stdin:3: " + label + "env: must be a mapping, not a list",
		job + "command: echo hi":                     "stdin:3: " + label + `command: must be a list, not "echo hi"`,
		job + "command: [test, ! , x]":               "stdin:3: " + label + "command[1]: YAML does not take a leading !",
		job + "command:\n- a\n-":                     "stdin:5: " + label + "command[1]: this item is empty",
		job + "command:\n- a\n- b: c":                "stdin:5: " + label + "command[1]: must be a single value, not a mapping; if it is text, put it in quotes",
		job + "limit: !web":                          "stdin:3: " + label + "limit: the tag !web has a meaning only in variables",
		job + "env: {é: 'a! b', B: ! x}":             "stdin:3: " + label + "env.B: YAML does not take a leading !",
		job + "limit: ! web":                         "stdin:3: " + label + "limit: YAML does not take a leading ! or &",
		job + "limit: &web":                          "stdin:3: " + label + "limit: YAML does not take a leading ! or &",
		job + "diff_mode: maybe":                     "stdin:3: " + label + `diff_mode: "maybe" is neither true nor false`,
		job + "forks: 5m":                            "stdin:3: " + label + `forks: "5m" is not a whole number`,
		job + "forks: 010":                           "stdin:3: " + label + `forks: "010" could be octal or decimal`,
		job + "forks: 1.000":                         "stdin:3: " + label + `forks: "1.000" is not a whole number`,
		job + "forks: 4294967297":                    "stdin:3: " + label + `forks: "4294967297" is out of range; the most is 2147483647`,
		job + "timeout: 1500ms":                      "stdin:3: " + label + `timeout: "1500ms" is not a whole number of seconds`,
		job + "job_type: chek":                       "stdin:3: " + label + `job_type: unknown value "chek"; did you mean "check"?`,
		job + "extra_vars: [a]":                      "stdin:3: " + label + "extra_vars: the variables are a list",
		job + "<<: text":                             `stdin:3: ` + label + `<<: cannot merge "text"`,
		job + "env:\n\tA: 1":                         "stdin:4: not valid YAML or JSON: found character that cannot start any token; indent with spaces",
		job + "command: [a, b\nlimit: x":             "stdin:3: not valid YAML or JSON: did not find expected ',' or ']'",
		job + "description: caf\xe9":                 "stdin:3: this line is not UTF-8 text",
		job + "env: &e {A: *e}":                      "stdin:1: with their aliases expanded",
		"{\"kind\": \"Project\",\n\n\"x\": 1}":       "stdin:3: Project: x: unknown field; use one of kind, name,",
		"kind: WorkflowTemplate\nname: w\nnodes:\n- id: a\n- id: b\n  success_node: [a]": `stdin:6: WorkflowTemplate "w": nodes[1].success_node: unknown field; did you mean "success_nodes"?`,
	} {
		_, err := readText(text)
		if assert.Error(t, err, text) {
			assert.True(t, strings.HasPrefix(err.Error(), want), "%q gave\n%v\nand not\n%s", text, err, want)
		}
	}
}

func TestProblemsAreReportedTogetherAndBounded(t *testing.T) {
	t.Chdir(writeFiles(t, map[string]string{"a.yaml": "kind: Project\npth: x\ntimeout: soon\n---\nkind: Nope", "b.yaml": "kind: [", "many.yaml": strings.Repeat("kind: Nope\n---\n", 1000)}))
	_, err := Read([]string{"a.yaml", "absent.yaml", "b.yaml"}, nil)
	assert.Regexp(t, `^a.yaml:2: .*\na.yaml:3: .*\na.yaml:5: .*\nabsent.yaml: no such file.*\nb.yaml:\d: .*$`, err)

	_, err = Read([]string{"many.yaml"}, nil)
	require.Error(t, err)
	assert.LessOrEqual(t, len(err.Error()), maxReport)
	assert.Contains(t, err.Error(), fmt.Sprintf("\nand %d more", 1000-strings.Count(err.Error(), "\n")))
}

func TestFieldLines(t *testing.T) {
	bundle, err := readText("\n---\nkind: WorkflowTemplate\nname: w\nnodes:\n- {id: a, template: t}\n- id: b\n  Success_Nodes:\n  - a\n")
	require.NoError(t, err)
	for field, want := range map[string]int32{"kind": 3, "name": 4, "extra_vars": 3, "nodes[0].template": 6, "nodes[1].template": 7, "nodes[1].success_nodes[0]": 9} {
		assert.Equal(t, want, lineOf(bundle.documents[0].Document, field), field)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("#", len(p))), nil }

func TestLimits(t *testing.T) {
	_, err := Read([]string{"-"}, endless{})
	assert.ErrorContains(t, err, "limited to 16 MiB")

	bomb := func(levels int) string {
		text := "  a0: &a0 [" + strings.Repeat("x", 1000) + "]\n"
		for i := 1; i <= levels; i++ {
			text += fmt.Sprintf("  a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		}
		return text
	}
	_, err = readText("kind: JobTemplate\nname: j\nextra_vars:\n" + bomb(200))
	assert.ErrorContains(t, err, "with their aliases expanded")
	_, err = readText(strings.Repeat("---\nkind: JobTemplate\nname: j\nextra_vars: |\n"+bomb(10), 1000))
	assert.ErrorContains(t, err, "with their aliases expanded")
}

func TestFolder(t *testing.T) {
	group := func(name string) string { return "kind: InstanceGroup\nname: " + name }
	dir := writeFiles(t, map[string]string{
		"a.yaml": group("a"), "b.YML": group("b"), "c.json": `{"kind": "InstanceGroup", "name": "c"}`,
		"site.yml":           "- name: Deploy\n  hosts: all\n  tasks: []",
		"hosts.yml":          "all: {hosts: {web1: }}",
		"galaxy.yml":         "name: c\nnamespace: n\nversion: 1.0.0\ndescription: d",
		"pod.yaml":           "apiVersion: v1\nkind: Pod",
		"vault.yml":          "$ANSIBLE_VAULT;1.1;AES256\n6162",
		"template.yml":       "{% for x in y %}",
		"empty.yml":          "",
		".hidden.yml":        group("hidden"),
		"a.yaml.bak":         group("backup"),
		"roles/defaults.yml": group("deep"),
		"folder.yaml/x":      "",
	})
	bundle, err := Read([]string{dir, filepath.Join(dir, "a.yaml")}, nil)
	require.NoError(t, err)
	var names []string
	for _, def := range bundle.Definitions() {
		names = append(names, def.Name)
	}
	assert.Equal(t, []string{"a", "b", "c"}, names)

	_, err = Read([]string{dir, filepath.Join(dir, "site.yml")}, nil)
	assert.ErrorContains(t, err, "A playbook or inventory is not a manifest")
	_, err = Read([]string{dir, filepath.Join(dir, "folder.yaml")}, nil)
	assert.ErrorContains(t, err, "no *.yaml, *.yml or *.json file directly in this folder")
}

func TestFaultyManifestInAFolderIsNotPassedOver(t *testing.T) {
	for _, text := range []string{
		"knid: JobTemplate\nname: j\ncommand: [x]",
		"name: j\nplaybook: site.yml",
		"kind: JobTemplate\nname: [",
		"{\n  \"kind\": \"Project\" \"name\"\n",
		"kind: Projct",
		"kind: JobTemplate\nname: j\nhosts: all",
		"apiVersion: v1\nkind: JobTemplate\nname: j",
		"- name: j\n  kind: JobTemplate\n  command: [",
	} {
		_, err := Read([]string{writeFiles(t, map[string]string{"good.yaml": "kind: InstanceGroup\nname: g", "bad.yaml": text})}, nil)
		assert.ErrorContains(t, err, "bad.yaml:", text)
	}
}

func TestParseKind(t *testing.T) {
	for word, want := range map[string]string{
		"JobTemplate": "JobTemplate", "job_template": "JobTemplate", "jobtemplates": "JobTemplate", "JOB-TEMPLATE": "JobTemplate",
		"inventories": "Inventory", "instance-groups": "InstanceGroup", "project": "Project",
	} {
		kind, err := ParseKind(word)
		require.NoError(t, err)
		assert.Equal(t, want, KindName(kind))
	}
	for word, want := range map[string]string{
		"workflow": `did you mean "WorkflowTemplate"?`, "workflows": `did you mean "WorkflowTemplate"?`, "WorkflowJobTemplate": `did you mean "WorkflowTemplate"?`,
		"": "use one of", "definition_kind_unspecified": "use one of",
	} {
		_, err := ParseKind(word)
		assert.ErrorContains(t, err, want)
	}
}

func BenchmarkReadWorkflow(b *testing.B) {
	for _, count := range []int{1_000, 10_000, 100_000} {
		var text strings.Builder
		text.WriteString("kind: WorkflowTemplate\nname: w\nnodes:\n")
		for i := range count {
			fmt.Fprintf(&text, "- id: n%d # a step\n  template: t\n  success_nodes: [n%d]\n", i, i+1)
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				_, err := readText(text.String())
				require.NoError(b, err)
			}
		})
	}
}

func TestATimeMayBeInDays(t *testing.T) {
	bundle, err := readText("kind: Installation\nlogin: {lifetime: 30d}")
	require.NoError(t, err)
	assert.EqualValues(t, 30*24*3600, bundle.Definitions()[0].GetInstallation().GetLogin().GetLifetime())
}

package rules

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/archive"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// documents reads a definition from each line, in protobuf's text format.
func documents(t testing.TB, lines string) []*outlastv1.Document {
	t.Helper()
	var docs []*outlastv1.Document
	for i, line := range strings.Split(strings.TrimSpace(lines), "\n") {
		def := &outlastv1.Definition{}
		require.NoError(t, prototext.Unmarshal([]byte(line), def), line)
		docs = append(docs, &outlastv1.Document{Definition: def, File: "m.yaml", Line: int32(i + 1)})
	}
	return docs
}

// listing stands in for the blob store. A digest here is the names of the archive's files.
func listing(t testing.TB, digest string) *archive.Listing {
	dir := t.TempDir()
	for name := range strings.FieldsSeq(digest) {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
	var packed bytes.Buffer
	require.NoError(t, archive.Pack(&packed, dir))
	files, err := archive.List(&packed)
	require.NoError(t, err)
	return files
}

func review(t testing.TB, stored Catalog, docs []*outlastv1.Document) ([]*outlastv1.Definition, error) {
	plan := Check(docs, stored)
	for _, digest := range plan.Archives() {
		if digest == "gone" {
			plan.RefuseArchive(digest, errors.New("it is gone"))
		} else {
			plan.CheckArchive(digest, listing(t, digest))
		}
	}
	return plan.Result()
}

func after(t testing.TB, stored Catalog, lines string) Catalog {
	t.Helper()
	defs, err := review(t, stored, documents(t, lines))
	require.NoError(t, err)
	stored = maps.Clone(stored)
	for _, def := range defs {
		stored[keyOf(def.Kind, def.Organization, def.Name)] = OutlineOf(def)
	}
	return stored
}

const base = `
name: "site" project {archive: "deploy.yml plays/db.yml inv/hosts"}
name: "git" project {scm_url: "git@example.com:ops/site.git"}
name: "lab" inventory {project: "site" path: "inv"}
name: "edge" instance_group {}
name: "deploy" job_template {project: "site" inventory: "lab" playbook: "deploy.yml" instance_groups: ["edge", "default"]}
name: "both" job_template {command: "true"}
name: "both" workflow_template {}
name: "release" workflow_template {nodes {id: "a" template: "deploy"} nodes {id: "b" template: "both" template_kind: workflow_template}}`

func TestAccepted(t *testing.T) {
	stored := after(t, Catalog{}, base)
	for _, lines := range []string{
		base,
		`name: "any / text: é" organization: "ops" job_template {command: ["true", ""] instance_groups: "edge" env {key: "_a1"}}`,
		`name: "site" organization: "ops" project {archive: "other.yml"}`,
		`name: "j" job_template {project: "git" playbook: "checked/when/it/runs.yml"}`,
		`name: "j" job_template {project: "site" playbook: "./plays/db.yml" verbosity: 5}`,
		`name: "j" job_template {project: "site" command: "./run" ask_variables_on_launch: true}`,
		`name: "i" inventory {path: "../hosts" archive: "hosts" archive_entry: "hosts"}`,
		`name: "site" project {scm_url: "/srv/site.git"}`,
		`name: "p" project {scm_url: "ssh://git@[::1]:2222/a@b.git"}`,
		`name: "p" project {scm_url: "https://example.com:8443/a@b.git"}`,
		`name: "w" workflow_template {nodes {id: "a" template: "deploy" success_nodes: "b" failure_nodes: "c"} nodes {id: "b" template: "release" always_nodes: "c"} nodes {id: "c" template: "release"}}`,
		// A playbook may move if its template moves with it.
		`name: "site" project {archive: "new.yml inv/hosts"}` + "\n" + `name: "deploy" job_template {project: "site" playbook: "new.yml"}`,
		// Which of two workflows contains the other may change in one apply.
		`name: "both" workflow_template {nodes {id: "a" template: "release"}}` + "\n" + `name: "release" workflow_template {}`,
	} {
		_, err := review(t, stored, documents(t, lines))
		assert.NoError(t, err, lines)
	}
}

func TestRefused(t *testing.T) {
	stored := after(t, Catalog{}, base)
	job := func(fields string) string { return `name: "j" job_template {` + fields + `}` }
	command := func(fields string) string { return job(`command: "true" ` + fields) }
	flow := func(nodes ...string) string {
		return `name: "w" workflow_template {nodes {` + strings.Join(nodes, `} nodes {`) + `}}`
	}
	url := func(url string) string { return `name: "p" project {scm_url: "` + url + `"}` }
	for _, c := range [][2]string{
		{`name: "x"`, `m.yaml:1: Definition "x": spec: missing`},
		{`name: " " instance_group {}`, `name: missing`},
		{`name: "` + strings.Repeat("n", 513) + `" instance_group {}`, `name: takes 513 bytes, and the limit is 512`},
		{`kind: project name: "x" instance_group {}`, `kind: does not agree`},
		{command("") + "\n" + `organization: "default" ` + command(""), `m.yaml:2: JobTemplate "j": name: already defined at m.yaml:1`},
		{`name: "edge" organization: "ops" instance_group {}`, `name: organization "default" has an InstanceGroup of this name`},
		{`name: "g" instance_group {lost_after: 9}`, `give at least 10`},
		{`name: "g" instance_group {max_forks: -1}`, `max_forks: -1 is negative`},

		{`name: "p" project {}`, `path: missing; give`},
		{`name: "p" project {path: "x"}`, `path: has not been uploaded`},
		{`name: "p" project {path: "x" scm_url: "/r"}`, `path: a project is either uploaded or in git`},
		{`name: "p" project {archive: "a" scm_update_on_launch: true}`, `scm_update_on_launch: applies only to a project with an`},
		{`name: "p" project {archive: "gone"}`, `archive: it is gone; upload it again`},
		{`name: "p" project {scm_url: "/r" scm_branch: "--force"}`, `scm_branch: starts with -`},
		{`name: "p" project {scm_url: "/r" scm_branch: "a:b"}`, `scm_branch: has one of`},
		{url("--upload-pack=x"), `scm_url: starts with -`},
		{url("../repo"), `scm_url: is a relative path`},
		{url("https://me:hunter2@example.com/r"), `scm_url: has a user, password or token`},
		{url("https://me@corp:hunter2@example.com/r"), `scm_url: has a user, password or token`},
		{url("https://me:hunter2/x@example.com/r"), `scm_url: has a user, password or token`},
		{url("https://hunter2@example.com:8443/a@b.git"), `scm_url: has a user, password or token`},
		{url(" HTTP://hunter2:@example.com/r"), `scm_url: has a user, password or token`},
		{url("ssh://me:hunter2@example.com/r"), `scm_url: has a user, password or token`},
		{url("me:hunter2@example.com:r"), `scm_url: has a user, password or token`},
		{url("https://ghp_hunter2@example.com/r"), `scm_url: has a user, password or token`},
		{`name: "site" project {archive: "inv/hosts"}`, `m.yaml:1: Project "site": path: no longer has "deploy.yml", which JobTemplate "deploy" uses`},
		{`name: "site" project {archive: "deploy.yml"}`, `path: no longer has "inv", which Inventory "lab" uses`},

		{`name: "i" inventory {}`, `content: missing`},
		{`name: "i" inventory {content: "a" path: "b"}`, `path: an inventory has either`},
		{`name: "i" inventory {project: "git" path: "a" archive: "b"}`, `archive: an inventory is either`},
		{`name: "i" inventory {project: "site"}`, `path: missing`},
		{`name: "i" inventory {project: "site" path: "inv/host"}`, `path: Project "site" has no file "inv/host"; did you mean "inv/hosts"?`},
		{`name: "i" inventory {archive: "hosts" archive_entry: "prod"}`, `archive_entry: Inventory "i" has no file "prod"`},
		{`name: "i" inventory {content: "a" instance_groups: "none"}`, `instance_groups[0]: there is no InstanceGroup "none"`},

		{job(``), "playbook: missing; give a `playbook` and its `project`, or a `command`"},
		{job(`playbook: "deploy.yml"`), `project: missing`},
		{command(`project: "site" playbook: "deploy.yml"`), `command: a template runs either a playbook or a command`},
		{job(`project: "stie" playbook: "deploy.yml"`), `project: there is no Project "stie"; did you mean "site"?`},
		{job(`project: "git" playbook: "a.yml" inventory: "production"`), `inventory: there is no Inventory "production"; define it in this apply`},
		{`organization: "ops" ` + command(`project: "site"`), `project: there is no Project "site"; organization "default" has one`},
		{job(`project: "site" playbook: "deploy.yaml"`), `playbook: Project "site" has no file "deploy.yaml"; did you mean "deploy.yml"?`},
		{job(`project: "site" playbook: "db.yml"`), `did you mean "plays/db.yml"?`},
		{job(`project: "site" playbook: "plays"`), `has no file "plays"`},
		{job(`project: "site" playbook: "/etc/x.yml"`), `playbook: "/etc/x.yml" cannot be a path within the project`},
		{job(`project: "git" playbook: "../x.yml"`), `playbook: "../x.yml" cannot be a path within the project`},
		{job(`project: "git" playbook: "x.yml" verbosity: 6`), `verbosity: is 6; give 0 to 5`},
		{job(`project: "git" playbook: "x.yml" job_type: 9`), `job_type: 9 is unknown`},
		{job(`command: ""`), `command[0]: is empty`},
		{job(`command: ["echo", "a\000b"]`), `command[1]: holds a NUL`},
		{job(`command: "` + strings.Repeat("x", 128<<10) + `"`), `command[0]: is past Linux's limit`},
		{command(`execution_environment: "oci-archive:/x"`), `execution_environment: "oci-archive:/x" is not the name of an image`},
		{command(`limit: "web"`), `limit: applies only to a playbook`},
		{command(`inventory: "lab"`), `inventory: applies only to a playbook`},
		{command(`ask_tags_on_launch: true`), `ask_tags_on_launch: applies only to a playbook`},
		{command(`timeout: -5`), `timeout: is negative`},
		{command(`extra_vars: "[1]"`), `extra_vars: line 1: the variables are a list`},
		{command(`env {key: "A=B"}`), `env.A=B: is not the name of an environment variable`},
		{command(`env {key: "A\nB"}`), `env.A\nB: is not the name`},
		{command(`env {key: "OUTLAST_VARS_FILE"}`), `env.OUTLAST_VARS_FILE: Outlast sets this`},
		{command(`env {key: "OUTLAST_JOB_ID"}`), `env.OUTLAST_JOB_ID: names that start with OUTLAST_JOB_ are kept`},
		{command(`env {key: "OUTLAST_JOB_ATTEMPT"}`), `env.OUTLAST_JOB_ATTEMPT: names that start with OUTLAST_JOB_ are kept`},
		{command(`instance_groups: ["edge", "defaults"]`), `instance_groups[1]: there is no InstanceGroup "defaults"; did you mean "default"?`},
		{command(`instance_groups: ""`), `instance_groups: has an entry that is empty`},

		{flow(`template: "deploy"`), `nodes[0].id: missing`},
		{flow(`id: "a"`), `nodes[0].template: missing`},
		{flow(`id: "a" template: "deploy"`, `id: "a" template: "deploy"`), `nodes[1].id: nodes[0] already has the id "a"`},
		{flow(`id: "a" template: "relase"`), `nodes[0].template: there is no JobTemplate or WorkflowTemplate "relase"; did you mean "release"?`},
		{flow(`id: "a" template: "both"`), `nodes[0].template: "both" is both a JobTemplate and a WorkflowTemplate`},
		{flow(`id: "a" template: "deploy" template_kind: workflow_template`), `there is no WorkflowTemplate "deploy"`},
		{flow(`id: "a" template: "site" template_kind: project`), `nodes[0].template_kind: a node cannot run that kind`},
		{flow(`id: "a" template: "deploy" failure_nodes: "undoo"`, `id: "undo" template: "deploy"`), `nodes[0].failure_nodes[0]: no node has the id "undoo"; did you mean "undo"?`},
		{flow(`id: "a" template: "deploy" success_nodes: "b" failure_nodes: "b"`, `id: "b" template: "deploy"`), `nodes[0].failure_nodes[0]: "a" already has an edge to "b"`},
		{flow(`id: "a" template: "deploy" always_nodes: "a"`), `nodes[0].always_nodes[0]: this edge closes the cycle a -> a;`},
		{ // No root leads to this cycle.
			flow(`id: "root" template: "deploy"`, `id: "a" template: "deploy" success_nodes: "b"`, `id: "b" template: "deploy" success_nodes: "root" failure_nodes: "a"`),
			`nodes[2].failure_nodes[0]: this edge closes the cycle a -> b -> a;`,
		},
		{flow(`id: "a" template: "w"`), `nodes[0].template: a workflow would contain itself: w -> w;`},
		{`name: "both" workflow_template {nodes {id: "a" template: "release"}}`, `"both": nodes[0].template: a workflow would contain itself: both -> release -> both;`},
	} {
		_, err := review(t, stored, documents(t, c[0]))
		if assert.ErrorContains(t, err, c[1], "%.200s", c[0]) {
			assert.NotContains(t, err.Error(), "\n", "one fault makes one line")
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestProblemsComeTogetherWithTheirLines(t *testing.T) {
	docs := documents(t, `name: "j" job_template {command: "x" timeout: -1}`+"\n"+`name: "w" workflow_template {nodes {id: "a" template: "none"}}`)
	docs[0].FieldLines, docs[1].FieldLines = map[string]int32{"timeout": 7}, map[string]int32{"nodes": 20, "nodes[0]": 21}
	docs[1].Definition.GetWorkflowTemplate().ProtoReflect().SetUnknown([]byte{0xf8, 0x07, 0x01})
	_, err := review(t, nil, docs)
	assert.Regexp(t, `^m.yaml:7: JobTemplate "j": timeout: .*\nm.yaml:2: .*does not know.*\nm.yaml:21: WorkflowTemplate "w": nodes\[0\].template: .*$`, err)
}

func TestStoredForm(t *testing.T) {
	docs := documents(t, `name: "w" workflow_template {extra_vars: "b: yes\na: 1" nodes {id: "a" template: "deploy"} nodes {id: "b" template: "release"}}`)
	given := proto.CloneOf(docs[0])
	defs, err := review(t, after(t, Catalog{}, base), docs)
	require.NoError(t, err)
	want := documents(t, `kind: workflow_template organization: "default" name: "w" workflow_template {extra_vars: '{"b":true,"a":1}' `+
		`nodes {id: "a" template: "deploy" template_kind: job_template} nodes {id: "b" template: "release" template_kind: workflow_template}}`)
	assert.True(t, proto.Equal(want[0].Definition, defs[0]), "%v", defs[0])
	assert.True(t, proto.Equal(given, docs[0]), "the request is decided again after a conflict, so it must stay as it came")
}

func TestOnlyNewDemandsOpenAnArchive(t *testing.T) {
	stored := after(t, Catalog{}, base)
	assert.Empty(t, Check(documents(t, base[:strings.LastIndex(base, "\n")]), stored).Archives())
	assert.Equal(t, []string{"deploy.yml plays/db.yml inv/hosts"},
		Check(documents(t, `name: "deploy" job_template {project: "site" playbook: "plays/db.yml"}`), stored).Archives())
}

func chain(count int) []*outlastv1.Document {
	flow := &outlastv1.WorkflowTemplate{}
	for i := range count {
		flow.Nodes = append(flow.Nodes, &outlastv1.WorkflowTemplateNode{Id: fmt.Sprint("n", i), Template: "deploy", SuccessNodes: []string{fmt.Sprint("n", i+1)}})
	}
	flow.Nodes[count-1].SuccessNodes = nil
	return []*outlastv1.Document{{Definition: &outlastv1.Definition{Name: "w", Spec: &outlastv1.Definition_WorkflowTemplate{WorkflowTemplate: flow}}}}
}

func TestLargestWorkflow(t *testing.T) {
	stored, docs := after(t, Catalog{}, base), chain(10_000)
	_, err := review(t, stored, docs)
	require.NoError(t, err)

	_, err = review(t, stored, chain(10_001))
	assert.ErrorContains(t, err, "there are 10001, and the limit is 10,000")

	docs[0].Definition.GetWorkflowTemplate().Nodes[9_999].AlwaysNodes = []string{"n0"}
	_, err = review(t, stored, docs)
	assert.ErrorContains(t, err, "cycle n0 -> n1 -> n2 -> n3 -> n4 -> (9991 more) -> n9996 -> n9997 -> n9998 -> n9999 -> n0;")

	_, err = review(t, nil, docs)
	require.Error(t, err)
	assert.Regexp(t, `\nand 99\d\d more$`, err.Error())
}

func TestNestingCountsStoredWorkflowsAboveAndBelow(t *testing.T) {
	contains := func(outer, inner string) string {
		return fmt.Sprintf(`name: %q workflow_template {nodes {id: "a" template: %q}}`+"\n", outer, inner)
	}
	lines := `name: "w32" workflow_template {}` + "\n"
	for i := 1; i < 32; i++ {
		lines += contains(fmt.Sprint("w", i), fmt.Sprint("w", i+1))
	}
	stored := after(t, Catalog{}, lines)
	_, err := review(t, stored, documents(t, contains("top", "w1")))
	assert.ErrorContains(t, err, `"top": nodes[0].template: workflows would nest past the limit of 32 deep: top -> w1 ->`)
	_, err = review(t, stored, documents(t, contains("w32", "bottom")+`name: "bottom" workflow_template {}`))
	assert.ErrorContains(t, err, `"w32": nodes[0].template: workflows would nest past the limit of 32 deep: w1 ->`)
}

func TestNestedWorkflowsMultiply(t *testing.T) {
	fan := func(name string, count int, template string) string {
		return workflow(name, "", slices.Repeat([]string{fmt.Sprintf("template: %q", template)}, count)...)
	}
	// 100 * (1 + 99 * (1 + 100)) is the limit.
	stored := after(t, Catalog{}, lines(base, fan("top", 100, "middle"), fan("middle", 99, "bottom"), fan("bottom", 100, "deploy")))
	for text, want := range map[string]string{
		fan("above", 1, "top"):       `"above": nodes: WorkflowTemplate "above" would have 1000001 nodes`,
		fan("bottom", 101, "deploy"): `"bottom": nodes: WorkflowTemplate "top" would have 1009900 nodes`,
	} {
		_, err := review(t, stored, documents(t, text))
		assert.ErrorContains(t, err, want)
	}
	top := keyOf(workflowTemplate, "", "top")
	stored[top] = stored.SeenBy(access.Nobody)[top]
	_, err := review(t, stored, documents(t, fan("middle", 100, "bottom")))
	assert.ErrorContains(t, err, "nodes: "+unseen+" would have 1010100 nodes")
}

func TestCheckDelete(t *testing.T) {
	stored := after(t, Catalog{}, base+"\n"+`name: "default" instance_group {}`+"\n"+`name: "j" organization: "ops" job_template {command: "x" instance_groups: "edge"}`)
	for key, want := range map[Key]string{
		{project, "default", "site"}:             `Project "site" is used by Inventory "lab", JobTemplate "deploy"; change or delete them first`,
		{inventory, "default", "lab"}:            `used by JobTemplate "deploy";`,
		{instanceGroup, "", "edge"}:              `used by JobTemplate "deploy", JobTemplate "j" of organization "ops";`,
		{workflowTemplate, "default", "both"}:    `used by WorkflowTemplate "release";`,
		{jobTemplate, "default", "both"}:         "",
		{instanceGroup, "", "default"}:           "",
		{workflowTemplate, "default", "release"}: "",
	} {
		if err := stored.CheckDelete(key); want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, want)
		}
	}
}

func BenchmarkCheckWorkflow(b *testing.B) {
	stored := after(b, Catalog{}, base)
	for _, count := range []int{1_000, 10_000} {
		docs := chain(count)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				_, err := review(b, stored, docs)
				require.NoError(b, err)
			}
		})
	}
}

package manifest

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/testing/protocmp"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// FuzzRead holds that a manifest is refused in a short report, or else is formatted as one that reads the same.
func FuzzRead(f *testing.F) {
	const job = "kind: JobTemplate\nname: j\n"
	for _, text := range []string{
		"", "---\n", "kind: [", "- a", "\ufeff" + job, "\xff\xfe{\x00}\x00", job + "\xff",
		`{"kind": "job_template", "name": "j", "extra_vars": {"a": 1e30, "b": [1.0, null]}, "command": ["\ud83d\ude00"]}`,
		job + "timeout: 1d12h\nforks: 1_000\ndiff_mode: on\njob_type: CHECK",
		job + "env: &e {A: no, B: ''}\nextra_vars: *e",
		job + "<<: {limit: '010', labels: [a, 'b,c']}",
		job + "description: >\n  folded\n\n   text\ncommand:\n- |+\n  kept\n\n",
		job + "extra_vars: |\n  a: !unsafe '{{ x }}'\n  b: 0644",
		job + "extra_vars:\n  a: !vault |\n    $ANSIBLE_VAULT;1.1;AES256\n    6162\n  1: 2024-01-01",
		job + "survey_spec: {spec: [{variable: v, type: multiselect, choices: \"a\\nb\", default: [a, b], min: 1}]}",
		"kind: WorkflowTemplate\nname: w\nnodes:\n- id: a\n  approval:\n  success_nodes: [b]\n- {id: b, template: j}",
		"kind: Credential\nname: c\ninputs: {a: {file: f}, b: {env: E}, c: '', d: {lookup: {secret_path: p}}}",
		"kind: User\nname: u\npassword: {value: ''}\n---\nkind: Lock\nname: ~",
		"a: &a [*a]",
	} {
		f.Add(text)
	}
	random := rand.New(rand.NewPCG(3, 4))
	for _, def := range oneOfEachKind(f, random) {
		f.Add(formatted(f, []*outlastv1.Definition{def}))
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := readText(text)
		if err != nil {
			require.LessOrEqual(t, len(err.Error()), maxReport+maxLine)
			return
		}
		written := formatted(t, first.Definitions())
		second, err := readText(written)
		require.NoError(t, err, written)
		require.Empty(t, cmp.Diff(first.Definitions(), second.Definitions(), protocmp.Transform()), written)
	})
}

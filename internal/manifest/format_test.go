package manifest

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func formatted(t testing.TB, defs []*outlastv1.Definition) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, Format(&out, defs))
	return out.String()
}

func TestFormatWritesAsPeopleDo(t *testing.T) {
	const text = `kind: Project
name: site
path: ./site
archive: "sha256:00" # remove this line to upload ` + "`path`" + ` again
---
kind: Inventory
name: lab
content: |
  [web]
  web1 ansible_connection=local
---
kind: JobTemplate
name: check it
command: [sh, -c, "echo $A", "5"]
env:
  A: "no"
extra_vars:
  port: 80
  names:
    - web
    - "{{ other }}"
timeout: 60
job_type: check
---
kind: WorkflowTemplate
name: release
nodes:
  - id: a
    template: check it
    template_kind: JobTemplate
    success_nodes: [b]
`
	bundle, err := readText(text)
	require.NoError(t, err)
	assert.Equal(t, text, formatted(t, bundle.Definitions()))
	assert.Empty(t, formatted(t, nil))
}

var (
	awkwardText = []string{
		"a", "b c", "null", "~", "no", "010", "1e3", "<<", "---", "...", "-", "-c", " ", "\n", "\n", "\r", "\t", "#", ": ", "!", "&", "*", "|", "'", `"`, `\`,
		"{{ x }}", "[", ",", "é", "😀", "\u0085", "\u2028", "\ufeff", "\x00", "\x1b", strings.Repeat("long ", 40),
	}
	awkwardVariables = []string{
		"{a: 1.0, b: 9007199254740993, c: '0644', d: 'yes', e: [], f: {}, g: ~, 'null': x}", `{"a": 1e30, "b": 1e-7}`, "{1: a, true: b, d: 2024-01-01, n: .inf}",
		"a: !unsafe '{{ x }}'", "a: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  6162\n", `{"<<": {"a": " x\n"}, "b": "x\ny\n"}`, "a: !!binary aGk=",
	}
)

// fill sets some of a message's fields. Following the descriptors, it covers fields added later too.
func fill(t testing.TB, random *rand.Rand, message protoreflect.Message) {
	text := func() (s string) {
		for range random.IntN(5) {
			s += awkwardText[random.IntN(len(awkwardText))]
		}
		return s
	}
	value := func(field protoreflect.FieldDescriptor, blank protoreflect.Value) protoreflect.Value {
		switch {
		case field.Message() == valueType:
			return protoreflect.ValueOf([]*outlastv1.Value{
				{Value: new(text())}, {File: "f" + text()}, {Env: "E" + text()}, {Lookup: &outlastv1.Lookup{SecretPath: text()}},
			}[random.IntN(4)].ProtoReflect())
		case field.Message() != nil:
			fill(t, random, blank.Message())
			return blank
		case IsVariables(field):
			set, err := vars.Parse(awkwardVariables[random.IntN(len(awkwardVariables))])
			require.NoError(t, err)
			return protoreflect.ValueOf(set.Text())
		case field.Enum() != nil:
			return protoreflect.ValueOf(field.Enum().Values().Get(random.IntN(field.Enum().Values().Len())).Number())
		}
		return protoreflect.ValueOf(map[protoreflect.Kind]any{
			protoreflect.StringKind: text(), protoreflect.BoolKind: true, protoreflect.Int32Kind: random.Int32(), protoreflect.Int64Kind: random.Int64(),
			protoreflect.DoubleKind: random.NormFloat64() * 1e7,
		}[field.Kind()])
	}
	for _, field := range FieldsOf(message.Descriptor()) {
		for range random.IntN(3) {
			switch {
			case field.IsMap():
				values := message.Mutable(field).Map()
				values.Set(protoreflect.ValueOf(text()).MapKey(), value(field.MapValue(), values.NewValue()))
			case field.IsList():
				values := message.Mutable(field).List()
				values.Append(value(field, values.NewElement()))
			default:
				message.Set(field, value(field, message.NewField(field)))
			}
		}
	}
}

func oneOfEachKind(t testing.TB, random *rand.Rand) (defs []*outlastv1.Definition) {
	for i := 1; i < kindType.Values().Len(); i++ {
		def := &outlastv1.Definition{}
		fill(t, random, def.ProtoReflect())
		def.Kind = outlastv1.DefinitionKind(kindType.Values().Get(i).Number())
		fill(t, random, def.ProtoReflect().Mutable(specField(def.Kind)).Message())
		defs = append(defs, def)
	}
	return defs
}

func TestReadTakesBackWhatFormatWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		defs := oneOfEachKind(t, random)
		text := formatted(t, defs)
		bundle, err := readText(text)
		require.NoError(t, err, text)
		require.Empty(t, cmp.Diff(defs, bundle.Definitions(), protocmp.Transform()), text)
	}
}

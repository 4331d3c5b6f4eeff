package manifest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoregistry"
)

func TestRemediesForOtherSpellings(t *testing.T) {
	node := func(fields string) string { return "{kind: WorkflowTemplate, nodes: [{" + fields + "}]}" }
	for text, want := range map[string]string{
		node("extra_vars: {a: 1}"):                     `nodes[0].extra_vars: unknown field; did you mean "extra_data"?`,
		node("Identifier: a"):                          `did you mean "id"?`,
		node("unified_job_template: {name: a}"):        `did you mean "template"?`,
		node("related: {}"):                            "give success_nodes, failure_nodes and always_nodes in the node itself",
		node("approval: true"):                         `must be a mapping, not "true"; write it as {} or {timeout: ...}`,
		node("job_tags: [a, b]"):                       `job_tags: must be one text, not a list; write it as "first,second"`,
		"kind: JobTemplate\nlocks: db, dns":            `locks: must be a list, not "db, dns"; write it as [db, dns]`,
		"kind: JobTemplate\ncommand: echo hi":          "write it as [first, second]",
		"kind: Inventory\nsources: {name: a}":          "start each item with `- name: ...`",
		"kind: Project\nscm_type: git":                 "scm_type: unknown field; remove it",
		"nodes:\n- id: a\n  when: \"a\" in vars":       "stdin:3: not valid YAML or JSON: this condition starts with",
		"nodes:\n- when: !has(vars.a) || vars.a":       "stdin:2: not valid YAML or JSON: this condition starts with",
		"when: \"vars.a == \\\"b\\\"\"\nid: [":         "did not find expected",
		node("approval: {description: Go on?}"):        "quote text that holds a bracket or ?",
		"kind: InventorySource":                        "among the `sources` of an Inventory",
		"kind: Organization\norganization_settings: 1": "unknown field",
	} {
		_, err := readText(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestOtherNamesLeadFromNoFieldToAField(t *testing.T) {
	for message, fields := range otherNames {
		found, err := protoregistry.GlobalTypes.FindMessageByName(definitionType.FullName().Parent().Append(message))
		require.NoError(t, err)
		descriptor := found.Descriptor()
		for ours, theirs := range fields {
			assert.NotNil(t, findField(descriptor, fold(ours)), ours)
			for _, name := range theirs {
				assert.Nil(t, findField(descriptor, fold(name)), name)
			}
		}
	}
}

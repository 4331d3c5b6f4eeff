package manifest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var (
	valueType    = (*outlastv1.Value)(nil).ProtoReflect().Descriptor()
	questionType = (*outlastv1.SurveyQuestion)(nil).ProtoReflect().Descriptor()
)

// isAnswer tells a question's default from the other Values. It may be empty text, or a list.
func isAnswer(field protoreflect.FieldDescriptor) bool {
	return field == questionType.Fields().ByName("default")
}

// secretValue reads a Value. No problem quotes any part of it, as what YAML took for a tag or a key may be the secret.
func (d *decoder) secretValue(blank protoreflect.Message, field protoreflect.FieldDescriptor, node *yaml.Node, at place) bool {
	if node.Kind == yaml.MappingNode {
		return d.valueSource(blank, node, at)
	}
	items, lines := []*yaml.Node{node}, []string{}
	if node.Kind == yaml.SequenceNode && isAnswer(field) {
		items = node.Content
	}
	for _, item := range items {
		if item = unalias(item); !d.isText(item, at) {
			return false
		}
		lines = append(lines, item.Value)
	}
	blank.Interface().(*outlastv1.Value).Value = new(strings.Join(lines, "\n"))
	return true
}

func (d *decoder) isText(node *yaml.Node, at place) bool {
	switch {
	case node.Kind != yaml.ScalarNode:
		d.fail(at, "must be text, not %s; put text that starts with [ or { in quotes", describe(node))
	case node.Tag == "!vault":
		d.fail(at, "Ansible's !vault has a meaning only in variables; give {file: PATH} or {env: NAME}")
	case hasOwnTag(node):
		d.fail(at, "YAML does not take a leading ! as text; put the value in quotes")
	default:
		return true
	}
	return false
}

// valueSource reads the form that says where a Value comes from.
func (d *decoder) valueSource(blank protoreflect.Message, node *yaml.Node, at place) bool {
	var source protoreflect.FieldDescriptor
	if len(node.Content) == 2 && !isNull(unalias(node.Content[1])) {
		source = findField(valueType, fold(unalias(node.Content[0]).Value))
	}
	if source == nil {
		d.fail(at, "must be text, or one of {file: PATH}, {env: NAME} and {lookup: ...}; put text that starts with { in quotes")
		return false
	}
	given := unalias(node.Content[1])
	inner := d.enter(at, at.field(string(source.Name())), node.Content[0].Line)
	if source.Message() == nil && !d.isText(given, inner) {
		return false
	}
	d.field(blank, source, given, inner)
	return true
}

// describeFor is describe for what was given to a field, which may be a secret that has slipped out of its place.
func describeFor(field protoreflect.FieldDescriptor, node *yaml.Node) string {
	if node.Kind == yaml.ScalarNode && (field.ContainingMessage() == valueType || secret.MayLieIn(field)) {
		return "text"
	}
	return describe(node)
}

// stray refuses what {a: b,c} and {a:b} leave: a key with no value, which is really the rest of a value.
func (d *decoder) stray(e entry, outer place) bool {
	lone := e.inBraces && isNull(e.value) && e.value.Value == ""
	if lone {
		d.fail(place{outer.path, e.key.Line}, "an entry within {} has no value; put a space after each colon, and quote text that holds a comma")
	}
	return lone
}

func hasOwnTag(node *yaml.Node) bool {
	return node.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!str", "!!int", "!!bool"}, node.Tag)
}

// valueNodeOf writes a Value as its text where Read would take that back.
func valueNodeOf(field protoreflect.FieldDescriptor, value *outlastv1.Value) *yaml.Node {
	if value.Value != nil && (*value.Value != "" || !emptyIsUnset(field)) {
		return textNode(*value.Value)
	}
	return &yaml.Node{Kind: yaml.MappingNode, Content: fieldNodes(value.ProtoReflect())}
}

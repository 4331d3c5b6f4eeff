package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A decoder fills in one document from its nodes, whose expansion is known to be bounded.
type decoder struct {
	doc      *outlastv1.Document
	problems *Problems
	file     parsed
	// grown is what variables given as text have added to that expansion, by aliases of their own.
	grown int
}

// A place is a field's path and line.
type place struct {
	path string
	line int
}

func (p place) field(name string) string {
	if p.path == "" {
		return name
	}
	return p.path + "." + name
}

// enter returns the place of something inside outer. Only a line that differs is worth sending.
func (d *decoder) enter(outer place, path string, line int) place {
	if line != outer.line {
		d.doc.FieldLines[path] = int32(line)
	}
	return place{path, line}
}

func (d *decoder) fail(at place, format string, args ...any) {
	d.problems.Add(&outlastv1.Document{Definition: d.doc.Definition, File: d.doc.File, Line: int32(at.line)}, at.path, format, args...)
}

// definition decodes the flat form, in which the fields of a Definition and of its spec lie side by side.
func (d *decoder) definition(node *yaml.Node) {
	def := &outlastv1.Definition{}
	d.doc.Definition, d.doc.FieldLines = def, map[string]int32{}
	at := place{line: node.Line}
	if node = unalias(node); node.Kind != yaml.MappingNode {
		d.fail(at, "this document is no mapping; a definition is one, with `kind` and `name`")
		return
	}
	// Kind and name come first, as they label every other problem.
	entries := (&decoder{doc: d.doc, problems: &Problems{}}).entries(node, at, fold)
	var kind *entry
	for i, e := range entries {
		switch fold(e.key.Value) {
		case "kind":
			kind = &entries[i]
		case "name":
			if !isNull(e.value) {
				def.Name = e.value.Value
			}
		}
	}
	if kind == nil || isNull(kind.value) {
		d.fail(place{"kind", at.line}, "missing; say what this defines, as in `kind: JobTemplate`. A playbook or inventory is not a manifest")
		return
	}
	var err error
	if def.Kind, err = ParseKind(kind.value.Value); err != nil {
		d.fail(place{"kind", kind.key.Line}, "%v", err)
		return
	}
	header := def.ProtoReflect()
	d.fields(d.entries(node, at, fold), at, header, header.Mutable(specField(def.Kind)).Message())
}

// fields sets each entry in the first of the messages that has such a field.
func (d *decoder) fields(entries []entry, outer place, messages ...protoreflect.Message) {
next:
	for _, e := range entries {
		key := fold(e.key.Value)
		for _, message := range messages {
			if field := findField(message.Descriptor(), key); field != nil {
				d.field(message, field, e.value, d.enter(outer, outer.field(string(field.Name())), e.key.Line))
				continue next
			}
		}
		if slices.Contains(leftovers[messages[0].Descriptor().Name()], key) || d.stray(e, outer) {
			continue
		}
		name, _, _ := strings.Cut(e.key.Value, ":") // What follows is a value that lacks its space.
		d.fail(place{outer.field(name), e.key.Line}, "unknown field; %s", unknownField{e.key.Value, messages})
	}
}

func (d *decoder) field(message protoreflect.Message, field protoreflect.FieldDescriptor, node *yaml.Node, at place) {
	switch {
	case d.swallowed(node, at):
	case isNull(node) && field.Message() == approvalType:
		message.Mutable(field) // A bare `approval:` is an approval, as all its fields are optional.
	case isNull(node), node.Kind == yaml.ScalarNode && node.Value == "" && !hasOwnTag(node) && emptyIsUnset(field):
	case field.IsMap():
		d.mapping(message.Mutable(field).Map(), field.MapValue(), node, at)
	case field.IsList():
		d.list(message.Mutable(field).List(), field, node, at)
	default:
		if value, ok := d.value(message.NewField(field), field, node, at); ok {
			message.Set(field, value)
		}
	}
}

func (d *decoder) mapping(values protoreflect.Map, field protoreflect.FieldDescriptor, node *yaml.Node, outer place) {
	if node.Kind != yaml.MappingNode {
		d.fail(outer, "must be a mapping, not %s; write it as {NAME: value}", describeFor(field, node))
		return
	}
	for _, e := range d.entries(node, outer, func(key string) string { return key }) {
		if field.Message() == valueType && d.stray(e, outer) {
			continue
		}
		at := d.enter(outer, outer.field(e.key.Value), e.key.Line)
		if d.swallowed(e.value, at) || field.Message() == valueType && isNull(e.value) {
			continue
		}
		if value, ok := d.value(values.NewValue(), field, e.value, at); ok {
			values.Set(protoreflect.ValueOfString(e.key.Value).MapKey(), value)
		}
	}
}

func (d *decoder) list(values protoreflect.List, field protoreflect.FieldDescriptor, node *yaml.Node, outer place) {
	if node.Kind == yaml.ScalarNode && field == questionType.Fields().ByName("choices") {
		node = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{node}} // AWX's lines of text, which the catalog splits
	}
	if node.Kind != yaml.SequenceNode {
		d.fail(outer, "must be a list, not %s; %s", describeFor(field, node), asList(field, node))
		return
	}
	for i, item := range node.Content {
		at := d.enter(outer, fmt.Sprintf("%s[%d]", outer.path, i), item.Line)
		if item = unalias(item); d.swallowed(item, at) {
			continue
		}
		if isNull(item) && item.Value == "" {
			d.fail(at, "this item is empty; remove it, or put its text in quotes")
		} else if value, ok := d.value(values.NewElement(), field, item, at); ok {
			values.Append(value)
		}
	}
}

// swallowed refuses text that YAML took for its own syntax without a word: `limit: &web` would be no
// limit, and `! grep -q x` would lose its negation.
func (d *decoder) swallowed(node *yaml.Node, at place) bool {
	lost := node.Kind == yaml.ScalarNode && (node.Anchor != "" && isNull(node) || d.file.bangs[position{node.Line, node.Column}])
	if lost {
		d.fail(at, "YAML does not take a leading ! or & as text; put the value in quotes")
	}
	return lost
}

// value decodes one value of a field. If that is a message, it fills in the blank one.
func (d *decoder) value(blank protoreflect.Value, field protoreflect.FieldDescriptor, node *yaml.Node, at place) (protoreflect.Value, bool) {
	if field.Message() == valueType {
		return blank, d.secretValue(blank.Message(), field, node, at)
	}
	if field.Message() != nil {
		if node.Kind != yaml.MappingNode {
			d.fail(at, "must be a mapping, not %s; write it as %s", describeFor(field, node), asMapping(field))
			return blank, false
		}
		d.fields(d.entries(node, at, fold), at, blank.Message())
		return blank, true
	}
	if node.Kind == yaml.SequenceNode && slices.Contains(commaSeparated, field.Name()) {
		d.fail(at, `must be one text, not a list; write it as "first,second"`)
		return blank, false
	}
	if IsVariables(field) {
		return protoreflect.ValueOfString(d.variables(node, at)), true
	}
	value, err := parseScalar(field, node)
	if err != nil {
		d.fail(at, "%v", err)
	}
	return value, err == nil
}

// variables takes a mapping, or YAML or JSON text as AWX exports it, and returns the stored form.
func (d *decoder) variables(node *yaml.Node, at place) string {
	isText := node.Kind == yaml.ScalarNode
	if object, ok := d.file.json[node]; ok {
		// A literal block's text starts on the line after its own.
		node = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.LiteralStyle, Value: string(object), Line: node.Line - 1}
	}
	set, err := vars.FromNode(node)
	if syntax, ok := errors.AsType[*vars.SyntaxError](err); ok {
		d.fail(place{at.path, syntax.Line}, "%s; %s", syntax.Cause, syntax.Remedy)
	} else if err != nil {
		d.fail(at, "%v", err)
		d.grown += vars.MaxBytes
	}
	text := set.Text()
	if isText {
		d.grown += max(0, len(text)-len(node.Value))
	}
	return text
}

type entry struct {
	key, value *yaml.Node
	inBraces   bool
}

// entries returns a mapping's own entries, and then those that its merge keys add. Keys are the same
// if their canonical forms are.
func (d *decoder) entries(node *yaml.Node, at place, canonical func(string) string) []entry {
	var entries []entry
	taken := map[string]bool{}
	var add func(node *yaml.Node)
	add = func(node *yaml.Node) {
		var merged []*yaml.Node
		lines := map[string]int{}
		for pair := range slices.Chunk(node.Content, 2) {
			key, value := unalias(pair[0]), unalias(pair[1])
			name := canonical(key.Value)
			switch {
			case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
				merged = append(merged, value.Content...)
			case key.Tag == "!!merge":
				merged = append(merged, value)
			case key.Kind != yaml.ScalarNode:
				d.fail(place{at.path, key.Line}, "a key is %s; put text that starts with {{ in quotes", describe(key))
			case lines[name] != 0 && name == "kind":
				d.fail(place{at.field(key.Value), key.Line}, "already given on line %d; put a line of --- between definitions", lines[name])
			case lines[name] != 0:
				d.fail(place{at.field(key.Value), key.Line}, "already given on line %d; keep one of the two", lines[name])
			default:
				lines[name] = key.Line
				if !taken[name] {
					taken[name] = true
					entries = append(entries, entry{key, value, node.Style&yaml.FlowStyle != 0})
				}
			}
		}
		for _, other := range merged {
			if mapping := unalias(other); mapping.Kind == yaml.MappingNode {
				add(mapping)
			} else {
				d.fail(place{at.field("<<"), other.Line}, "cannot merge %s; give the alias of a mapping", describe(mapping))
			}
		}
	}
	add(node)
	return entries
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	default:
		return fmt.Sprintf("%.40q", strings.TrimSpace(node.Value))
	}
}

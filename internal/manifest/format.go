package manifest

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Format writes definitions as a YAML manifest, from which Read gives back the same definitions.
func Format(w io.Writer, defs []*outlastv1.Definition) error {
	if len(defs) == 0 {
		return nil
	}
	out := yaml.NewEncoder(w)
	out.SetIndent(2)
	for _, def := range defs {
		header := def.ProtoReflect()
		spec := header.WhichOneof(specs)
		if spec == nil {
			return fmt.Errorf("%q is of a kind that this program does not know; use a newer release", def.GetName())
		}
		node := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{textNode("kind"), textNode(string(spec.Message().Name()))}}
		node.Content = slices.Concat(node.Content, fieldNodes(header), fieldNodes(header.Get(spec).Message()))
		if err := out.Encode(node); err != nil {
			return err
		}
	}
	return out.Close()
}

func fieldNodes(message protoreflect.Message) []*yaml.Node {
	var nodes []*yaml.Node
	for _, field := range FieldsOf(message.Descriptor()) {
		if !message.Has(field) || message.Descriptor() == definitionType && field.Name() == "kind" {
			continue
		}
		node := fieldNode(field, message.Get(field))
		if field.Name() == "archive" {
			node.LineComment = "remove this line to upload `path` again"
		}
		nodes = append(nodes, textNode(string(field.Name())), node)
	}
	return nodes
}

func fieldNode(field protoreflect.FieldDescriptor, value protoreflect.Value) *yaml.Node {
	switch {
	case field.IsMap():
		values := map[string]protoreflect.Value{}
		for key, item := range value.Map().Range {
			values[key.String()] = item
		}
		node := &yaml.Node{Kind: yaml.MappingNode}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			node.Content = append(node.Content, textNode(key), valueNode(field.MapValue(), values[key]))
		}
		return node
	case field.IsList():
		node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for i := range value.List().Len() {
			item := valueNode(field, value.List().Get(i))
			if item.Kind != yaml.ScalarNode || item.Style == yaml.LiteralStyle {
				node.Style = 0
			}
			node.Content = append(node.Content, item)
		}
		return node
	default:
		return valueNode(field, value)
	}
}

func valueNode(field protoreflect.FieldDescriptor, value protoreflect.Value) *yaml.Node {
	switch {
	case field.Message() == valueType:
		return valueNodeOf(field, value.Message().Interface().(*outlastv1.Value))
	case field.Message() != nil:
		return &yaml.Node{Kind: yaml.MappingNode, Content: fieldNodes(value.Message())}
	case field.Enum() == kindType:
		return textNode(KindName(outlastv1.DefinitionKind(value.Enum())))
	case field.Enum() != nil && field.Enum().Values().ByNumber(value.Enum()) != nil:
		return textNode(string(field.Enum().Values().ByNumber(value.Enum()).Name()))
	case IsVariables(field):
		return variablesNode(value.String())
	case field.Kind() == protoreflect.StringKind:
		return textNode(value.String())
	case field.Kind() == protoreflect.DoubleKind:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatFloat(value.Float(), 'f', -1, 64)}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.String()}
	}
}

var (
	// Text that every YAML reader takes as text without quotes, unless it is a keyword.
	plainText = regexp.MustCompile(`^([A-Za-z/]|\.+/|--?[A-Za-z])[\w./-]*( [\w./-]+)*$`)
	keyword   = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
	// Lines that the library's literal blocks keep exactly.
	blockText = regexp.MustCompile(`^[!-~][\t -~]*\n[\t\n -~]*$`)
)

func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Style: yaml.DoubleQuotedStyle}
	switch {
	case plainText.MatchString(text) && !keyword.MatchString(text):
		node.Style = 0
	case blockText.MatchString(text) && !strings.HasSuffix(text, "\n\n"):
		node.Style = yaml.LiteralStyle
	}
	return node
}

// variablesNode lays variables out as a block if they mean the same that way. Otherwise it keeps
// their text, as for 1e+30, which is a number in JSON and a string in Ansible's YAML.
func variablesNode(text string) *yaml.Node {
	var doc yaml.Node
	if yaml.Unmarshal([]byte(text), &doc) == nil && len(doc.Content) == 1 {
		node := AsBlock(doc.Content[0])
		if block, err := yaml.Marshal(node); err == nil {
			if set, err := vars.Parse(string(block)); err == nil && set.Text() == text {
				return node
			}
		}
	}
	return textNode(text)
}

// AsBlock lays a node out as a manifest would, and drops the double quotes that no YAML reader needs. It changes the node.
func AsBlock(node *yaml.Node) *yaml.Node {
	if node.Style == yaml.DoubleQuotedStyle {
		text := textNode(node.Value)
		text.HeadComment = node.HeadComment
		return text
	}
	node.Style &^= yaml.FlowStyle
	for i, child := range node.Content {
		node.Content[i] = AsBlock(child)
	}
	return node
}

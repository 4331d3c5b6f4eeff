package awximport

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/vars"
)

// variableFields may be mappings, whose values have the types that Ansible gives them.
var variableFields = []string{"extra_vars", "extra_data", "variables", "source_vars"}

// maxDepth is far more than an export needs, and ends an alias inside its own anchor.
const maxDepth = 200

// yamlToJSON writes each document as a JSON value, in the same order.
func yamlToJSON(text []byte) ([]byte, error) {
	w := jsonWriter{room: min(maxExport, 1<<20+20*len(text))}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return w.Bytes(), nil
		} else if err != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
		}
		if root := document.Content[0]; root.ShortTag() != "!!null" {
			if err := w.node(root, 0); err != nil {
				return nil, err
			}
			w.WriteByte('\n')
		}
	}
}

type jsonWriter struct {
	bytes.Buffer
	// room bounds what aliases can make of a small file.
	room int
}

func (w *jsonWriter) node(node *yaml.Node, depth int) error {
	if depth > maxDepth || w.Len() > w.room {
		return fmt.Errorf("line %d: its aliases repeat too much, or it nests too deep", node.Line)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return w.node(node.Alias, depth+1)
	case yaml.SequenceNode:
		w.WriteByte('[')
		for _, item := range node.Content {
			if err := w.node(item, depth+1); err != nil {
				return err
			}
			w.WriteByte(',')
		}
		w.close(']')
	case yaml.MappingNode:
		w.WriteByte('{')
		if err := w.members(node, depth); err != nil {
			return err
		}
		w.close('}')
	default:
		w.scalar(node)
	}
	return nil
}

// members ends each with a comma. Merged ones come first, as the last of a name counts.
func (w *jsonWriter) members(mapping *yaml.Node, depth int) error {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].ShortTag() == "!!merge" {
			if err := w.merge(pair[1], depth+1); err != nil {
				return err
			}
		}
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		name, value := pair[0], pair[1]
		if name.ShortTag() == "!!merge" {
			continue
		}
		w.text(name.Value)
		w.WriteByte(':')
		if slices.Contains(variableFields, name.Value) && cmp.Or(value.Alias, value).Kind == yaml.MappingNode {
			set, err := vars.FromNode(value)
			if err != nil {
				return err
			}
			w.text(set.Text())
		} else if err := w.node(value, depth+1); err != nil {
			return err
		}
		w.WriteByte(',')
	}
	return nil
}

func (w *jsonWriter) merge(node *yaml.Node, depth int) error {
	switch node = cmp.Or(node.Alias, node); {
	case depth > maxDepth || w.Len() > w.room || node.Kind == yaml.ScalarNode:
		return fmt.Errorf("line %d: << merges too much, or what is no mapping", node.Line)
	case node.Kind == yaml.MappingNode:
		w.room-- // An empty mapping writes nothing.
		return w.members(node, depth)
	}
	for _, item := range slices.Backward(node.Content) {
		w.room--
		if err := w.merge(item, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (w *jsonWriter) scalar(node *yaml.Node) {
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		w.WriteString("null")
	case tag == "!!bool":
		w.WriteString(strings.ToLower(node.Value))
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(node.Value)):
		w.WriteString(node.Value)
	case tag == "!vault":
		w.text(secret.Hidden) // Outside variables nothing could decrypt it.
	default:
		w.text(node.Value)
	}
}

func (w *jsonWriter) text(text string) {
	quoted, _ := json.Marshal(text)
	w.Write(quoted)
}

func (w *jsonWriter) close(bracket byte) {
	w.Truncate(len(bytes.TrimSuffix(w.Bytes(), []byte(","))))
	w.WriteByte(bracket)
}

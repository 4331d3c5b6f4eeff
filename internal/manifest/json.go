package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// parseJSON reads text as a series of JSON values, if it is one. The YAML library refuses some valid
// JSON, such as the escaped surrogate pairs that Python writes, and one value straight after another.
func parseJSON(text []byte, file *parsed) ([]*yaml.Node, bool) {
	// This pass also bounds the depth, which reading by tokens does not.
	values := 0
	for stream := json.NewDecoder(bytes.NewReader(text)); ; values++ {
		if err := stream.Decode(new(json.RawMessage)); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, false
		}
	}
	p := jsonParser{tokens: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1, objects: map[*yaml.Node][]byte{}}
	p.tokens.UseNumber()
	roots := make([]*yaml.Node, values)
	for i := range roots {
		roots[i] = p.value()
	}
	file.json = p.objects
	return roots, true
}

type jsonParser struct {
	tokens       *json.Decoder
	text         []byte
	offset, line int // of the end of the last token
	objects      map[*yaml.Node][]byte
}

func (p *jsonParser) next() json.Token {
	token, _ := p.tokens.Token() // The text is known to be valid.
	end := int(p.tokens.InputOffset())
	p.line += bytes.Count(p.text[p.offset:end], []byte("\n"))
	p.offset = end
	return token
}

func (p *jsonParser) value() *yaml.Node {
	token := p.next()
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case json.Delim:
		start := p.offset - 1
		for p.tokens.More() {
			node.Content = append(node.Content, p.value())
		}
		p.next()
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
			p.objects[node] = p.text[start:p.offset]
		}
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case nil:
		node.Tag = "!!null"
	default:
		node.Value = fmt.Sprint(token)
	}
	return node
}

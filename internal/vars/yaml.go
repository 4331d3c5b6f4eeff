package vars

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

var taggedKinds = map[string]kind{
	"!!null": null, "!!bool": boolean, "!!int": integer, "!!float": float, "!!timestamp": timestamp,
	"!!str": str, "!!python/unicode": str, "!!binary": binary, "!vault": vault, "!vault-encrypted": vault,
	"!!seq": list, "!!map": mapping, "!!python/dict": mapping,
}

// yamlReader gives YAML nodes the meaning that they have for Ansible.
type yamlReader struct {
	// size is a lower bound on the bytes read so far, with aliases written out.
	size, limit int
	// anchors holds each anchored node, read once; nil while it is being read.
	anchors map[*yaml.Node]*anchored
}

type anchored struct {
	value value
	size  int
}

func fromYAML(n *yaml.Node, limit int) (Set, error) {
	r := yamlReader{limit: limit, anchors: map[*yaml.Node]*anchored{}}
	root, err := r.read(n, 0)
	switch {
	case r.size > limit:
		return Set{}, errTooLarge
	case err != nil:
		return Set{}, err
	}
	return setOf(root, n.Line, r.size, limit)
}

func (r *yamlReader) read(n *yaml.Node, depth int) (value, *SyntaxError) {
	v, err := r.readOnce(n, depth)
	if err == nil && r.size > r.limit {
		// This only stops the reading: fromYAML names the limit.
		err = &SyntaxError{}
	}
	if err != nil {
		return value{}, err.at(n.Line)
	}
	return v, nil
}

func (r *yamlReader) readOnce(n *yaml.Node, depth int) (value, *SyntaxError) {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if n.Anchor == "" {
		return r.construct(n, depth)
	}
	known, seen := r.anchors[n]
	switch {
	case known != nil:
		r.size += known.size
		return known.value, nil
	case seen:
		return value{}, &SyntaxError{Cause: fmt.Sprintf("the alias *%s is inside its own anchor", n.Anchor), Remedy: "move it out"}
	}
	r.anchors[n] = nil
	before := r.size
	v, err := r.construct(n, depth)
	r.anchors[n] = &anchored{v, r.size - before}
	return v, err
}

func (r *yamlReader) construct(n *yaml.Node, depth int) (value, *SyntaxError) {
	k, err := kindOf(n)
	if err != nil {
		return value{}, err
	}
	var v value
	switch {
	case depth > maxDepth:
		return value{}, tooDeep()
	case k == mapping:
		v, err = r.mapping(n, depth)
	case k == list:
		v, err = r.list(n, depth)
	default:
		v, err = yamlScalar(k, n.Value)
	}
	r.size += len(v.text) + 1
	if n.Tag == "!unsafe" {
		v = v.literal()
	}
	return v, err
}

func kindOf(n *yaml.Node) (kind, *SyntaxError) {
	shape := str
	switch n.Kind {
	case yaml.MappingNode:
		shape = mapping
	case yaml.SequenceNode:
		shape = list
	}
	switch {
	case shape == str && n.Style == 0:
		return plainKind(n.Value), nil
	case n.Style&yaml.TaggedStyle == 0 || n.Tag == "!unsafe":
		return shape, nil
	}
	k, known := taggedKinds[n.Tag]
	switch isScalar := k != list && k != mapping; {
	case !known:
		return 0, &SyntaxError{
			Cause:  fmt.Sprintf("the tag %.40s is not supported", n.Tag),
			Remedy: "remove it, or put the whole value in quotes if it is text",
		}
	case k == shape, isScalar && shape == str:
		return k, nil
	}
	return 0, &SyntaxError{Cause: fmt.Sprintf("the tag %s does not suit the value after it", n.Tag), Remedy: "remove it"}
}

func (r *yamlReader) list(n *yaml.Node, depth int) (value, *SyntaxError) {
	var items []value
	for _, child := range n.Content {
		item, err := r.read(child, depth+1)
		if err != nil {
			return value{}, err
		}
		items = append(items, item)
	}
	return collection(list, items)
}

func (r *yamlReader) mapping(n *yaml.Node, depth int) (value, *SyntaxError) {
	var merged, own []value
	for i := 0; i < len(n.Content); i += 2 {
		keyNode := n.Content[i]
		item, err := r.read(n.Content[i+1], depth+1)
		if err != nil {
			return value{}, err
		}
		if keyNode.Tag == "!!merge" {
			if merged, err = appendMerged(merged, item); err != nil {
				return value{}, err.at(keyNode.Line)
			}
			continue
		}
		key, err := r.key(keyNode, depth+1)
		if err != nil {
			return value{}, err.at(keyNode.Line)
		}
		own = append(own, key, item)
	}
	// Merged keys come first wherever the << stands, and the mapping's own override them.
	return collection(mapping, append(merged, own...))
}

func (r *yamlReader) key(n *yaml.Node, depth int) (value, *SyntaxError) {
	key, err := r.read(n, depth)
	switch key.kind {
	case mapping:
		err = &SyntaxError{Cause: "a mapping is used as a key", Remedy: `if the value starts with {{, put it in quotes: "{{ name }}"`}
	case list, vault:
		err = &SyntaxError{Cause: "a list or an encrypted value is used as a key", Remedy: "use text or a number"}
	}
	return key, err
}

// appendMerged adds the pairs that a << key brings. Of a list of mappings the first wins, so it
// goes last.
func appendMerged(pairs []value, from value) ([]value, *SyntaxError) {
	sources := []value{from}
	if from.kind == list {
		sources = from.items
	}
	for _, source := range slices.Backward(sources) {
		if source.kind != mapping {
			return nil, &SyntaxError{Cause: "<< takes a mapping or a list of mappings", Remedy: `write it as "<<" if it is an ordinary key`}
		}
		pairs = append(pairs, source.items...)
	}
	return pairs, nil
}

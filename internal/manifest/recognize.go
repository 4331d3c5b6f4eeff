package manifest

import (
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

var kindKey = regexp.MustCompile(`(?i)\bkind["']?\s*:`)

// isManifest tells a manifest from the playbooks, inventories and variable files beside it. It leans
// towards yes: a wrong yes is an error that the user sees, and a wrong no would go unnoticed.
func isManifest(text []byte, documents []*yaml.Node) bool {
	if len(documents) == 0 {
		return kindKey.Match(text) // It may be one that cannot be parsed.
	}
	return slices.ContainsFunc(documents, isDefinition)
}

func isDefinition(node *yaml.Node) bool {
	if node.Kind != yaml.MappingNode {
		return false
	}
	keys := map[string]bool{}
	known := 0
	for i := 0; i < len(node.Content); i += 2 {
		key := fold(node.Content[i].Value)
		keys[key] = true
		if isField(key) {
			known++
		}
	}
	if keys["kind"] {
		return keys["name"] || !keys["apiversion"] // Kubernetes keeps the name under `metadata`.
	}
	// A definition whose `kind` is missing or misspelled has a name, and mostly fields that we know.
	return keys["name"] && !keys["hosts"] && known >= 1 && 2*(known+1) > len(keys)
}

func isField(folded string) bool {
	for i := range specs.Fields().Len() {
		if findField(specs.Fields().Get(i).Message(), folded) != nil {
			return true
		}
	}
	return false
}

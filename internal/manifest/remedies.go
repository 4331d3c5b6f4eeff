package manifest

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/internal/suggest"
)

// awxKinds holds the remedies for what AWX has as objects of their own, by folded name.
var awxKinds = map[string]string{
	"inventorysource":         "give it among the `sources` of an Inventory",
	"constructedinventory":    "use Inventory, with `input_inventories`",
	"workflowjobtemplatenode": "give it among the `nodes` of a WorkflowTemplate",
}

// otherNames holds what AWX, or Ansible, calls a field, where that is too unlike our name to be guessed.
var otherNames = map[protoreflect.Name]map[string][]string{
	"Project": {"path": {"local_path"}},
	"InventorySource": {
		"scm_branch":           {"branch"},
		"update_cache_timeout": {"scm_update_cache_timeout"},
		"env":                  {"source_vars", "environment"},
	},
	"JobTemplate": {
		"extra_vars":              {"extra_data", "variables"},
		"ask_variables_on_launch": {"ask_extra_vars", "ask_extra_vars_on_launch"},
		"use_fact_cache":          {"fact_caching_enabled"},
		"job_slice_count":         {"job_slicing"},
		"allow_simultaneous":      {"concurrent_jobs_enabled"},
		"retry_delay":             {"delay"},
	},
	"WorkflowTemplate": {
		"nodes":      {"workflow_nodes", "simplified_workflow_nodes", "schema"},
		"extra_vars": {"extra_data", "variables"},
	},
	"WorkflowTemplateNode": {
		"id":               {"identifier", "name"},
		"template":         {"unified_job_template", "job_template", "workflow", "workflow_template", "workflow_job_template"},
		"extra_data":       {"extra_vars", "variables", "vars"},
		"approval":         {"approval_node", "approval_template"},
		"update_inventory": {"inventory_update"},
		"update_project":   {"project_update"},
		"source":           {"inventory_source"},
		"when":             {"condition", "if"},
		"retry_delay":      {"delay"},
	},
	"ApprovalStep": {"description": {"name"}},
}

// fieldsElsewhere holds the remedies for fields that have no counterpart in the same place.
var fieldsElsewhere = map[protoreflect.Name]map[string]string{
	"Project":         {"scm_type": "remove it: a project with an `scm_url` is in git"},
	"InventorySource": {"source": "remove it: every source is a `source_path` in a `source_project`"},
	"Inventory":       {"variables": "give them in the inventory itself, as those of the group `all`"},
	"WorkflowTemplateNode": {
		"related": "give success_nodes, failure_nodes and always_nodes in the node itself",
		"locks":   "give them to the node's template, or to the workflow",
	},
}

// unknownField is the remedy for a key that none of some messages has. It searches only when it is printed.
type unknownField struct {
	key      string
	messages []protoreflect.Message
}

func (u unknownField) String() string {
	isKey := func(name string) bool { return fold(name) == fold(u.key) }
	var names []string
	for _, message := range u.messages {
		for ours, theirs := range otherNames[message.Descriptor().Name()] {
			if slices.ContainsFunc(theirs, isKey) {
				return fmt.Sprintf("did you mean %q?", ours)
			}
		}
		for name, remedy := range fieldsElsewhere[message.Descriptor().Name()] {
			if isKey(name) {
				return remedy
			}
		}
		for _, field := range FieldsOf(message.Descriptor()) {
			names = append(names, string(field.Name()))
		}
	}
	return suggest.Or(useOneOf(names), u.key, slices.Values(names)).String()
}

// commaSeparated are the fields that people take for lists, and that Ansible takes as one argument.
var commaSeparated = []protoreflect.Name{"limit", "job_tags", "skip_tags"}

// asList says how to write the list that a node was meant to be.
func asList(field protoreflect.FieldDescriptor, node *yaml.Node) string {
	switch text := strings.TrimSpace(node.Value); {
	case field.Message() != nil:
		return fmt.Sprintf("start each item with `- %s: ...`", field.Message().Fields().Get(0).Name())
	case field.Name() != "command" && text != "" && len(text) <= 80:
		return fmt.Sprintf("write it as [%s]", text)
	default:
		return "write it as [first, second], with a comma between items"
	}
}

func asMapping(field protoreflect.FieldDescriptor) string {
	example := fmt.Sprintf("{%s: ...}", field.Message().Fields().Get(0).Name())
	if field.IsList() {
		return example
	}
	return "{} or " + example
}

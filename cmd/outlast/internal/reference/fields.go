package main

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/internal/manifest"
)

func (a api) manifestsPage() string {
	var links []string
	for _, kind := range kinds() {
		links = append(links, linkTo(kind))
	}
	p := newPage("Manifest fields", "proto/outlast/v1",
		"[Manifests](../manifests.md) says how to write each type of value, and what `apply` checks. "+
			"Unless its row says otherwise, a boolean that is unset is false, and a list or a map is empty.\n\n"+
			"Every document has the fields of a [Definition](#definition), and those of its kind: "+strings.Join(links, ", ")+".")
	a.describe(p, withParts(append([]message{definition}, kinds()...)...))
	return p.String()
}

func (a api) agentConfigPage() string {
	p := newPage("An agent's config", "proto/outlast/v1/agent_config.proto",
		"[Hooks and metadata](../hooks.md) says how to use these. Values are written as [in a manifest](../manifests.md#files).")
	a.describe(p, withParts(agentConfig))
	return p.String()
}

func (a api) describe(p *page, messages []message) {
	for _, m := range messages {
		p.block("## " + string(m.Name()))
		p.block(strings.TrimSpace(a.comment(m) + " " + guideTo(m)))
		p.table("Field", "Type", "Meaning")
		for _, f := range manifest.FieldsOf(m) {
			p.row(quoted(string(f.Name())), typeOf(f), a.meaningOf(f))
		}
	}
}

// guides has the pages of the manual that show a message in use.
var guides = map[protoreflect.Name][]string{
	"Project":              {"updates"},
	"Inventory":            {"updates"},
	"InstanceGroup":        {"queue", "placement", "images", "kubernetes"},
	"Strategy":             {"placement"},
	"JobTemplate":          {"jobs", "playbooks", "queue", "placement", "webhooks"},
	"Survey":               {"surveys"},
	"Lookup":               {"credentials"},
	"WorkflowTemplate":     {"workflows"},
	"Organization":         {"queue", "placement"},
	"Lock":                 {"queue"},
	"Installation":         {"placement", "backup", "notifications"},
	"LoginSettings":        {"accounts"},
	"Credential":           {"credentials"},
	"CredentialType":       {"credentials"},
	"Schedule":             {"schedules"},
	"NotificationTemplate": {"notifications"},
	"User":                 {"accounts"},
	"ServiceAccount":       {"accounts"},
	"Team":                 {"access"},
	"RoleAssignment":       {"access"},
}

func guideTo(m message) string {
	var links []string
	for _, name := range guides[m.Name()] {
		links = append(links, fmt.Sprintf("[%s](../%[1]s.md)", name))
	}
	if links == nil {
		return ""
	}
	return "See " + strings.Join(links, ", ") + "."
}

func (a api) meaningOf(f field) string {
	sentences := []string{a.comment(f)}
	if f.Enum() != nil && f.Enum() != kindEnum {
		for _, value := range valuesOf(f.Enum()) {
			sentences = append(sentences, strings.TrimSuffix(quoted(wordFor(value))+": "+a.comment(value), ": "))
		}
	}
	return strings.TrimPrefix(strings.Join(sentences, "<br>"), "<br>")
}

func linkTo(m message) string {
	return fmt.Sprintf("[%s](#%s)", m.Name(), strings.ToLower(string(m.Name())))
}

func typeOf(f field) string {
	switch one := typeOfOne(itemOf(f)); {
	case f.IsMap():
		return "map of " + one
	case f.IsList():
		return "list of " + one
	default:
		return one
	}
}

func typeOfOne(f field) string {
	switch {
	case f.Message() != nil:
		return linkTo(f.Message())
	case manifest.IsVariables(f):
		return "variables"
	case manifest.IsSeconds(f):
		return "seconds"
	case f.Enum() == kindEnum:
		return "kind"
	case f.Enum() != nil:
		return "keyword"
	case f.Kind() == protoreflect.StringKind:
		return "text"
	case f.Kind() == protoreflect.BoolKind:
		return "boolean"
	default:
		return "number"
	}
}

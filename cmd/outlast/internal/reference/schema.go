package main

import (
	"encoding/json"
	"maps"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/internal/manifest"
)

// schema is JSON Schema's draft 7, the newest that all editors know.
type schema struct {
	Draft       string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	// Others is a schema, or false.
	Others        json.RawMessage    `json:"additionalProperties,omitempty"`
	MaxProperties int                `json:"maxProperties,omitempty"`
	If            *schema            `json:"if,omitempty"`
	Then          *schema            `json:"then,omitempty"`
	Else          *schema            `json:"else,omitempty"`
	AllOf         []*schema          `json:"allOf,omitempty"`
	Definitions   map[string]*schema `json:"definitions,omitempty"`
}

func (s *schema) text() string {
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		panic(err)
	}
	return string(text) + "\n"
}

func of(types ...string) *schema { return &schema{Type: types} }

func refTo(m message) *schema { return &schema{Ref: "#/definitions/" + string(m.Name())} }

func (a api) document(title string, messages []message) *schema {
	root := &schema{Draft: "http://json-schema.org/draft-07/schema#", Title: title, Definitions: map[string]*schema{}}
	for _, m := range withParts(messages...) {
		root.Definitions[string(m.Name())] = a.object(m)
	}
	return root
}

func (a api) agentConfigSchema() string {
	root := a.document("An Outlast agent's config", []message{agentConfig})
	root.AllOf = []*schema{refTo(agentConfig)}
	return root.text()
}

// manifestSchema picks a kind's fields by `if`, so that an editor reports a mistake against that kind alone.
func (a api) manifestSchema() string {
	root := a.document("An Outlast manifest", kinds())
	header := a.object(definition).Properties
	chooser := &schema{Type: []string{"object", "null"}, Properties: header, Required: []string{"kind"}}
	for _, kind := range kinds() {
		name := string(kind.Name())
		own := root.Definitions[name]
		maps.Copy(own.Properties, header)
		if name != "Installation" {
			own.Required = []string{"name"}
		}
		isKind := &schema{Type: []string{"object"}, Properties: map[string]*schema{"kind": {Enum: []string{name}}}, Required: []string{"kind"}}
		chooser.AllOf = append(chooser.AllOf, &schema{If: isKind, Then: refTo(kind)})
	}
	root.Definitions[string(definition.Name())] = chooser
	root.If, root.Then, root.Else = of("array"), &schema{Items: refTo(definition)}, refTo(definition)
	return root.text()
}

func (a api) object(m message) *schema {
	s := &schema{Description: a.comment(m), Type: []string{"object", "null"}, Properties: map[string]*schema{}, Others: json.RawMessage("false")}
	for _, f := range manifest.FieldsOf(m) {
		property := valueOf(itemOf(f))
		switch {
		case f.IsMap():
			property = &schema{Type: []string{"object", "null"}, Others: json.RawMessage(property.text())}
		case f.FullName() == "outlast.v1.SurveyQuestion.choices":
			property = &schema{Type: []string{"array", "string"}, Items: property}
		case f.IsList():
			property = &schema{Type: []string{"array", "null"}, Items: property}
		case property.Ref != "":
			// Beside a $ref, draft 7 reads nothing.
			property = &schema{AllOf: []*schema{property}}
		}
		property.Description = a.comment(f)
		s.Properties[string(f.Name())] = property
	}
	if m == secret {
		// The list is a multiselect's default.
		s.Type, s.MaxProperties = append(s.Type, "string", "number", "boolean", "array"), 1
	}
	return s
}

func valueOf(f field) *schema {
	switch {
	case f.Message() != nil:
		return refTo(f.Message())
	case manifest.IsVariables(f):
		return of("object", "string", "null")
	case manifest.IsSeconds(f):
		return &schema{Type: []string{"integer", "string"}, Pattern: `^([0-9.]+ ?[dhms] ?)+$`}
	case f.Enum() != nil:
		words := &schema{}
		for _, value := range valuesOf(f.Enum()) {
			words.Enum = append(words.Enum, wordFor(value))
		}
		return words
	case f.Kind() == protoreflect.BoolKind:
		// Editors read YAML 1.2, in which these are text.
		return &schema{Type: []string{"boolean", "string"}, Pattern: "^(yes|no|on|off)$"}
	case f.Kind() == protoreflect.StringKind:
		// Text is kept as written, whatever YAML takes it for.
		return of("string", "number", "boolean")
	case f.Kind() == protoreflect.DoubleKind:
		return of("number")
	default:
		return of("integer")
	}
}

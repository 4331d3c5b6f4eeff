package apijson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// Unmarshal replaces m with what data holds. Blank data is an empty message. A field that holds
// variables takes an object, whose text is kept exactly, or a string of JSON or YAML, or null;
// whoever uses the variables checks them. An error is fit to show to the sender.
func Unmarshal(data []byte, m proto.Message) error {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if len(bytes.TrimSpace(data)) == 0 {
		proto.Reset(m)
		return nil
	}
	if err := checkSyntax(data); err != nil {
		return err
	}
	message := m.ProtoReflect().Descriptor()
	standard, err := rewrite(data, message, accept)
	if err != nil {
		return err
	}
	if err = protojson.Unmarshal(standard, m); err == nil {
		return nil
	}
	// protojson does not say where in the message the fault lies, so ask it about each value alone.
	if _, fault := rewrite(standard, message, probe); fault != nil {
		return fault
	}
	return errors.New(withoutNoise(err))
}

func checkSyntax(data []byte) error {
	if !utf8.Valid(data) {
		return errors.New("the JSON is not UTF-8; send it as UTF-8")
	}
	if json.Valid(data) {
		return nil
	}
	err := json.Unmarshal(data, new(json.RawMessage))
	line := 1
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line += bytes.Count(data[:syntax.Offset-1], []byte("\n"))
	}
	return fmt.Errorf(`line %d is not valid JSON: %w; send one object, such as {"name": "value"}`, line, err)
}

func accept(field protoreflect.FieldDescriptor, path string, raw []byte) ([]byte, error) {
	if field.Message() == valueType {
		return acceptValue(field, path, raw)
	}
	if raw[0] == '{' && holdsVariables(field) {
		return json.Marshal(string(raw))
	}
	return raw, nil
}

func probe(field protoreflect.FieldDescriptor, path string, raw []byte) ([]byte, error) {
	layout := `{%q:%s}`
	if field.IsList() {
		layout = `{%q:[%s]}`
	}
	alone := fmt.Appendf(nil, layout, field.Name(), raw)
	if string(raw) == "null" || protojson.Unmarshal(alone, dynamicpb.NewMessage(field.ContainingMessage())) != nil {
		return nil, wrongValue(path, describe(field), raw)
	}
	return raw, nil
}

// describe says what a field takes.
func describe(field protoreflect.FieldDescriptor) string {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return "true or false"
	case protoreflect.StringKind:
		if holdsVariables(field) {
			return "an object, or a string of JSON or YAML"
		}
		return "a string"
	case protoreflect.BytesKind:
		return "a string of base64"
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return "a number"
	case protoreflect.Int32Kind:
		return "a whole number of up to 32 bits"
	case protoreflect.EnumKind:
		var words []string
		for values, i := field.Enum().Values(), 1; i < values.Len(); i++ {
			words = append(words, string(values.Get(i).Name()))
		}
		return "one of " + strings.Join(words, ", ")
	case protoreflect.MessageKind:
		if field.Message().Name() == "Timestamp" {
			return `a time such as "2030-01-31T08:00:00Z"`
		}
		return "a " + string(field.Message().FullName())
	}
	return "a whole number"
}

// quoteLimit is how many characters of the sender's text an error repeats.
const quoteLimit = 60

func wrongValue(path, want string, raw []byte) error {
	subject := "the JSON"
	if path != "" {
		subject = fmt.Sprintf("%q", path)
	}
	// A list or an object may be long, and may hold secrets.
	got := fmt.Sprintf("%.*s", quoteLimit, bytes.TrimSpace(raw))
	switch got[0] {
	case '[':
		got = "a list"
	case '{':
		got = "an object"
	}
	return fmt.Errorf("%s must be %s, not %s", subject, want, got)
}

func unknownField(message protoreflect.MessageDescriptor, path, name string) error {
	name = strings.ToLower(fmt.Sprintf("%.*s", quoteLimit, name))
	var names []string
	remedy, nearest := "", len(name)/3+2
	for fields, i := message.Fields(), 0; i < fields.Len(); i++ {
		known := string(fields.Get(i).Name())
		names = append(names, known)
		if distance := levenshtein.ComputeDistance(name, known); distance < nearest {
			remedy, nearest = fmt.Sprintf("did you mean %q?", known), distance
		}
	}
	switch {
	case len(names) == 0:
		remedy = "remove it"
	case remedy == "":
		remedy = "the fields are " + strings.Join(names, ", ")
	}
	return fmt.Errorf("unknown field %.*q; %s", 2*quoteLimit, path, remedy)
}

// Package apijson is the JSON of the REST API and of `outlast -o json`.
//
// It is protobuf's JSON with snake_case names and default values shown, with four changes: 64-bit
// integers are numbers, an enum at its unspecified value is left out, a field that holds
// variables is an object, and a Value is its text.
package apijson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/internal/vars"
)

// Ansible wrote this field as JSON. It is no set of variables, and has none of their limits.
const eventData protoreflect.FullName = "outlast.v1.Event.event_data"

// Marshal writes m on one line. Equal messages give equal bytes.
func Marshal(m proto.Message) ([]byte, error) {
	data, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(m)
	if err != nil {
		return nil, fmt.Errorf("write JSON: %s", withoutNoise(err))
	}
	return rewrite(data, m.ProtoReflect().Descriptor(), show)
}

func show(field protoreflect.FieldDescriptor, _ string, raw []byte) ([]byte, error) {
	if field.Message() == valueType {
		return showValue(raw)
	}
	switch field.Kind() {
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return bytes.Trim(raw, `"`), nil
	case protoreflect.EnumKind:
		if isSingular(field) && bytes.HasSuffix(raw, []byte(`_unspecified"`)) {
			return nil, nil
		}
	case protoreflect.MessageKind:
		return compact(raw)
	}
	if holdsVariables(field) {
		return showVariables(field, raw)
	}
	return raw, nil
}

func showVariables(field protoreflect.FieldDescriptor, quoted []byte) ([]byte, error) {
	var text string
	if err := json.Unmarshal(quoted, &text); err != nil {
		return nil, err
	}
	if field.FullName() == eventData && strings.HasPrefix(text, "{") {
		if object, err := compact([]byte(text)); err == nil {
			return object, nil
		}
	}
	if set, err := vars.Parse(text); err == nil {
		return set.JSON(), nil
	}
	// Text that cannot be read is shown as it is, and does not hide the rest of the message.
	return quoted, nil
}

func compact(raw []byte) ([]byte, error) {
	var out bytes.Buffer
	err := json.Compact(&out, raw)
	return out.Bytes(), err
}

package apijson

import (
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var valueType = (*outlastv1.Value)(nil).ProtoReflect().Descriptor()

// showValue writes a Value's text as a string, and any other Value with only the field that it has.
func showValue(raw []byte) ([]byte, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(raw, &members); err != nil {
		return nil, err
	}
	if text, ok := members["value"]; ok {
		return text, nil
	}
	for name, member := range members {
		if string(member) == `""` {
			delete(members, name)
		}
	}
	return json.Marshal(members)
}

// acceptValue takes what a manifest does. Its error quotes nothing, as any part may be the secret.
func acceptValue(field protoreflect.FieldDescriptor, path string, raw []byte) ([]byte, error) {
	wrong := fmt.Errorf(`%q must be a string, or an object with "value" or "lookup"`, path)
	if raw[0] == '{' {
		if protojson.Unmarshal(raw, &outlastv1.Value{}) == nil {
			return raw, nil
		}
		var source struct{ Lookup json.RawMessage }
		if json.Unmarshal(raw, &source) == nil && len(source.Lookup) > 0 && source.Lookup[0] == '{' {
			if _, err := leafFunc(probe).message(valueType.Fields().ByName("lookup").Message(), path+".lookup", source.Lookup); err != nil {
				return nil, err
			}
		}
		return nil, wrong
	}
	items := []json.RawMessage{raw}
	if raw[0] == '[' && field.FullName() == "outlast.v1.SurveyQuestion.default" {
		if items = nil; json.Unmarshal(raw, &items) != nil {
			return nil, wrong
		}
	}
	lines := make([]string, len(items))
	for i, item := range items {
		if strings.ContainsRune("[{n", rune(item[0])) {
			return nil, wrong
		} else if json.Unmarshal(item, &lines[i]) != nil {
			lines[i] = string(item) // a number or a boolean, as it was written
		}
	}
	return json.Marshal(map[string]string{"value": strings.Join(lines, "\n")})
}

package apijson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A leafFunc translates one value that has no fields of its own. Nil leaves the field out.
type leafFunc func(field protoreflect.FieldDescriptor, path string, raw []byte) ([]byte, error)

// rewrite translates between protojson's JSON and ours. It follows valid JSON along a message's
// fields, checks its shape, and leaves the rest to leaf.
func rewrite(data []byte, message protoreflect.MessageDescriptor, leaf leafFunc) ([]byte, error) {
	if isWellKnown(message) {
		return compact(data)
	}
	return leaf.message(message, "", data)
}

func (leaf leafFunc) message(message protoreflect.MessageDescriptor, path string, raw []byte) ([]byte, error) {
	// given holds the path of each field seen, under the field or the oneof that it fills.
	given := map[protoreflect.Descriptor]string{}
	return mapMembers(path, raw, '{', func(name string, member []byte) ([]byte, error) {
		at := name
		if path != "" {
			at = path + "." + name
		}
		field := message.Fields().ByTextName(name)
		if field == nil {
			field = message.Fields().ByJSONName(name)
		}
		if field == nil {
			return nil, unknownField(message, at, name)
		}
		if string(member) == "null" {
			return nil, nil
		}
		var slot protoreflect.Descriptor = field
		if oneof := field.ContainingOneof(); oneof != nil {
			slot = oneof
		}
		if earlier, taken := given[slot]; taken {
			return nil, fmt.Errorf("both %q and %q are given; keep one", earlier, at)
		}
		given[slot] = at
		return leaf.field(field, at, member)
	})
}

func (leaf leafFunc) field(field protoreflect.FieldDescriptor, path string, raw []byte) ([]byte, error) {
	// Text in place of a list or an object may be a secret that belongs inside it.
	if raw[0] == '"' && (!isSingular(field) || field.Message() != valueType) && secret.MayLieIn(field) {
		return nil, fmt.Errorf("%q must be a list or an object, not a string", path)
	}
	if isSingular(field) {
		return leaf.single(field, path, raw)
	}
	opener := byte('[')
	if field.IsMap() {
		opener, field = '{', field.MapValue()
	}
	return mapMembers(path, raw, opener, func(name string, member []byte) ([]byte, error) {
		return leaf.single(field, path+"["+name+"]", member)
	})
}

func (leaf leafFunc) single(field protoreflect.FieldDescriptor, path string, raw []byte) ([]byte, error) {
	if message := field.Message(); message != nil && !isWellKnown(message) && message != valueType {
		return leaf.message(message, path, raw)
	}
	return leaf(field, path, raw)
}

// mapMembers rebuilds an object or a list, in order, from what change makes of each member. A
// list's members are named by their index.
func mapMembers(path string, raw []byte, opener byte, change func(name string, member []byte) ([]byte, error)) ([]byte, error) {
	closer, shape := byte(']'), "a list"
	if opener == '{' {
		closer, shape = '}', "an object"
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if first, err := decoder.Token(); err != nil || first != json.Delim(opener) {
		return nil, wrongValue(path, shape, raw)
	}
	out := append(make([]byte, 0, len(raw)), opener)
	for index := 0; decoder.More(); index++ {
		name, label := strconv.Itoa(index), []byte(nil)
		if opener == '{' {
			start := decoder.InputOffset()
			key, err := decoder.Token()
			if err != nil {
				return nil, err
			}
			name, _ = key.(string)
			label = bytes.TrimLeft(raw[start:decoder.InputOffset()], ", \t\r\n")
		}
		var member json.RawMessage
		if err := decoder.Decode(&member); err != nil {
			return nil, err
		}
		changed, err := change(name, member)
		if err != nil {
			return nil, err
		}
		if changed == nil {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		if label != nil {
			out = append(append(out, label...), ':')
		}
		out = append(out, changed...)
	}
	return append(out, closer), nil
}

// isWellKnown picks out the messages, such as Timestamp, that have a JSON form of their own.
func isWellKnown(message protoreflect.MessageDescriptor) bool {
	return message.FullName().Parent() == "google.protobuf"
}

func isSingular(field protoreflect.FieldDescriptor) bool {
	return field.Cardinality() != protoreflect.Repeated && !field.ContainingMessage().IsMapEntry()
}

func holdsVariables(field protoreflect.FieldDescriptor) bool {
	return field.Kind() == protoreflect.StringKind && proto.GetExtension(field.Options(), outlastv1.E_Variables) == true
}

// protojson's positions are in JSON that the user never saw. Its spaces vary on purpose.
var protojsonNoise = regexp.MustCompile(`^proto:[\pZ]*(syntax error )?(\(line \d+:\d+\): )?`)

func withoutNoise(err error) string { return protojsonNoise.ReplaceAllString(err.Error(), "") }

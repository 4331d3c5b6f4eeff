package manifest

import (
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// FieldsOf returns the fields that a manifest may write, in the proto's order.
func FieldsOf(message protoreflect.MessageDescriptor) []protoreflect.FieldDescriptor {
	var fields []protoreflect.FieldDescriptor
	for i := range message.Fields().Len() {
		if field := message.Fields().Get(i); field.ContainingOneof() != specs && field.Kind() != protoreflect.BytesKind {
			fields = append(fields, field)
		}
	}
	return fields
}

// fieldIndex holds the fields of every message that a definition or a file of settings can contain, by their folded names.
var fieldIndex = sync.OnceValue(func() map[protoreflect.FullName]map[string]protoreflect.FieldDescriptor {
	index := map[protoreflect.FullName]map[string]protoreflect.FieldDescriptor{}
	var add func(message protoreflect.MessageDescriptor)
	add = func(message protoreflect.MessageDescriptor) {
		if message == nil || index[message.FullName()] != nil {
			return
		}
		index[message.FullName()] = map[string]protoreflect.FieldDescriptor{}
		for _, field := range FieldsOf(message) {
			index[message.FullName()][fold(string(field.Name()))] = field
		}
		for i := range message.Fields().Len() {
			add(message.Fields().Get(i).Message())
		}
	}
	add(definitionType)
	add((*outlastv1.AgentConfig)(nil).ProtoReflect().Descriptor())
	return index
})

func findField(message protoreflect.MessageDescriptor, folded string) protoreflect.FieldDescriptor {
	return fieldIndex()[message.FullName()][folded]
}

var approvalType = (*outlastv1.ApprovalStep)(nil).ProtoReflect().Descriptor()

// leftovers are the folded keys that AWX's own pages leave in its exports. They mean nothing.
var leftovers = map[protoreflect.Name][]string{"SurveyQuestion": {"newquestion", "formattedchoices"}}

// emptyIsUnset tells whether "" can only mean that a field has no value, as in AWX's exports.
func emptyIsUnset(field protoreflect.FieldDescriptor) bool {
	switch {
	case field.ContainingMessage().IsMapEntry(), field.Message() == approvalType, isAnswer(field):
		return false
	case field.Cardinality() == protoreflect.Repeated:
		return true
	}
	return field.Kind() != protoreflect.StringKind
}

func IsVariables(field protoreflect.FieldDescriptor) bool {
	return proto.GetExtension(field.Options(), outlastv1.E_Variables).(bool)
}

func IsSeconds(field protoreflect.FieldDescriptor) bool {
	return proto.GetExtension(field.Options(), outlastv1.E_Seconds).(bool)
}

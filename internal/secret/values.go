package secret

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Hidden is shown in place of a secret. Given as one, it stands for what is stored.
const Hidden = "$encrypted$"

// Values yields every Value of a definition with its path in a manifest, such as inputs.password.
func Values(def *outlastv1.Definition) iter.Seq2[string, *outlastv1.Value] {
	return func(yield func(string, *outlastv1.Value) bool) {
		for at, value := range places(def) {
			if !yield(at.path[1:], value) {
				return
			}
		}
	}
}

// Counterparts returns, for the path of each of a definition's Values, the one that an earlier version had for the
// same thing. A survey's question is known by its variable and a node by its id, wherever they have moved.
func Counterparts(def, old *outlastv1.Definition) map[string]*outlastv1.Value {
	had, found := map[string]*outlastv1.Value{}, map[string]*outlastv1.Value{}
	for at, value := range places(old) {
		had[at.identity] = value
	}
	for at := range places(def) {
		found[at.path[1:]] = had[at.identity]
	}
	return found
}

// Shown returns a stored definition as an answer may have it.
func Shown(def *outlastv1.Definition) *outlastv1.Definition {
	shown := proto.CloneOf(def)
	for _, value := range places(shown) {
		if value.Sealed != nil {
			value.Value, value.Sealed = new(Hidden), nil
		}
	}
	return shown
}

// A place names a list's items by position in its path, and by name in its identity.
type place struct{ path, identity string }

func (p place) field(name string) place { return place{p.path + "." + name, p.identity + "." + name} }

func (p place) item(position int, item protoreflect.Message) place {
	name := fmt.Sprint(position)
	switch named := item.Interface().(type) {
	case *outlastv1.SurveyQuestion:
		name = named.Variable
	case *outlastv1.WorkflowTemplateNode:
		name = named.Id
	}
	return place{fmt.Sprintf("%s[%d]", p.path, position), fmt.Sprintf("%s[%q]", p.identity, name)}
}

func places(def *outlastv1.Definition) iter.Seq2[place, *outlastv1.Value] {
	return func(yield func(place, *outlastv1.Value) bool) {
		// A manifest is flat, so the spec adds nothing to a path.
		header := def.ProtoReflect()
		if spec := header.WhichOneof(header.Descriptor().Oneofs().ByName("spec")); spec != nil {
			walk(header.Get(spec).Message(), place{}, yield)
		}
	}
}

func walk(message protoreflect.Message, outer place, yield func(place, *outlastv1.Value) bool) (more bool) {
	if value, ok := message.Interface().(*outlastv1.Value); ok {
		return yield(outer, value)
	}
	more = true
	for fields, i := message.Descriptor().Fields(), 0; more && i < fields.Len(); i++ {
		field := fields.Get(i)
		if field.Message() == nil || field.IsMap() && field.MapValue().Message() == nil || !message.Has(field) {
			continue
		}
		switch at, held := outer.field(string(field.Name())), message.Get(field); {
		case field.IsList():
			for j := 0; more && j < held.List().Len(); j++ {
				item := held.List().Get(j).Message()
				more = walk(item, at.item(j, item), yield)
			}
		case field.IsMap():
			items := map[string]protoreflect.Message{}
			for name, item := range held.Map().Range {
				items[name.String()] = item.Message()
			}
			for _, name := range slices.Sorted(maps.Keys(items)) {
				more = more && walk(items[name], at.field(name), yield)
			}
		default:
			more = walk(held.Message(), at, yield)
		}
	}
	return more
}

var valueType = (*outlastv1.Value)(nil).ProtoReflect().Descriptor()

// MayLieIn tells whether a field is a Value or can hold one. An error must not quote what was given for such a field.
func MayLieIn(field protoreflect.FieldDescriptor) bool {
	if field.Message() == nil {
		return false
	}
	seen := map[protoreflect.MessageDescriptor]bool{nil: true}
	var search func(protoreflect.MessageDescriptor) bool
	search = func(message protoreflect.MessageDescriptor) bool {
		if message == valueType || seen[message] {
			return message == valueType
		}
		seen[message] = true
		for i := range message.Fields().Len() {
			if search(message.Fields().Get(i).Message()) {
				return true
			}
		}
		return false
	}
	return search(field.Message())
}

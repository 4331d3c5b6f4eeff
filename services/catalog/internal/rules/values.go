package rules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// maxVariables bounds the variables of one apply once their aliases are written out. It is twice a
// manifest's limit, as the stored form quotes what YAML need not.
const maxVariables = 32 << 20

// checkValues applies the rules that hold for every field of a type, and puts variables in their
// stored form, for which it takes room.
func (d *draft) checkValues(room *int) {
	v := valueChecker{d, room}
	v.message(d.def.ProtoReflect(), "")
}

type valueChecker struct {
	*draft
	room *int
}

func (v valueChecker) message(message protoreflect.Message, prefix string) {
	if len(message.GetUnknown()) > 0 {
		v.fail(strings.TrimSuffix(prefix, "."), "has a field that this server does not know, and would ignore; upgrade the server")
	}
	prompts := v.prompts(message, prefix)
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if !message.Has(field) {
			continue
		}
		path, value := prefix+string(field.Name()), message.Get(field)
		switch {
		case field.ContainingOneof() != nil && field.ContainingOneof().Name() == "spec":
			v.message(value.Message(), prefix) // A manifest is flat.
		case isAmong(field, prompts):
		case field.IsList():
			for j := range value.List().Len() {
				v.value(field, value.List().Get(j), fmt.Sprintf("%s[%d]", path, j))
			}
		case field.IsMap():
			values := map[string]protoreflect.Value{}
			for key, item := range value.Map().Range {
				values[key.String()] = item
			}
			for _, key := range slices.Sorted(maps.Keys(values)) {
				v.value(field.MapValue(), values[key], path+"."+key)
			}
		case proto.GetExtension(field.Options(), outlastv1.E_Variables).(bool):
			message.Set(field, protoreflect.ValueOfString(v.variables(value.String(), path)))
		default:
			v.value(field, value, path)
		}
	}
}

// prompts checks the fields that have the name of a prompt, in whichever message, as a launch would.
func (v valueChecker) prompts(message protoreflect.Message, prefix string) *storev1.Prompts {
	prompts := prompt.Of(message.Interface())
	for _, problem := range prompt.Problems(prompts) {
		v.fail(prefix+problem.Field, "%s", problem.Text)
	}
	if prompt.LiftsLimit(prompts, "") {
		v.fail(prefix+"limit", "names no host, so it would reach them all; name some, or give `all` if you mean that")
	}
	v.checkRepeats(prefix+"labels", prompts.GetLabels())
	v.checkRepeats(prefix+"instance_groups", prompts.GetInstanceGroups())
	return prompts
}

func isAmong(field protoreflect.FieldDescriptor, prompts *storev1.Prompts) bool {
	same := prompts.ProtoReflect().Descriptor().Fields().ByName(field.Name())
	return same != nil && prompts.ProtoReflect().Has(same)
}

func (v valueChecker) value(field protoreflect.FieldDescriptor, value protoreflect.Value, path string) {
	switch field.Kind() {
	case protoreflect.MessageKind:
		v.message(value.Message(), path+".")
	case protoreflect.Int32Kind, protoreflect.Int64Kind:
		if value.Int() < 0 {
			v.fail(path, "%d is negative; give 0 or more, or leave it out", value.Int())
		}
	case protoreflect.EnumKind:
		if field.Enum().Values().ByNumber(value.Enum()) == nil {
			v.fail(path, "this server does not know the value %d; upgrade the server", value.Enum())
		}
	case protoreflect.StringKind:
		if strings.ContainsRune(value.String(), 0) {
			v.fail(path, "holds a NUL character, which no program can be given; remove it")
		}
	}
}

func (v valueChecker) variables(text, path string) string {
	if *v.room < 0 {
		return ""
	}
	set, err := vars.Parse(text)
	if _, syntax := errors.AsType[*vars.SyntaxError](err); err != nil && !syntax {
		*v.room -= vars.MaxBytes
	}
	text = set.Text()
	*v.room -= len(text)
	if err != nil {
		v.fail(path, "%v", err)
	} else if *v.room < 0 {
		v.fail(path, "the variables of this apply take more than %d MiB together; apply it in parts", maxVariables>>20)
	}
	return text
}

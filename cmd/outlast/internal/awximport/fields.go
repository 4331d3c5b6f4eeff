package awximport

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/vars"
)

// fields are those of one object in the export. To read one takes it out, and one of the wrong type refuses the draft.
type fields struct {
	owner *draft
	// path leads to the object from its item, with no positions, and ends in a dot.
	path string
	left map[string]json.RawMessage
}

// open reads an object, and has the draft report what is left of it. `related` is flattened, as in "related.labels".
func (d *draft) open(raw json.RawMessage, path string) *fields {
	f := &fields{owner: d, path: path}
	if raw != nil && json.Unmarshal(raw, &f.left) != nil {
		d.refuse(unreadable, "%s is not an object", strings.TrimSuffix(path, "."))
	}
	var related map[string]json.RawMessage
	f.decode("related", &related, "an object")
	for name, value := range related {
		f.left["related."+name] = value
	}
	f.skip("natural_key")
	d.opened = append(d.opened, f)
	return f
}

// skip is for fields that say nothing which is not said elsewhere.
func (f *fields) skip(names ...string) {
	for _, name := range names {
		delete(f.left, name)
	}
}

// has reports whether a field is there and not null.
func (f *fields) has(name string) bool { return f.lists(name) && string(f.left[name]) != "null" }

// lists reports whether a field is there at all. An export omits a reference that it could not read.
func (f *fields) lists(name string) bool { return f.left[name] != nil }

func (f *fields) take(name string) json.RawMessage {
	defer delete(f.left, name)
	return f.left[name]
}

func (f *fields) decode(name string, into any, wanted string) {
	if raw := f.take(name); raw != nil && json.Unmarshal(raw, into) != nil {
		f.wrong(name, wanted)
	}
}

func (f *fields) wrong(name, wanted string) {
	f.owner.refuse(unreadable, "%.80s is not %s", f.path+name, wanted)
}

func (f *fields) text(name string) string {
	var text word
	f.decode(name, &text, "text")
	return string(text)
}

func (f *fields) flag(name string) bool {
	switch strings.ToLower(f.text(name)) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off", "":
	default:
		f.wrong(name, "true or false")
	}
	return false
}

// texts also takes one text, as a list of one.
func (f *fields) texts(name string) (texts []string) {
	var words []word
	if f.has(name) && f.left[name][0] == '[' {
		f.decode(name, &words, "a list of text")
	} else if text := f.text(name); text != "" {
		return []string{text}
	}
	for _, text := range words {
		texts = append(texts, string(text))
	}
	return texts
}

func (f *fields) number(name string) *float64 {
	text := f.text(name)
	if text == "" {
		return nil
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		f.wrong(name, "a number")
	}
	return &number
}

var secretName = regexp.MustCompile(`(?i)(^|_)(pass|passwd|password|secret|secret_key|api_key|token)$`)

// variables are an object, or JSON or YAML text.
func (f *fields) variables(name string) vars.Set {
	text := string(f.left[name])
	if strings.HasPrefix(text, "{") {
		f.skip(name)
	} else {
		text = f.text(name)
	}
	set, err := vars.Parse(text)
	if err != nil {
		f.owner.refuse(unreadable, "%s: %v", f.path+name, err)
	}
	for variable, value := range set.Filter(secretName.MatchString).All() {
		if text, _ := value.AsText(); text != "" && text != secret.Hidden && !jinjaTag.MatchString(text) {
			f.owner.note(clearSecrets, "%.80q in %s", variable, f.path+name)
		}
	}
	return set
}

func (f *fields) object(name string) *fields {
	if string(f.left[name]) == `""` {
		f.skip(name)
	}
	return f.owner.open(f.take(name), f.path+name+".")
}

func (f *fields) objects(name string) (objects []*fields) {
	var items []json.RawMessage
	f.decode(name, &items, "a list")
	for _, raw := range items {
		objects = append(objects, f.owner.open(raw, f.path+name+"."))
	}
	return objects
}

func (f *fields) reference(name string) (ref *naturalKey) {
	if f.decode(name, &ref, "a natural key"); ref.name() == "" {
		return nil
	}
	return ref
}

func (f *fields) references(name string) (refs []*naturalKey) {
	if f.lists(name) && !f.has(name) {
		f.owner.note(unreadableList, "%s", f.path+name)
	}
	f.decode(name, &refs, "a list of natural keys")
	return refs
}

func (f *fields) remaining() []string { return slices.Sorted(maps.Keys(f.left)) }

// copyTo sets the fields of a message that have the same names and meanings in AWX.
func (f *fields) copyTo(to proto.Message, names ...protoreflect.Name) {
	message := to.ProtoReflect()
	for _, name := range names {
		field, name := message.Descriptor().Fields().ByName(name), string(name)
		if !f.has(name) || field.Kind() != protoreflect.StringKind && string(f.left[name]) == `""` {
			f.skip(name)
			continue
		}
		switch field.Kind() {
		case protoreflect.BoolKind:
			message.Set(field, protoreflect.ValueOfBool(f.flag(name)))
		case protoreflect.Int32Kind:
			number, err := strconv.ParseInt(strings.TrimSuffix(f.text(name), ".0"), 10, 32)
			if err != nil {
				f.wrong(name, "a whole number")
			} else if name == "timeout" {
				number = max(number, 0) // For AWX a negative one is no limit.
			}
			message.Set(field, protoreflect.ValueOfInt32(int32(number)))
		case protoreflect.EnumKind:
			text := f.text(name)
			if value := field.Enum().Values().ByName(protoreflect.Name(text)); value != nil {
				message.Set(field, protoreflect.ValueOfEnum(value.Number()))
			} else {
				f.owner.refuse(unsupported, "%s is %.80q", f.path+name, text)
			}
		default:
			message.Set(field, protoreflect.ValueOfString(f.text(name)))
		}
	}
}

var blank = regexp.MustCompile(`^(null|false|"?0(\.0)?"?|""|"---(\\n)*"|"\{\}"|\[\s*\]|\{\s*\})$`)

// matters tells a value from those with which AWX says that there is none.
func matters(raw json.RawMessage) bool { return raw != nil && !blank.Match(raw) }

package manifest

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/internal/suggest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var (
	definitionType = (*outlastv1.Definition)(nil).ProtoReflect().Descriptor()
	kindType       = outlastv1.DefinitionKind(0).Descriptor()
	specs          = definitionType.Oneofs().ByName("spec")
)

// specField returns the field of a Definition that describes a kind, or nil. The two share a name,
// unless a field of every definition has taken it.
func specField(kind outlastv1.DefinitionKind) protoreflect.FieldDescriptor {
	if kind == outlastv1.DefinitionKind_organization {
		return specs.Fields().ByName("organization_settings")
	}
	return specs.Fields().ByName(protoreflect.Name(kind.String()))
}

// KindOf returns the kind that follows from a definition's spec, or 0 if it has none.
func KindOf(def *outlastv1.Definition) outlastv1.DefinitionKind {
	for number := range outlastv1.DefinitionKind_name {
		if field := specField(outlastv1.DefinitionKind(number)); field != nil && def.ProtoReflect().Has(field) {
			return outlastv1.DefinitionKind(number)
		}
	}
	return 0
}

// KindName returns a kind as a manifest writes it, such as "JobTemplate".
func KindName(kind outlastv1.DefinitionKind) string {
	if field := specField(kind); field != nil {
		return string(field.Message().Name())
	}
	return "Definition"
}

// ParseKind reads a kind in any letter case, singular or plural, with or without separators:
// JobTemplate, job_template and job-templates are one kind.
func ParseKind(word string) (outlastv1.DefinitionKind, error) {
	var names []string
	for i := 1; i < kindType.Values().Len(); i++ {
		kind := outlastv1.DefinitionKind(kindType.Values().Get(i).Number())
		singular := fold(KindName(kind))
		plural := singular + "s"
		if stem, ok := strings.CutSuffix(singular, "y"); ok {
			plural = stem + "ies"
		}
		if folded := fold(word); folded == singular || folded == plural {
			return kind, nil
		}
		names = append(names, KindName(kind))
	}
	if remedy, ok := awxKinds[strings.TrimSuffix(fold(word), "s")]; ok {
		return 0, fmt.Errorf("unknown kind %.80q; %s", word, remedy)
	}
	return 0, fmt.Errorf("unknown kind %.80q; %s", word, suggest.Or(useOneOf(names), strings.TrimSuffix(fold(word), "s"), slices.Values(names)))
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold gives the spellings of one keyword the same form.
func fold(keyword string) string {
	return strings.ToLower(separators.Replace(keyword))
}

func useOneOf(words []string) string {
	return "use one of " + strings.Join(words, ", ")
}

package manifest

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/suggest"
)

var (
	definitionType = (*outlastv1.Definition)(nil).ProtoReflect().Descriptor()
	kindType       = outlastv1.DefinitionKind(0).Descriptor()
	specs          = definitionType.Oneofs().ByName("spec")
)

// specField returns the field of a Definition that describes a kind, or nil. The two share a name.
func specField(kind outlastv1.DefinitionKind) protoreflect.FieldDescriptor {
	return specs.Fields().ByName(protoreflect.Name(kind.String()))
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

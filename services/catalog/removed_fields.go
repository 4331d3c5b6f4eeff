package catalog

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// removedFields is only for the kinds that gather unrelated settings, where a manifest about one of them is apt to
// leave out the others by mistake.
func removedFields(old, def *outlastv1.Definition) []string {
	switch {
	case def.GetInstallation() != nil:
		return unsetSince(old.GetInstallation().ProtoReflect(), def.GetInstallation().ProtoReflect(), "")
	case def.GetOrganizationSettings() != nil:
		return unsetSince(old.GetOrganizationSettings().ProtoReflect(), def.GetOrganizationSettings().ProtoReflect(), "")
	}
	return nil
}

func unsetSince(before, after protoreflect.Message, prefix string) (paths []string) {
	fields := before.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		switch path := prefix + field.TextName(); {
		case !before.Has(field):
		case !after.Has(field):
			paths = append(paths, path)
		case field.Message() != nil && field.Cardinality() != protoreflect.Repeated:
			paths = append(paths, unsetSince(before.Get(field).Message(), after.Get(field).Message(), path+".")...)
		}
	}
	return paths
}

package catalog

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/credential"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// builtIn returns a credential type that exists without a record, or nil.
func builtIn(kind outlastv1.DefinitionKind, name string) *outlastv1.Definition {
	if kind != outlastv1.DefinitionKind_credential_type {
		return nil
	}
	return credential.BuiltIn(name)
}

// addBuiltIns lists them as if they were stored, if their kind is the one asked for.
func addBuiltIns(records map[record.Ref]*storev1.Definition, kind outlastv1.DefinitionKind) {
	if kind != outlastv1.DefinitionKind_credential_type {
		return
	}
	for _, name := range credential.BuiltInNames() {
		body, _ := proto.Marshal(credential.BuiltIn(name)) // Only text that is not UTF-8 could fail.
		records[definition.RefTo(kind, "", name)] = &storev1.Definition{Body: &storev1.Content{Place: &storev1.Content_Inline{Inline: body}}}
	}
}

func refuseBuiltIn(kind outlastv1.DefinitionKind, name string) error {
	if def := builtIn(kind, name); def != nil {
		return status.Errorf(codes.FailedPrecondition, "the credential type %q is built in, and cannot be deleted", def.Name)
	}
	return nil
}

package apijson

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

type schema struct {
	Type       string
	Items      *schema
	Properties map[string]schema
}

func TestOpenAPIDescribesWhatMarshalWrites(t *testing.T) {
	data, err := os.ReadFile("../../docs/openapi.swagger.json")
	require.NoError(t, err)
	var document struct{ Definitions map[string]schema }
	require.NoError(t, json.Unmarshal(data, &document))
	require.Contains(t, document.Definitions, "Job")

	for name, definition := range document.Definitions {
		// Enums and the error's messages are not found, and need no check.
		message, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("outlast.v1." + name))
		if err != nil {
			continue
		}
		for fields, i := message.Descriptor().Fields(), 0; i < fields.Len(); i++ {
			field := fields.Get(i)
			property, found := definition.Properties[string(field.Name())]
			require.True(t, found, "%s is missing: run `make generate`", field.FullName())
			if field.IsList() {
				require.Equal(t, "array", property.Type, field.FullName())
				property = *property.Items
			}
			switch {
			case holdsVariables(field):
				assert.Equal(t, "object", property.Type, "add %s to proto/outlast/v1/openapi.yaml", field.FullName())
			case field.Kind() == protoreflect.Int64Kind:
				assert.Equal(t, "integer", property.Type, field.FullName())
			}
		}
	}
}

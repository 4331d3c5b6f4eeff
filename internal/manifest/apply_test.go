package manifest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestARequestThatIsTooLargeLosesItsLinesFirst(t *testing.T) {
	bundle, err := readText("kind: JobTemplate\nname: j\ncommand:\n" + strings.Repeat("- a\n", 100))
	require.NoError(t, err)
	doc := bundle.documents[0].Document
	request := &outlastv1.ApplyRequest{Documents: []*outlastv1.Document{doc}}
	require.NoError(t, fit(request, proto.Size(request)))
	assert.NotEmpty(t, doc.FieldLines)
	require.NoError(t, fit(request, proto.Size(request)-1))
	assert.Empty(t, doc.FieldLines)

	bare := proto.Size(request)
	request.Listings = map[string]*outlastv1.ArchiveListing{"sha256:00": {}}
	assert.ErrorContains(t, fit(request, bare), "this dry run is past the limit")
	assert.ErrorContains(t, fit(request, bare-1), "apply them in parts")
}

func TestSecretsCountTowardsWhatTheAPITakes(t *testing.T) {
	assert.Equal(t, rpc.MaxMessageBytes, maxRequest)
	dir := writeFiles(t, map[string]string{
		"large":      strings.Repeat("x", maxSettings),
		"users.yaml": strings.Repeat("---\n{kind: User, name: u, password: {file: large}}\n", maxRequest/maxSettings),
	})
	bundle, err := Read([]string{dir}, nil)
	require.NoError(t, err)
	_, err = bundle.Apply(t.Context(), nil)
	assert.ErrorContains(t, err, "past the limit of 64 MiB")
}

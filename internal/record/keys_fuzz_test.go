package record

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A key that comes back from its name is also one whose name no other key has.
func FuzzKeys(f *testing.F) {
	texts := []string{"", "default", "/", "a/b/", "%", "%2F", "%zz", "a b+c", "ü\x00\n", "\xff", "../.."}
	for i, id := range []int64{0, 42, -1, math.MaxInt64} {
		for j, text := range texts {
			f.Add(uint8(j), text, texts[(i+j)%len(texts)], texts[(2*i+j)%len(texts)], id)
		}
	}
	kinds := outlastv1.DefinitionKind(0).Descriptor().Values()
	f.Fuzz(func(t *testing.T, kind uint8, organization, name, part string, id int64) {
		ref := Ref{outlastv1.DefinitionKind(kinds.Get(int(kind) % kinds.Len()).Number()), organization, name}
		require.Equal(t, ref, parseRef(ref.name()))
		require.Equal(t, InputKey{ref, part}, parseInputKey(InputKey{ref, part}.name()))
		require.Equal(t, StepKey{id, name}, parseStepKey(StepKey{id, name}.name()))
		require.Equal(t, id, parseID(formatID(id)))
		require.Equal(t, journal.Position(id), parsePosition(formatPosition(journal.Position(id))))
	})
}

package artifacts

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// countedBlobs counts the bytes that go in and out.
type countedBlobs struct {
	data  map[string][]byte
	moved int
}

func newBlobs() *countedBlobs { return &countedBlobs{data: map[string][]byte{}} }

func (b *countedBlobs) Upload(_ context.Context, r io.Reader) (string, error) {
	data, err := io.ReadAll(r)
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
	b.data[digest], b.moved = data, b.moved+len(data)
	return digest, err
}

func (b *countedBlobs) Read(_ context.Context, content *storev1.Content, into proto.Message) error {
	b.moved += len(b.data[content.GetDigest()])
	return proto.Unmarshal(b.data[content.GetDigest()], into)
}

func left(t *testing.T, rank int, values map[string]string) *storev1.Artifacts {
	text, err := json.Marshal(values)
	require.NoError(t, err)
	return &storev1.Artifacts{Layers: []*storev1.ArtifactLayer{{Rank: int32(rank), Text: string(text)}}}
}

// Each node joins only what its parents pass on, and must get what a merge of all its ancestors gives.
func TestJoiningParentsInAnyOrderEqualsMergingAllAncestors(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		const size = 60
		var passed [size]*storev1.Artifacts
		var own [size]map[string]string
		var lineage [size]map[int]bool
		blobs := newBlobs()
		for node := range size {
			own[node], lineage[node] = map[string]string{}, map[int]bool{node: true}
			for range random.IntN(3) {
				own[node][fmt.Sprint("key", random.IntN(30))] = fmt.Sprint(node, strings.Repeat("x", 1<<random.IntN(12)))
			}
			parts := []*storev1.Artifacts{left(t, node, own[node])}
			for _, parent := range random.Perm(node)[:min(node, random.IntN(2)<<random.IntN(6))] {
				parts = append(parts, passed[parent])
				maps.Copy(lineage[node], lineage[parent])
			}
			var err error
			passed[node], _, err = Join(t.Context(), blobs, parts...)
			require.NoError(t, err)
			require.Less(t, proto.Size(passed[node]), 1200)

			want, got := map[string]string{}, map[string]string{}
			for _, ancestor := range slices.Sorted(maps.Keys(lineage[node])) {
				maps.Copy(want, own[ancestor])
			}
			all, err := Read(t.Context(), blobs, passed[node])
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(all.JSON(), &got))
			require.Equal(t, want, got)
			require.GreaterOrEqual(t, Size(passed[node]), len(all.Text()))
		}
	}
}

func TestALongChainDoesNotCopyWhatItInherits(t *testing.T) {
	const size, large = 5000, 1 << 20
	blobs := newBlobs()
	passed := left(t, 0, map[string]string{"large": strings.Repeat("x", large)})
	for node := 1; node < size; node++ {
		var err error
		passed, _, err = Join(t.Context(), blobs, passed, left(t, node, map[string]string{fmt.Sprint("key", node): "value"}))
		require.NoError(t, err)
	}
	assert.Less(t, blobs.moved, large+size*1000)
	all, err := Read(t.Context(), blobs, passed)
	require.NoError(t, err)
	assert.Equal(t, size, all.Len())
}

func TestOnlyWhatWinsCountsAgainstTheLimit(t *testing.T) {
	large := strings.Repeat("x", 3<<20)
	var same, distinct []*storev1.Artifacts
	for rank := range 8 {
		same = append(same, left(t, rank, map[string]string{"same": large}))
		distinct = append(distinct, left(t, rank, map[string]string{fmt.Sprint(rank): large}))
	}
	all, err := Read(t.Context(), newBlobs(), same...)
	require.NoError(t, err)
	assert.Equal(t, 1, all.Len())

	_, err = Read(t.Context(), newBlobs(), distinct[:2]...)
	assert.ErrorIs(t, err, ErrTooLarge)
	_, _, err = Join(t.Context(), newBlobs(), distinct...)
	assert.ErrorIs(t, err, ErrTooLarge, "so much is not even held")
}

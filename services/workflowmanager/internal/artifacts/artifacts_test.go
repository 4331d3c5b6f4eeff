package artifacts

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
)

// Each node merges only what its parents pass on, and must get what a merge of all its ancestors gives.
func TestMergingParentsInAnyOrderEqualsMergingAllAncestors(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		const size = 12
		var passed [size][]*storev1.ArtifactLayer
		var own [size]map[string]int
		var lineage [size]map[int]bool
		for node := range size {
			var pile Pile
			own[node], lineage[node] = map[string]int{}, map[int]bool{node: true}
			for _, parent := range random.Perm(node)[:min(node, random.IntN(4))] {
				require.NoError(t, pile.Add(passed[parent]...))
				maps.Copy(lineage[node], lineage[parent])
			}
			for range random.IntN(3) {
				own[node][fmt.Sprint("key", random.IntN(5))] = node
			}
			text, err := json.Marshal(own[node])
			require.NoError(t, err)
			require.NoError(t, pile.Add(&storev1.ArtifactLayer{Rank: int32(node), Text: string(text)}))
			layers, all, err := pile.Merge()
			require.NoError(t, err)
			passed[node] = layers.Layers

			want, got := map[string]int{}, map[string]int{}
			for _, ancestor := range slices.Sorted(maps.Keys(lineage[node])) {
				maps.Copy(want, own[ancestor])
			}
			require.NoError(t, json.Unmarshal(all.JSON(), &got))
			require.Equal(t, want, got)
			require.LessOrEqual(t, len(layers.Layers), len(want), "what was replaced is not passed on")
		}
	}
}

func TestOnlyWhatWinsCountsAgainstTheLimit(t *testing.T) {
	large := func(rank int32, name string) *storev1.ArtifactLayer {
		return &storev1.ArtifactLayer{Rank: rank, Text: fmt.Sprintf(`{%q:%q}`, name, strings.Repeat("x", 3<<20))}
	}
	var same, distinct Pile
	for rank := range int32(8) {
		require.NoError(t, same.Add(large(rank, "same")))
		require.LessOrEqual(t, same.size, maxHeld)
	}
	_, all, err := same.Merge()
	require.NoError(t, err)
	assert.Equal(t, 1, all.Len())

	require.NoError(t, distinct.Add(large(1, "a"), large(2, "b")))
	_, _, err = distinct.Merge()
	assert.ErrorIs(t, err, ErrTooLarge)
}

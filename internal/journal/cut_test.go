package journal

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

func TestACutTakesItsObjectsAndALateRepeatNeedsNone(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	large, err := proto.Marshal(wrapperspb.Bytes(make([]byte, 2*maxMessage)))
	require.NoError(t, err)
	pointer, err := j.stream.encode(s.ctx, &storev1.Batch{Format: format, Writer: "frozen", Number: 1, Transactions: []*storev1.Transaction{
		{ReadPosition: uint64(j.Position()), Writes: []*storev1.Write{{Kind: "file", Name: "large", Value: large}}},
	}})
	require.NoError(t, err)
	send := func() {
		_, err := j.stream.publish(s.ctx, pointer)
		require.NoError(t, err)
		require.NoError(t, j.Sync(s.ctx))
	}
	objects := func() int {
		all, err := j.stream.objects.List(s.ctx, "")
		require.NoError(t, err)
		return len(all)
	}
	send()
	require.ErrorContains(t, j.Cut(s.ctx, j.Position()), "there is no snapshot")

	// After the first cut its writer is still known, and after the second it is not.
	for round := range int64(2) {
		cut := s.snapshot(j)
		require.NoError(t, j.Cut(s.ctx, endOf(cut)))
		first, _, err := j.stream.bounds(s.ctx)
		require.NoError(t, err)
		require.Equal(t, cut+1, first)
		require.Equal(t, 1, objects(), "only that snapshot is left")

		send()
		s.put(j, "round", round)
		newcomer := s.open()
		require.Equal(t, map[string]int64{"round": round}, s.current(newcomer))
		require.Len(t, files.Get(newcomer, "large").GetValue(), 2*maxMessage)
	}
}

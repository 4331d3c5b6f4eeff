package blob

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

func TestCollectingSparesWhatIsNeededDirectlyOrThroughAnother(t *testing.T) {
	t.Parallel()
	s, ctx := openStore(t, natsproc.Start(t, 1)), t.Context()
	inner, unused, passed := upload(t, s, []byte("inner")), upload(t, s, []byte("unused")), upload(t, s, []byte("passed"))
	var outer *storev1.Content
	require.NoError(t, s.journal.Update(ctx, func(tx *journal.Tx) (err error) {
		outer, err = s.Put(ctx, tx, append([]byte(inner), large...))
		return err
	}))
	orphan, err := s.objects.Put(ctx, disk.NewWork, "", bytes.NewReader(large))
	require.NoError(t, err)
	needs := Needs{}
	needs.Add([]byte("a record with "+outer.GetDigest()), 11)
	needs.Add([]byte(passed+outer.GetDigest()), 10)
	require.NoError(t, s.Mark(ctx, s.journal, needs))
	front := &storev1.Cut{Position: 10, Time: timestamppb.Now()}
	recent := upload(t, s, []byte("recent"))

	left := func() (digests []string) {
		for digest := range record.Blobs.All(s.journal) {
			digests = append(digests, digest)
		}
		return digests
	}
	refusal := errors.New("held")
	require.ErrorIs(t, s.Collect(ctx, s.journal, front, func(*journal.Tx) error { return refusal }), refusal)
	requireHolds(t, s, unused, []byte("unused"))

	permit := func(*journal.Tx) error { return nil }
	require.NoError(t, s.Collect(ctx, s.journal, front, permit))
	require.ElementsMatch(t, []string{inner, outer.GetDigest(), recent}, left())
	_, err = s.objects.Get(ctx, orphan.Name)
	require.NoError(t, err, "its record may be on its way")

	front.Time = timestamppb.New(time.Now().Add(2 * uploadPatience))
	require.NoError(t, s.Collect(ctx, s.journal, front, permit))
	requireHolds(t, s, inner, []byte("inner"))
	stored, err := s.objects.List(ctx, "")
	require.NoError(t, err)
	require.Len(t, stored, 2)
}

package journal

import (
	"context"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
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

func TestACutThatBreaksOffAfterAnyPurgeIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	b, afterPurge := s.connect(), func() {}
	var err error
	b.JetStream, err = jetstream.New(b.Conn, jetstream.WithClientTrace(&jetstream.ClientTrace{
		ResponseReceived: func(subject string, _ []byte, _ nats.Header) {
			if strings.Contains(subject, ".PURGE.") {
				afterPurge()
			}
		},
	}))
	require.NoError(t, err)
	j, err := Open(s.ctx, b, Options{Log: quiet})
	require.NoError(t, err)
	defer j.Close()

	// There are two for the large batch, one for the messages, and two for the older snapshot.
	s.snapshot(j)
	for purges := 1; purges < 5; purges++ {
		s.commit(j, func(tx *Tx) { files.Put(tx, "large", wrapperspb.Bytes(make([]byte, maxMessage))) })
		at := endOf(s.snapshot(j))
		ctx, crash := context.WithCancel(s.ctx)
		done := 0
		afterPurge = func() {
			if done++; done == purges {
				crash()
			}
		}
		require.ErrorIs(t, j.Cut(ctx, at), context.Canceled)
		crash()

		require.NoError(t, j.Cut(s.ctx, at))
		bucket, err := b.JetStream.Stream(s.ctx, ObjectStream)
		require.NoError(t, err)
		require.EqualValues(t, 2, bucket.CachedInfo().State.NumSubjects, "after %d purges, only one snapshot's chunks and description are left", purges)
	}
}

package chunks

import (
	"context"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/testbed"
)

// lagging is a stream whose consumers are led by a server that has yet to store its latest chunks.
type lagging struct{ jetstream.Stream }

func (l lagging) Consumer(ctx context.Context, name string) (jetstream.Consumer, error) {
	consumer, err := l.Stream.Consumer(ctx, name)
	if err == nil {
		consumer.CachedInfo().NumPending = 0
	}
	return consumer, err
}

func TestOffsetsStopAtAChunkThatItsConsumerHasYetToHearOf(t *testing.T) {
	ctx := t.Context()
	s, err := Open(ctx, testbed.Start(t).Bus, 0, 0)
	require.NoError(t, err)
	s.stream = lagging{s.stream}
	requireOffsets := func(want []uint64) {
		t.Helper()
		offsets, err := s.Offsets(ctx)
		require.NoError(t, err)
		require.Equal(t, want, offsets)
	}
	requireOffsets(slices.Repeat([]uint64{1}, Partitions))

	partition := int(xxhash.Sum64String("attempt") % Partitions)
	for after := range uint64(2) {
		_, err := s.Append(ctx, &storev1.Chunk{AttemptId: "attempt"}, after)
		require.NoError(t, err)
	}
	consumer, err := s.openConsumer(ctx, partition)
	require.NoError(t, err)
	want := slices.Repeat([]uint64{3}, Partitions)
	for want[partition] = 1; want[partition] < 3; want[partition]++ {
		requireOffsets(want)
		msg, err := consumer.Next()
		require.NoError(t, err)
		require.NoError(t, msg.DoubleAck(ctx))
	}
	requireOffsets(want)
}

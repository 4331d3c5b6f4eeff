package bus

import (
	"errors"
	"io"
	"log/slog"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

func TestReadRangePassesOverWhatIsDeleted(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	server, err := StartServer(t.TempDir(), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer server.Stop()
	b, err := server.Connect()
	require.NoError(t, err)
	defer b.Close()
	stream, err := b.Stream(ctx, jetstream.StreamConfig{Name: "numbers"})
	require.NoError(t, err)
	for range 8 {
		_, err := b.JetStream.Publish(ctx, "numbers", nil)
		require.NoError(t, err)
	}
	require.NoError(t, errors.Join(b.CutFront(ctx, "numbers", 3), stream.DeleteMsg(ctx, 5), stream.DeleteMsg(ctx, 8)))

	for bounds, want := range map[[2]uint64][]uint64{{1, 8}: {3, 4, 6, 7}, {4, 5}: {4}, {7, 7}: {7}, {4, 3}: nil} {
		var got []uint64
		require.NoError(t, b.ReadRange(ctx, "numbers", bounds[0], bounds[1], func(sequence uint64, _ jetstream.Msg) error {
			got = append(got, sequence)
			return nil
		}))
		require.Equal(t, want, got, bounds)
	}
	require.ErrorIs(t, b.ReadRange(ctx, "numbers", 1, 8, func(uint64, jetstream.Msg) error { return io.ErrShortWrite }), io.ErrShortWrite)
}

package chunks

import (
	"bytes"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/testbed/damage"
)

var sampleFrames = []*storev1.Frame{{Stdout: []byte("ok\xff\n"), Event: "runner_on_ok", EventData: []byte("{}")}, {Ending: &storev1.Ending{Explanation: "done"}}}

func encoded(t require.TestingT, message proto.Message) []byte {
	data, err := proto.Marshal(message)
	require.NoError(t, err)
	return data
}

// A damaged chunk is acknowledged and lost, so one that a newer release can read must never count as that.
func FuzzChunk(f *testing.F) {
	for version := range uint32(format + 2) {
		chunk := &storev1.Chunk{
			Format: version, JobId: 7, AttemptId: "attempt", Before: &storev1.Extent{Frames: 3}, Frames: sampleFrames,
			Parcels: []*storev1.ParcelMark{{Sequence: 1, Checksum: 2}},
		}
		for _, seed := range damage.Seeds(encoded(f, chunk), 12) {
			f.Add(seed)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		chunk, err := decode(data, 9)
		switch sent := (&storev1.Chunk{}); {
		case proto.Unmarshal(data, sent) != nil || sent.Format == 0:
			require.ErrorIs(t, err, ErrDamaged)
		case sent.Format > format:
			require.NotErrorIs(t, err, ErrDamaged)
			require.ErrorContains(t, err, "chunk 9 has format")
		default:
			require.NoError(t, err)
			again, err := decode(encoded(t, chunk), 9)
			require.NoError(t, err)
			require.True(t, proto.Equal(sent, again))
		}
	})
}

// Only the very bytes that a chunk's mark was made from are taken.
func FuzzParcel(f *testing.F) {
	stored := encoded(f, &storev1.Parcel{Frames: sampleFrames})
	for _, seed := range damage.Seeds(stored, 30) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frames, err := decodeParcel(data, &storev1.ParcelMark{Checksum: xxhash.Sum64(stored)})
		if !bytes.Equal(data, stored) {
			require.ErrorIs(t, err, ErrDamaged)
			return
		}
		require.NoError(t, err)
		require.Equal(t, stored, encoded(t, &storev1.Parcel{Frames: frames}))
	})
}

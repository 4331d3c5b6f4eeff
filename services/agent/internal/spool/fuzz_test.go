package spool

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// fileOf gets a fuzzer past the checksums. Each part between two bars is a record's kind and payload or, after a
// zero, bytes as they are.
func fileOf(script []byte) (file []byte) {
	for part := range bytes.SplitSeq(script, []byte("|")) {
		if len(part) == 0 || part[0] == 0 {
			file = append(file, part[min(1, len(part)):]...)
			continue
		}
		rest := append(binary.LittleEndian.AppendUint32(nil, uint32(len(part)-1)), part...)
		file = append(binary.LittleEndian.AppendUint32(file, crc32.Checksum(rest, castagnoli)), rest...)
	}
	return file
}

func FuzzSpool(f *testing.F) {
	part := func(k kind, message proto.Message) []byte {
		encoded, err := proto.MarshalOptions{}.MarshalAppend([]byte{byte(k)}, message)
		require.NoError(f, err)
		return encoded
	}
	output := part(kindFrame, &storev1.Frame{Stdout: []byte("text\n")})
	parts := [][]byte{
		part(kindOpening, &storev1.SpoolOpening{Format: newestFormat, Nonce: "nonce"}), part(kindPreparation, &storev1.SpoolPreparation{Scratch: []string{"/x"}}),
		part(kindStart, &storev1.SpoolStart{Supervisor: "name"}), part(kindFrame, &storev1.Frame{Ending: &storev1.Ending{Explanation: "done"}}),
		output, output, output, output, {byte(kindFrame)}, {byte(kindFrame), 0xff}, {99, 1}, make([]byte, 20), {0, 1, 2, 3, 4, 0xff, 0xff, 0xff, 0xff, 4},
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 40 {
		var script []byte
		for range 1 + random.IntN(8) {
			script = append(append(script, parts[random.IntN(len(parts))]...), '|')
		}
		f.Add(script, uint8(random.IntN(40)))
	}

	dir := Dir(f.TempDir())
	f.Fuzz(func(t *testing.T, script []byte, limit uint8) {
		require.NoError(t, os.WriteFile(dir.Spool(), fileOf(script), 0o600))
		s, err := Open(dir)
		require.NoError(t, err)
		defer s.Close()
		_, _ = s.Head() // It may refuse, but not panic.

		survey, err := s.Survey()
		require.NoError(t, err)
		last, end := readAll(t, s, int(limit))
		require.Equal(t, survey.End, end)
		require.True(t, proto.Equal(survey.Last, last))

		// What the agent does to end an attempt whose spool is damaged.
		ending := &storev1.Frame{Ending: &storev1.Ending{Explanation: "lost"}}
		require.NoError(t, s.Cut(survey.End))
		require.NoError(t, s.Add(ending))
		require.NoError(t, s.Save())
		last, end = readAll(t, s, int(limit))
		require.Equal(t, survey.End.Frames+1, end.Frames)
		require.True(t, proto.Equal(ending, last))
		survey, err = s.Survey()
		require.NoError(t, err)
		require.False(t, survey.Broken)
	})
}

// readAll goes from batch to batch as a delivery does, by the count of frames.
func readAll(t *testing.T, s *Spool, limit int) (last *storev1.Frame, end Cursor) {
	for batch := (Batch{Full: true}); batch.Full; end = batch.Next {
		from, err := s.Skip(Cursor{}, end.Frames)
		require.NoError(t, err)
		batch, err = s.Read(from, limit)
		require.NoError(t, err)
		require.Equal(t, end.Frames+int64(len(batch.Frames)), batch.Next.Frames)
		if len(batch.Frames) > 0 {
			last = batch.Frames[len(batch.Frames)-1]
		}
	}
	return last, end
}

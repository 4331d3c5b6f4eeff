package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/testbed/damage"
)

// contents is all that a state says of records, in a form that can be compared.
type contents struct {
	Records    map[key]string
	Tombstones map[key]Position
	Horizon    Position
	Hash       uint64
}

func contentsOf(s *state) contents {
	c := contents{map[key]string{}, s.tombstones, s.horizon, s.hash}
	for kind, ofKind := range s.records {
		for name, r := range ofKind {
			c.Records[key{kind, name}] = fmt.Sprintf("%d %d %q", r.version, r.created, r.value)
		}
	}
	return c
}

func requireSameState(t *testing.T, want, got *state) {
	t.Helper()
	require.Equal(t, contentsOf(want), contentsOf(got))
	require.Equal(t, want.writers, got.writers)
	require.Equal(t, want.sequence, got.sequence)
}

// randomBatch may conflict, repeat, delete and move the horizon.
func randomBatch(random *rand.Rand, sequence uint64) *storev1.Batch {
	earlier := func() uint64 { return random.Uint64N(sequence) }
	batch := &storev1.Batch{Format: format, Writer: fmt.Sprint(random.IntN(2)), Number: sequence - random.Uint64N(2)}
	for range 3 {
		expected, written := modelKeys[random.IntN(len(modelKeys))], modelKeys[random.IntN(len(modelKeys))]
		tx := &storev1.Transaction{
			ReadPosition: uint64(endOf(earlier())),
			Writes:       []*storev1.Write{{Kind: written.kind, Name: written.name, Value: []byte{byte(random.Uint32())}, Delete: random.IntN(3) == 0}},
		}
		switch random.IntN(6) {
		case 0:
			tx.Checkpoint = &storev1.Checkpoint{Horizon: uint64(endOf(earlier()))}
		case 1:
			tx.Expects = []*storev1.Expectation{{Kind: expected.kind, Name: expected.name, Version: uint64(positionOf(earlier(), random.IntN(3)))}}
		case 2, 3:
			tx.Expects = []*storev1.Expectation{{Kind: expected.kind, Name: expected.name}}
		}
		batch.Transactions = append(batch.Transactions, tx)
	}
	return batch
}

// A process that starts from a snapshot agrees with one that has read everything, and with one that was never shown
// the transactions that were refused.
func FuzzEntries(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	var seed [4][]byte
	for range 24 {
		for i := range seed {
			var err error
			seed[i], err = proto.Marshal(randomBatch(random, uint64(i+1)))
			require.NoError(f, err)
		}
		f.Add(seed[0], seed[1], seed[2], seed[3])
	}
	f.Add(seed[0], seed[1], seed[0], seed[1])
	for _, damaged := range damage.Seeds(seed[2], 15) {
		f.Add(seed[0], seed[1], damaged, seed[3])
	}
	f.Fuzz(func(t *testing.T, first, second, third, fourth []byte) {
		whole, restarted, spared := newState(keepAll), newState(keepAll), newState(keepAll)
		for i, data := range [][]byte{first, second, third, fourth} {
			if i == 2 {
				restarted = throughSnapshot(t, restarted, keepAll)
			}
			// What is void has no object to fetch.
			m, err := new(stream).decode(t.Context(), whole.sequence+1, data, func(*storev1.Batch) bool { return true })
			if err != nil {
				require.NotErrorAs(t, err, &passing{}, "it would be tried for ever")
				require.ErrorContains(t, err, fmt.Sprintf("message %d of the journal", whole.sequence+1))
				continue
			}
			require.EqualValues(t, format, m.batch.Format)
			entries, _ := whole.apply(m.batch)
			again, _ := restarted.apply(m.batch)
			require.Equal(t, entries, again)
			requireSameState(t, whole, restarted)

			spared.apply(withoutRefused(m.batch, entries))
			requireSameState(t, whole, spared)
		}
	})
}

func withoutRefused(batch *storev1.Batch, entries []Entry) *storev1.Batch {
	kept := &storev1.Batch{Writer: batch.Writer, Number: batch.Number}
	for _, entry := range entries {
		if !entry.Applied {
			entry.Transaction = &storev1.Transaction{}
		}
		kept.Transactions = append(kept.Transactions, entry.Transaction)
	}
	return kept
}

// sampleSnapshot has records, a tombstone and a writer, and is the same each time.
func sampleSnapshot(t require.TestingT) (*state, []byte) {
	s := newState(keepAll)
	s.apply(&storev1.Batch{Writer: "w", Number: 1, Transactions: []*storev1.Transaction{
		{Writes: []*storev1.Write{{Kind: "a", Name: "x", Value: []byte("first")}, {Kind: "a", Name: "y"}, {Kind: "b", Name: "x", Value: []byte("second")}}},
		{Writes: []*storev1.Write{{Kind: "a", Name: "y", Delete: true}}},
	}})
	header, records := s.export("id")
	sorted := slices.SortedFunc(records, func(a, b *storev1.SnapshotRecord) int { return bytes.Compare(a.Value, b.Value) })
	var stored bytes.Buffer
	_, err := encodeSnapshot(&stored, header, slices.Values(sorted))
	require.NoError(t, err)
	return s, stored.Bytes()
}

// loadWithinMemory allows for the decompressor's window, and for each byte of the content to become a record.
func loadWithinMemory(t *testing.T, stored []byte, contentSize int) (loaded *state, err error) {
	loaded = newState(keepAll)
	require.Less(t, damage.Allocated(func() {
		err = decodeSnapshot(bytes.NewReader(stored), "id", loaded, func(*storev1.SnapshotRecord) error { return nil })
	}), 4*maxWindow+1000*contentSize)
	return loaded, err
}

// The input is what lies inside the compression, whose checksum would refuse nearly all.
func FuzzSnapshot(f *testing.F) {
	_, stored := sampleSnapshot(f)
	content, err := zstd.DecodeTo(nil, stored)
	require.NoError(f, err)
	for _, seed := range damage.Seeds(content, 30) {
		f.Add(seed)
	}
	header := content[:1+content[0]]
	for _, length := range []uint64{1 << 28, 1 << 40, math.MaxInt64, math.MaxUint64} {
		f.Add(binary.AppendUvarint(nil, length))
		f.Add(binary.AppendUvarint(slices.Clone(header), length))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if loaded, err := loadWithinMemory(t, zstd.EncodeTo(nil, content), len(content)); err == nil {
			requireSameState(t, loaded, throughSnapshot(t, loaded, keepAll))
		}
	})
}

func TestASnapshotWithAnyBitFlippedIsRefusedOrTheSame(t *testing.T) {
	want, stored := sampleSnapshot(t)
	content, err := zstd.DecodeTo(nil, stored)
	require.NoError(t, err)
	// When a snapshot fills its last block, the checksum comes after an empty one, which no record needs.
	var flushed bytes.Buffer
	compressor, err := zstd.NewWriter(&flushed, zstd.WithWindowSize(zstd.MinWindowSize))
	require.NoError(t, err)
	_, err = compressor.Write(content)
	require.NoError(t, errors.Join(err, compressor.Flush(), compressor.Close()))
	stored = flushed.Bytes()

	for bit := range 8 * len(stored) {
		flipped := slices.Clone(stored)
		flipped[bit/8] ^= 1 << (bit % 8)
		if loaded, err := loadWithinMemory(t, flipped, 0); err == nil {
			requireSameState(t, want, loaded)
		}
	}
}

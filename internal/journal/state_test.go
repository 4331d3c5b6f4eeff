package journal

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// model states the journal's rules over its whole history. It forgets nothing and keeps no index.
type model struct {
	batches []*storev1.Batch
	applied []Entry
}

// at returns a record as it was at a position, or nil.
func (m *model) at(k key, position Position) (found *record) {
	for _, entry := range m.applied {
		for _, w := range entry.Transaction.Writes {
			switch {
			case entry.Position > position || k != key{w.Kind, w.Name}:
			case w.Delete:
				found = nil
			case found == nil:
				found = &record{version: entry.Position, created: entry.Position, value: w.Value}
			default:
				found = &record{version: entry.Position, created: found.created, value: w.Value}
			}
		}
	}
	return found
}

func (m *model) end() Position { return endOf(uint64(len(m.batches))) }

func (m *model) admits(tx *storev1.Transaction) bool {
	read := Position(tx.ReadPosition)
	for _, entry := range m.applied {
		if tx.ReadPosition < entry.Transaction.Checkpoint.GetHorizon() {
			return false
		}
	}
	for _, expected := range tx.Expects {
		k := key{expected.Kind, expected.Name}
		if expected.Version != 0 {
			if versionOf(m.at(k, m.end())) != Position(expected.Version) {
				return false
			}
			continue
		}
		putSince := slices.ContainsFunc(m.applied, func(entry Entry) bool {
			return entry.Position > read && slices.ContainsFunc(entry.Transaction.Writes, func(w *storev1.Write) bool {
				return !w.Delete && k == key{w.Kind, w.Name}
			})
		})
		if m.at(k, read) != nil || putSince {
			return false
		}
	}
	return true
}

// apply returns the positions of the transactions that took effect.
func (m *model) apply(batch *storev1.Batch) (applied []Position) {
	late := slices.ContainsFunc(m.batches, func(earlier *storev1.Batch) bool {
		return earlier.Writer == batch.Writer && earlier.Number >= batch.Number
	})
	m.batches = append(m.batches, batch)
	for i, tx := range batch.Transactions {
		if !late && m.admits(tx) {
			position := positionOf(uint64(len(m.batches)), i)
			m.applied = append(m.applied, Entry{Position: position, Transaction: tx})
			applied = append(applied, position)
		}
	}
	return applied
}

var modelKeys = []key{{"a", "x"}, {"a", "y"}, {"b", "x"}}

// drawTransaction decides on what the journal held at some moment, most often a recent one.
func drawTransaction(t *rapid.T, m *model) *storev1.Transaction {
	past := rapid.Custom(func(t *rapid.T) Position {
		return endOf(uint64(len(m.batches) - rapid.IntRange(0, len(m.batches)).Draw(t, "age")))
	})
	read, keys := past.Draw(t, "read"), rapid.SampledFrom(modelKeys)
	tx := &storev1.Transaction{ReadPosition: uint64(read)}
	for _, k := range rapid.SliceOfN(keys, 0, 2).Draw(t, "expects") {
		// A read may be later than the start of its transaction.
		seen := m.at(k, rapid.SampledFrom([]Position{read, m.end()}).Draw(t, "seen"))
		tx.Expects = append(tx.Expects, &storev1.Expectation{Kind: k.kind, Name: k.name, Version: uint64(versionOf(seen))})
	}
	for _, k := range rapid.SliceOfN(keys, 0, 2).Draw(t, "writes") {
		tx.Writes = append(tx.Writes, &storev1.Write{
			Kind: k.kind, Name: k.name, Delete: rapid.Bool().Draw(t, "delete"), Value: []byte{rapid.Byte().Draw(t, "value")},
		})
	}
	if rapid.IntRange(0, 9).Draw(t, "checkpoint") == 5 {
		tx.Checkpoint = &storev1.Checkpoint{Horizon: uint64(past.Draw(t, "horizon"))}
	}
	return tx
}

func keepAll(string) bool  { return true }
func keepNone(string) bool { return false }

func throughSnapshot(t require.TestingT, from *state, keeps func(string) bool) *state {
	var stored bytes.Buffer
	header, records := from.export("id")
	_, err := encodeSnapshot(&stored, header, records)
	require.NoError(t, err)
	loaded := newState(keeps)
	require.NoError(t, decodeSnapshot(&stored, "id", loaded, func(*storev1.SnapshotRecord) error { return nil }))
	return loaded
}

func TestEveryReaderAgreesWithTheModel(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		m := &model{}
		readers := map[string]*state{
			"whole":                    newState(keepAll),
			"without values":           newState(keepNone),
			"restored":                 newState(keepAll),
			"restored, with some kind": newState(func(kind string) bool { return kind == "a" }),
		}
		var sent []*storev1.Batch
		numbered := map[string]uint64{}

		prepare := func(t *rapid.T) {
			writer := rapid.SampledFrom([]string{"p", "q", "r"}).Draw(t, "writer")
			batch := &storev1.Batch{Writer: writer, Number: numbered[writer] + 1}
			for range rapid.IntRange(0, 3).Draw(t, "transactions") {
				batch.Transactions = append(batch.Transactions, drawTransaction(t, m))
			}
			numbered[writer]++
			sent = append(sent, batch)
		}
		deliver := func(t *rapid.T, batch *storev1.Batch) {
			want := m.apply(batch)
			for name, reader := range readers {
				var got []Position
				entries, _ := reader.apply(batch)
				for _, entry := range entries {
					if entry.Applied {
						got = append(got, entry.Position)
					}
				}
				require.Equal(t, want, got, name)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				prepare(t)
				deliver(t, sent[len(sent)-1])
			},
			"send, delayed": prepare,
			"deliver late or again": func(t *rapid.T) {
				if len(sent) == 0 {
					t.Skip()
				}
				deliver(t, sent[len(sent)-1-rapid.IntRange(0, len(sent)-1).Draw(t, "age")])
			},
			"restore": func(t *rapid.T) {
				if rapid.IntRange(0, 9).Draw(t, "chance") != 5 {
					return
				}
				for _, name := range []string{"restored, with some kind", "restored"} {
					readers[name] = throughSnapshot(t, readers["restored"], readers[name].keeps)
				}
			},
			"": func(t *rapid.T) {
				for name, reader := range readers {
					requireSameRecords(t, m, reader, name)
				}
			},
		})
	})
}

func requireSameRecords(t *rapid.T, m *model, reader *state, name string) {
	var hash uint64
	for _, k := range modelKeys {
		want := m.at(k, m.end())
		if want != nil {
			hash += hashOf(k, want.version)
			if !reader.keeps(k.kind) {
				want.value = nil
			}
		}
		require.Equal(t, want, reader.get(k), "%s: %v", name, k)
	}
	require.Equal(t, hash, reader.hash, name)
}

func TestTheHorizonFreesTombstonesAndWriters(t *testing.T) {
	s := newState(keepAll)
	send := func(writer string, number uint64, tx *storev1.Transaction) {
		tx.ReadPosition = uint64(endOf(s.sequence))
		s.apply(&storev1.Batch{Writer: writer, Number: number, Transactions: []*storev1.Transaction{tx}})
	}
	for _, name := range []string{"old", "new"} {
		send(name, 1, &storev1.Transaction{Writes: []*storev1.Write{{Name: name}}})
		send(name, 2, &storev1.Transaction{Writes: []*storev1.Write{{Name: name, Delete: true}}})
	}
	send("new", 3, &storev1.Transaction{Checkpoint: &storev1.Checkpoint{Horizon: uint64(endOf(2))}})

	require.Equal(t, map[key]Position{{name: "new"}: positionOf(4, 0)}, s.tombstones)
	require.Equal(t, map[string]writerMark{"new": {3, endOf(5)}}, s.writers)
}

func TestTheHashTellsKeysAndVersionsApart(t *testing.T) {
	hashes := map[uint64]bool{}
	for _, k := range modelKeys {
		hashes[hashOf(k, 1)], hashes[hashOf(k, 2)] = true, true
	}
	require.Len(t, hashes, 2*len(modelKeys))
}

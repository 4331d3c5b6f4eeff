package journal

import (
	"encoding/binary"
	"maps"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

type key struct{ kind, name string }

// record is one version of a record. It never changes, so it is read without a lock.
type record struct {
	version, created Position
	value            []byte
	// decoded caches the value as its table's message.
	decoded atomic.Pointer[proto.Message]
}

// versionOf takes nil for an absent record.
func versionOf(r *record) Position {
	if r == nil {
		return 0
	}
	return r.version
}

// writerMark is the last batch seen from a writer.
type writerMark struct {
	number   uint64
	position Position
}

// state is what the stream says, up to some message. Equal streams give equal states.
type state struct {
	sequence   uint64
	records    map[string]map[string]*record
	tombstones map[key]Position
	writers    map[string]writerMark
	horizon    Position
	// hash sums a hash of each live record's key and version.
	hash uint64
	// keeps tells of which kinds the values are wanted.
	keeps func(kind string) bool
}

func newState(keeps func(kind string) bool) *state {
	return &state{
		records:    map[string]map[string]*record{},
		tombstones: map[key]Position{},
		writers:    map[string]writerMark{},
		keeps:      keeps,
	}
}

func (s *state) get(k key) *record { return s.records[k.kind][k.name] }

// Entry is a transaction as the journal holds it.
type Entry struct {
	Position Position
	// Applied is false if an expectation did not hold.
	Applied     bool
	Transaction *storev1.Transaction
}

func (s *state) repeats(batch *storev1.Batch) bool {
	return batch.Number <= s.writers[batch.Writer].number
}

// void takes a batch that only points to its transactions, and reports whether none of them could be applied.
func (s *state) void(pointer *storev1.Batch) bool {
	return s.repeats(pointer) || Position(pointer.OverflowRead) < s.horizon
}

// apply takes the next message. A batch that was sent twice counts once: the repeat is not fresh.
func (s *state) apply(batch *storev1.Batch) (entries []Entry, fresh bool) {
	s.sequence++
	if s.repeats(batch) {
		return nil, false
	}
	s.writers[batch.Writer] = writerMark{batch.Number, endOf(s.sequence)}

	entries = make([]Entry, len(batch.Transactions))
	for i, tx := range batch.Transactions {
		entries[i] = Entry{Position: positionOf(s.sequence, i), Applied: s.admits(tx), Transaction: tx}
		if !entries[i].Applied {
			continue
		}
		for _, write := range tx.Writes {
			s.write(write, entries[i].Position)
		}
		if tx.Checkpoint != nil {
			s.forgetBefore(Position(tx.Checkpoint.Horizon))
		}
	}
	return entries, true
}

func (s *state) admits(tx *storev1.Transaction) bool {
	// Tombstones and writers from before the horizon are forgotten, so nothing that old can be judged.
	read := Position(tx.ReadPosition)
	if read < s.horizon {
		return false
	}
	for _, expected := range tx.Expects {
		k := key{expected.Kind, expected.Name}
		if versionOf(s.get(k)) != Position(expected.Version) {
			return false
		}
		if expected.Version == 0 && s.tombstones[k] > read {
			return false
		}
	}
	return true
}

func (s *state) write(w *storev1.Write, at Position) {
	k := key{w.Kind, w.Name}
	created := at
	if old := s.get(k); old != nil {
		created = old.created
		s.hash -= hashOf(k, old.version)
		if w.Delete {
			delete(s.records[k.kind], k.name)
			s.tombstones[k] = at
		}
	}
	if !w.Delete {
		delete(s.tombstones, k)
		s.insert(k, w.Value, at, created)
	}
}

func (s *state) insert(k key, value []byte, version, created Position) {
	if !s.keeps(k.kind) {
		value = nil
	}
	if s.records[k.kind] == nil {
		s.records[k.kind] = map[string]*record{}
	}
	s.records[k.kind][k.name] = &record{version: version, created: created, value: value}
	s.hash += hashOf(k, version)
}

func (s *state) forgetBefore(horizon Position) {
	if horizon <= s.horizon {
		return
	}
	s.horizon = horizon
	// A map that is only deleted from keeps its size.
	kept := map[key]Position{}
	for k, deleted := range s.tombstones {
		if deleted > horizon {
			kept[k] = deleted
		}
	}
	s.tombstones = kept
	// A forgotten writer's repeat still changes nothing: it read before its first copy was written.
	maps.DeleteFunc(s.writers, func(_ string, mark writerMark) bool { return mark.position <= horizon })
}

func hashOf(k key, version Position) uint64 {
	text := make([]byte, 0, 128)
	text = append(append(append(text, k.kind...), '/'), k.name...)
	return xxhash.Sum64(binary.LittleEndian.AppendUint64(text, uint64(version)))
}

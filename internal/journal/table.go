package journal

import (
	"fmt"
	"iter"
	"maps"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// Kind is any table, whatever its types.
type Kind interface {
	// Kind is the first part of its records' keys.
	Kind() string
	// Decode reads a stored value.
	Decode(value []byte) (proto.Message, error)
	// Changes reports whether a transaction would change any of its records.
	Changes(*Tx) bool
}

// Table gives typed access to the records of one kind. The messages that it returns are shared:
// only those from Edit may be changed.
type Table[K comparable, V proto.Message] struct {
	kind  string
	name  func(K) string
	parse func(string) K
	// finish, if set, completes each value that is put.
	finish   func(*Tx, V)
	uncached bool
}

// NewTable describes a kind. name and parse turn a key into a record's name, and back.
func NewTable[K comparable, V proto.Message](kind string, name func(K) string, parse func(string) K) Table[K, V] {
	return Table[K, V]{kind: kind, name: name, parse: parse}
}

// Finishing returns the table with a function that may change each value before it is put.
func (t Table[K, V]) Finishing(finish func(*Tx, V)) Table[K, V] {
	t.finish = finish
	return t
}

// Uncached returns the table with values that are decoded at each read, for a kind that is many and seldom read.
func (t Table[K, V]) Uncached() Table[K, V] {
	t.uncached = true
	return t
}

// Reader is a *Journal, for the latest state, or a *Tx, which then expects what it has read.
type Reader interface {
	read(key) *record
}

// Kind is the first part of its records' keys.
func (t Table[K, V]) Kind() string { return t.kind }

// Decode reads a stored value.
func (t Table[K, V]) Decode(value []byte) (proto.Message, error) {
	var none V
	message := none.ProtoReflect().New().Interface()
	return message, proto.Unmarshal(value, message)
}

// Get returns a record, or nil if there is none.
func (t Table[K, V]) Get(from Reader, k K) V { return t.valueOf(from.read(key{t.kind, t.name(k)})) }

// Version returns the position that wrote a record, or 0 if there is none.
func (t Table[K, V]) Version(from Reader, k K) Position {
	return versionOf(from.read(key{t.kind, t.name(k)}))
}

// Edit returns a copy to change and Put, or nil if there is no record. Fields that only a newer
// release knows stay in it.
func (t Table[K, V]) Edit(tx *Tx, k K) V { return proto.CloneOf(t.Get(tx, k)) }

// Expect makes tx depend on a version that was read elsewhere. Once that version is gone, no further
// try can succeed: use Commit, as Update and React would try until their context ends.
func (t Table[K, V]) Expect(tx *Tx, k K, version Position) {
	tx.expect(key{t.kind, t.name(k)}, version)
}

// Put writes a whole record, as it is now.
func (t Table[K, V]) Put(tx *Tx, k K, value V) {
	if t.finish != nil {
		t.finish(tx, value)
	}
	data, err := proto.Marshal(value)
	if err != nil {
		tx.err = fmt.Errorf("encode %s/%s: %w", t.kind, t.name(k), err)
	}
	tx.write(&storev1.Write{Kind: t.kind, Name: t.name(k), Value: data})
}

// Delete removes a record, if there is one.
func (t Table[K, V]) Delete(tx *Tx, k K) {
	tx.write(&storev1.Write{Kind: t.kind, Name: t.name(k), Delete: true})
}

// All yields the records as they are at one moment, in no order. No transaction can expect that the
// set stays the same: a decision that needs it reads a guard record first, and rewrites it.
func (t Table[K, V]) All(j *Journal) iter.Seq2[K, V] {
	j.mustKeep(t.kind)
	j.mu.RLock()
	records := maps.Clone(j.state.records[t.kind])
	j.mu.RUnlock()
	return func(yield func(K, V) bool) {
		for name, r := range records {
			if !yield(t.parse(name), t.valueOf(r)) {
				return
			}
		}
	}
}

// Change is the latest state of a record that changed.
type Change[K comparable, V proto.Message] struct {
	Key K
	// Value is nil if the record was deleted.
	Value V
	// Version wrote it, and Created first wrote it. Both are 0 if it was deleted.
	Version, Created Position
}

// In yields this table's part of some changes, in no order.
func (t Table[K, V]) In(changes Changes) iter.Seq[Change[K, V]] {
	return func(yield func(Change[K, V]) bool) {
		for name, r := range changes.records[t.kind] {
			change := Change[K, V]{Key: t.parse(name), Value: t.valueOf(r)}
			if r != nil {
				change.Version, change.Created = r.version, r.created
			}
			if !yield(change) {
				return
			}
		}
	}
}

// KeyOf returns the key that a stored write names.
func (t Table[K, V]) KeyOf(write *storev1.Write) K { return t.parse(write.Name) }

func (t Table[K, V]) valueOf(r *record) V {
	var none V
	if r == nil {
		return none
	}
	if cached := r.decoded.Load(); cached != nil {
		return (*cached).(V)
	}
	message, err := t.Decode(r.value)
	if err != nil {
		// Only this type is ever stored under this kind, and NATS checks each message's checksum.
		panic(fmt.Sprintf("the %s record written at %s cannot be decoded: %v", t.kind, r.version, err))
	}
	if !t.uncached {
		r.decoded.Store(&message)
	}
	return message.(V)
}

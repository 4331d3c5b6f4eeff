package journal

import (
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// Tx collects reads and writes. It holds no lock, so it may do I/O; its reads agree with each other
// only if it commits. It is not for concurrent use.
type Tx struct {
	journal *Journal
	start   Position
	reads   map[key]*record
	// outside holds expectations of versions that were not read through this transaction.
	outside    map[key]Position
	writes     []*storev1.Write
	written    map[key]int
	checkpoint *storev1.Checkpoint
	err        error
}

// Begin starts a transaction. One that is never committed needs no clean-up.
func (j *Journal) Begin() *Tx {
	return &Tx{journal: j, start: j.Position(), reads: map[key]*record{}}
}

// Author names the service that writes tx, and its version.
func (tx *Tx) Author() (service, version string) { return tx.journal.author, tx.journal.version }

// WouldWrite runs decide, commits nothing, and reports whether it had something to write.
func (j *Journal) WouldWrite(decide func(*Tx) error) bool {
	tx := j.Begin()
	return decide(tx) == nil && len(tx.writes) > 0 && tx.isCurrent()
}

// Update runs decide and commits what it wrote. On a conflict it runs decide again, with what the
// other writer left. If decide fails or writes nothing, Update first makes sure that it saw every
// write acknowledged before the call, so that a refusal never rests on stale records.
//
// If ctx ends first, the transaction may or may not be applied.
func (j *Journal) Update(ctx context.Context, decide func(*Tx) error) error {
	return j.update(ctx, decide, j.Sync)
}

// React is Update for a loop that is woken by changes. It may do nothing on stale records, since the
// newer ones will wake the loop again, and so doing nothing costs no write.
func (j *Journal) React(ctx context.Context, decide func(*Tx) error) error {
	return j.update(ctx, decide, func(ctx context.Context) error { return ctx.Err() })
}

func (j *Journal) update(ctx context.Context, decide func(*Tx) error, catchUp func(context.Context) error) error {
	for {
		tx := j.Begin()
		refusal := decide(tx)
		if refusal == nil && len(tx.writes) > 0 {
			if applied, err := tx.Commit(ctx); applied || err != nil {
				return err
			}
			continue
		}
		if err := catchUp(ctx); err != nil {
			return err
		}
		if tx.isCurrent() {
			return refusal
		}
	}
}

// Commit tries once, and reports whether the transaction was applied. By then it is on disk, and
// this process has read it.
func (tx *Tx) Commit(ctx context.Context) (applied bool, err error) {
	if tx.err != nil {
		return false, tx.err
	}
	tell := tx.observed()
	if !tx.isCurrent() {
		tell(false)
		return false, ctx.Err()
	}
	stored := &storev1.Transaction{
		ReadPosition: uint64(tx.start),
		Author:       tx.journal.author,
		UnixNanos:    time.Now().UnixNano(),
		Writes:       tx.writes,
		Checkpoint:   tx.checkpoint,
	}
	if tx.journal.witness != nil {
		stored.Audit = tx.journal.witness(ctx, tx)
	}
	for k, version := range tx.expectations {
		stored.Expects = append(stored.Expects, &storev1.Expectation{Kind: k.kind, Name: k.name, Version: uint64(version)})
	}
	if applied, err = tx.journal.submit(ctx, stored); err == nil {
		tell(applied)
	}
	return applied, err
}

// check refuses a name that could not be encoded, and would take the rest of its batch with it.
func (tx *Tx) check(k key) {
	if !utf8.ValidString(k.name) {
		tx.err = fmt.Errorf("%q cannot name a %s record: it is not valid UTF-8", k.name, k.kind)
	}
}

func (tx *Tx) expectations(yield func(key, Position) bool) {
	for k, r := range tx.reads {
		if !yield(k, versionOf(r)) {
			return
		}
	}
	for k, version := range tx.outside {
		if !yield(k, version) {
			return
		}
	}
}

func (tx *Tx) isCurrent() bool {
	tx.journal.mu.RLock()
	defer tx.journal.mu.RUnlock()
	return tx.matches(tx.journal.state)
}

func (tx *Tx) matches(s *state) bool {
	for k, version := range tx.expectations {
		if versionOf(s.get(k)) != version {
			return false
		}
	}
	return true
}

func (tx *Tx) read(k key) *record {
	if i, ok := tx.written[k]; ok {
		if tx.writes[i].Delete {
			return nil
		}
		return &record{value: tx.writes[i].Value}
	}
	r, ok := tx.reads[k]
	if !ok {
		tx.check(k)
		r = tx.journal.read(k)
		tx.reads[k] = r
	}
	return r
}

func (tx *Tx) expect(k key, version Position) {
	tx.check(k)
	if tx.outside == nil {
		tx.outside = map[key]Position{}
	}
	tx.outside[k] = version
}

func (tx *Tx) write(w *storev1.Write) {
	k := key{w.Kind, w.Name}
	tx.check(k)
	if i, ok := tx.written[k]; ok {
		tx.writes[i] = w
		return
	}
	if tx.written == nil {
		tx.written = map[key]int{}
	}
	tx.written[k] = len(tx.writes)
	tx.writes = append(tx.writes, w)
}

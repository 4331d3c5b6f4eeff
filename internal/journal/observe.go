package journal

import (
	"bytes"
	"iter"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// Outcome is what became of one of this process's own transactions. Table.WrittenBy reads its writes.
type Outcome struct {
	// Author is the service that wrote it.
	Author string
	// Applied is false after a conflict.
	Applied bool
	// Took is the time from sending it to reading it.
	Took time.Duration

	journal *Journal
	writes  []*storev1.Write
	// replaced has the record that each write takes the place of.
	replaced []*record
}

// Observe has Commit call observe, which must be quick, before it returns. A transaction whose caller has stopped
// waiting is missed. Call it before the first commit.
func (j *Journal) Observe(observe func(Outcome)) { j.observers = append(j.observers, observe) }

// observed is called before tx is sent, and tell once its outcome is known.
func (tx *Tx) observed() (tell func(applied bool)) {
	j, began := tx.journal, time.Now()
	outcome := Outcome{Author: j.author, journal: j, writes: tx.writes, replaced: make([]*record, len(tx.writes))}
	for i, write := range tx.writes {
		outcome.replaced[i] = j.peek(write)
	}
	return func(applied bool) {
		outcome.Applied, outcome.Took = applied, time.Since(began)
		for _, observe := range j.observers {
			observe(outcome)
		}
	}
}

func (c *core) peek(write *storev1.Write) *record {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.state.get(key{write.Kind, write.Name})
}

// Rewrite is a record before and after a transaction that expected it. Before is nil if it was created.
type Rewrite[V proto.Message] struct{ Before, After V }

// WrittenBy yields this table's part of what a transaction has put, if it was applied.
func (t Table[K, V]) WrittenBy(outcome Outcome) iter.Seq[Rewrite[V]] {
	return func(yield func(Rewrite[V]) bool) {
		for i, write := range outcome.writes {
			if !outcome.Applied || write.Kind != t.kind || write.Delete {
				continue
			}
			// The journal's own copy, if it is still there, is decoded once for all its readers.
			after := outcome.journal.peek(write)
			if after == nil || !bytes.Equal(after.value, write.Value) {
				after = &record{value: write.Value}
			}
			if !yield(Rewrite[V]{t.valueOf(outcome.replaced[i]), t.valueOf(after)}) {
				return
			}
		}
	}
}

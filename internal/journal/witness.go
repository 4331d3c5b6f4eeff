package journal

import (
	"context"
	"iter"

	"google.golang.org/protobuf/proto"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Witness tells what a transaction is about to do, and for whom. It gets the context of the commit, and must be quick.
type Witness func(context.Context, *Tx) []*outlastv1.AuditEntry

// ChangedBy yields this table's records that tx would create, change or delete. After is nil for a delete. The process
// must keep the table, if tx writes to it.
func (t Table[K, V]) ChangedBy(tx *Tx) iter.Seq2[K, Rewrite[V]] {
	return func(yield func(K, Rewrite[V]) bool) {
		for _, write := range tx.writes {
			if write.Kind != t.kind {
				continue
			}
			before, read := tx.reads[key{write.Kind, write.Name}]
			if !read {
				before = tx.journal.peek(write)
			}
			change := Rewrite[V]{Before: t.valueOf(before)}
			if !write.Delete {
				change.After = t.valueOf(&record{value: write.Value})
			}
			if !proto.Equal(change.Before, change.After) && !yield(t.parse(write.Name), change) {
				return
			}
		}
	}
}

// Changes reports whether tx would create, change or delete any of this table's records.
func (t Table[K, V]) Changes(tx *Tx) bool {
	for range t.ChangedBy(tx) {
		return true
	}
	return false
}

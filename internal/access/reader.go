package access

import (
	"cmp"
	"context"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A Reader reads definitions for one check. One that cannot be read is nil, so the check must end by asking for Err.
type Reader struct {
	ctx         context.Context
	from        journal.Reader
	definitions *definition.Store
	err         error
}

// NewReader needs a process that keeps record.Definitions.
func NewReader(ctx context.Context, from journal.Reader, definitions *definition.Store) *Reader {
	return &Reader{ctx: ctx, from: from, definitions: definitions}
}

// Catalog has the stored definitions.
func (r *Reader) Catalog() Catalog {
	return func(ref record.Ref) *outlastv1.Definition { return r.note(r.definitions.Get(r.ctx, r.from, ref)) }
}

// Frozen returns the template that a job was launched with.
func (r *Reader) Frozen(j *storev1.Job, spec *storev1.JobSpec) Frozen {
	return Frozen{Subject(j), r.note(r.definitions.Decode(r.ctx, spec.GetTemplate()))}
}

// Err returns the first error of any read.
func (r *Reader) Err() error { return r.err }

func (r *Reader) note(read *outlastv1.Definition, err error) *outlastv1.Definition {
	r.err = cmp.Or(r.err, err)
	return read
}

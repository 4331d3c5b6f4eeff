package eventingest

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/facts"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// factTurns has a channel for each inventory, which is full while a transaction merges its facts.
type factTurns struct {
	mu          sync.Mutex
	byInventory map[record.Ref]chan struct{}
}

func (f *factTurns) of(inventory record.Ref) chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byInventory[inventory] == nil {
		f.byInventory[inventory] = make(chan struct{}, 1)
	}
	return f.byInventory[inventory]
}

// update runs a transaction that may end a job. Those that bring facts for one inventory take turns: each rewrites the
// whole cache, and of any that do so together, all but one must do it again. ending may be nil.
func (p *processor) update(ctx context.Context, id int64, ending *storev1.Ending, decide func(*journal.Tx) error) error {
	if ending.GetFacts() != "" {
		turn := p.factTurns.of(inventoryOf(record.Jobs.Get(p.journal, id)))
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return p.journal.Update(ctx, decide)
}

func inventoryOf(j *storev1.Job) record.Ref {
	return definition.RefTo(outlastv1.DefinitionKind_inventory, j.GetOrganization(), j.GetInventory())
}

// saveFacts adds what an attempt changed to its inventory's fact cache. That is part of the attempt's
// end, so whatever follows the job starts with its facts. A cache that cannot be written holds up no job.
func (p *processor) saveFacts(ctx context.Context, tx *journal.Tx, j *storev1.Job, changes string, now time.Time) error {
	inventory := inventoryOf(j)
	if changes == "" || record.Definitions.Get(tx, inventory) == nil {
		return nil
	}
	merged, err := p.mergeFacts(ctx, record.Facts.Get(tx, inventory).GetDigest(), changes)
	if code := status.Code(err); errors.Is(err, facts.ErrFormat) || code == codes.NotFound || code == codes.ResourceExhausted {
		job.Note(j, job.EventNote, "its facts were not added to the cache: "+status.Convert(err).Message(), now)
		return nil
	}
	if err != nil {
		return err
	}
	record.Facts.Put(tx, inventory, &storev1.Facts{Digest: merged})
	return blob.Keep(tx, merged)
}

func (p *processor) mergeFacts(ctx context.Context, cache, changes string) (merged string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var older io.Reader
	if cache != "" {
		if older, err = p.blobs.Open(ctx, cache); err != nil {
			return "", err
		}
	}
	newer, err := p.blobs.Open(ctx, changes)
	if err != nil {
		return "", err
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(facts.Merge(writer, older, newer)) }()
	return p.blobs.Upload(ctx, reader)
}

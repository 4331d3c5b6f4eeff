package blob

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

const (
	// collectBatch bounds the records of one transaction, any of which a launch may rewrite meanwhile.
	collectBatch = 64
	// uploadPatience is the least that an object may be without its record.
	uploadPatience = time.Hour
)

// digestPattern finds references without knowing the fields that hold them, so also those of a newer release.
var digestPattern = regexp.MustCompile(`sha256:[0-9a-f]{64}`)

// Needs says, by digest, until which position of retention's front blobs are needed.
type Needs map[string]journal.Position

// Add notes the blobs that some stored bytes name.
func (n Needs) Add(stored []byte, until journal.Position) {
	for _, digest := range digestPattern.FindAll(stored, -1) {
		n[string(digest)] = max(n[string(digest)], until)
	}
}

// Mark writes needs into the blobs' records, and into those of the blobs that they name in turn.
func (s *Store) Mark(ctx context.Context, j *journal.Journal, needs Needs) error {
	for len(needs) > 0 {
		maps.DeleteFunc(needs, func(digest string, until journal.Position) bool {
			kept := record.Blobs.Get(j, digest)
			return kept == nil || !kept.Nested && journal.Position(kept.NeededUntil) >= until
		})
		inner := Needs{}
		for digests := range slices.Chunk(slices.Collect(maps.Keys(needs)), collectBatch) {
			if err := j.React(ctx, func(tx *journal.Tx) error { return s.mark(ctx, tx, digests, needs, inner) }); err != nil {
				return err
			}
		}
		needs = inner // No blob can hold its own digest, so this ends.
	}
	return nil
}

func (s *Store) mark(ctx context.Context, tx *journal.Tx, digests []string, needs, inner Needs) error {
	for _, digest := range digests {
		kept := record.Blobs.Edit(tx, digest)
		if kept == nil {
			continue
		}
		kept.NeededUntil = max(kept.NeededUntil, uint64(needs[digest]))
		record.Blobs.Put(tx, digest, kept)
		if kept.Nested {
			data, err := s.Get(ctx, &storev1.Content{Place: &storev1.Content_Digest{Digest: digest}})
			if err != nil {
				return err
			}
			inner.Add(data, needs[digest])
		}
	}
	return nil
}

// Collect deletes the blobs that nothing since a cut refers to. Each transaction first calls permit, which may refuse.
func (s *Store) Collect(ctx context.Context, j *journal.Journal, front *storev1.Cut, permit func(*journal.Tx) error) error {
	unused := func(kept *storev1.Blob) bool {
		return kept != nil && kept.NeededUntil <= front.Position && kept.Referenced.AsTime().Before(front.Time.AsTime())
	}
	var candidates []string
	for digest, kept := range record.Blobs.All(j) {
		if unused(kept) {
			candidates = append(candidates, digest)
		}
	}
	for digests := range slices.Chunk(candidates, collectBatch) {
		var gone []string
		err := j.React(ctx, func(tx *journal.Tx) error {
			gone = nil
			for _, digest := range digests {
				if kept := record.Blobs.Get(tx, digest); unused(kept) {
					gone = append(gone, kept.Object)
					record.Blobs.Delete(tx, digest)
				}
			}
			return permit(tx)
		})
		for i := 0; err == nil && i < len(gone); i++ {
			err = s.objects.Delete(ctx, gone[i])
		}
		if err != nil {
			return err
		}
	}
	return s.objects.DeleteAllBut(ctx, front.Time.AsTime().Add(-uploadPatience), func() (names []string, err error) {
		err = j.Sync(ctx)
		for _, kept := range record.Blobs.All(j) {
			names = append(names, kept.Object)
		}
		return names, err
	})
}

package retention

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// cutIfDue returns when the next is.
func (s *shift) cutIfDue(ctx context.Context, gap time.Duration, use disk.Use) (next time.Time, err error) {
	last := cmp.Or(s.front(), &storev1.Cut{Time: timestamppb.New(s.journal.Created())})
	if cuts := s.cuts(); len(cuts) > 0 {
		last = cuts[len(cuts)-1]
	}
	next = slices.MaxFunc([]time.Time{last.Time.AsTime(), s.looked}, time.Time.Compare).Add(gap)
	if time.Now().Before(next) {
		return next, nil
	}
	if err := s.cut(ctx, journal.Position(last.Position), use); err != nil {
		return next, err
	}
	s.looked = time.Now()
	return s.looked.Add(gap), nil
}

// cut records one, unless only retention itself has written since the last.
func (k *Keeper) cut(ctx context.Context, last journal.Position, use disk.Use) error {
	needs, read := blob.Needs{}, k.journal.Position()
	if changed, err := k.scan(ctx, last, read, needs); err != nil || !changed {
		return err
	}
	// Chunks and parcels are stored before a record names them, so these two must be older than the snapshot.
	offsets, err := k.events.Offsets(ctx)
	if err != nil {
		return err
	}
	_, lastParcel, err := k.bus.Bounds(ctx, chunks.ParcelStream)
	if err == nil {
		err = k.journal.Sync(ctx)
	}
	if err != nil {
		return err
	}
	cut := &storev1.Cut{Time: timestamppb.Now(), Events: slices.Min(offsets), Parcels: lastParcel + 1}
	at, err := k.journal.Snapshot(ctx, use)
	if err == nil {
		_, err = k.scan(ctx, read, at, needs)
	}
	if err != nil {
		return err
	}
	cut.Position = uint64(at)
	output := liveOutput{cut: cut, unparceled: map[string]bool{}}
	err = k.journal.ReadSnapshot(ctx, at, func(r *storev1.SnapshotRecord) error {
		needs.Add(r.Value, at+1)
		return output.spareChunks(r)
	})
	if err == nil {
		err = output.spareParcels(ctx, k.events)
	}
	if err == nil {
		err = k.blobs.Mark(ctx, k.journal, needs)
	}
	if err != nil {
		return err
	}
	return k.journal.Update(ctx, func(tx *journal.Tx) error {
		record.Cuts.Put(tx, at, cut)
		return nil
	})
}

// scan notes the blobs that records have named in a stretch of the journal. History has those records until the front
// has passed them.
func (k *Keeper) scan(ctx context.Context, after, through journal.Position, needs blob.Needs) (changed bool, err error) {
	if after >= through {
		return false, nil
	}
	err = k.journal.ReplayThrough(ctx, after, through, func(entry journal.Entry) error {
		if entry.Applied && entry.Transaction.Author != author {
			for _, write := range entry.Transaction.Writes {
				changed = true
				needs.Add(write.Value, entry.Position)
			}
		}
		return nil
	})
	return changed, err
}

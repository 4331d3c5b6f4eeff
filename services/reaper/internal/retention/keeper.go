// Package retention removes what is older than the Installation says.
//
// Every so often it records a cut: a snapshot of the journal, and the first chunk that the jobs in it need. Once a cut
// is old enough it becomes the front, and what lies before it goes: messages, snapshots, chunks, blobs and, as history
// sees the record, the jobs that had retired. Live work is all in the snapshot or after it, and so is never touched.
package retention

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/chunks"
	"github.com/outlast-run/outlast/services/reaper/internal/backup"
)

const (
	author = "retention"
	// A job is kept for up to one such part of the period longer than it has to be.
	cutsPerPeriod = 16
	// With no retention, cuts are still recorded, so that setting one frees room at once.
	longestGap = 24 * time.Hour
	retryPause = 10 * time.Second
)

var installation = definition.RefTo(outlastv1.DefinitionKind_installation, "", definition.InstallationName)

// Keeper needs a journal that keeps every table. Two may run at once.
type Keeper struct {
	bus         *bus.Bus
	journal     *journal.Journal
	blobs       *blob.Store
	events      *chunks.Stream
	definitions *definition.Store
	log         *slog.Logger
}

// NewKeeper does nothing until Run.
func NewKeeper(b *bus.Bus, j *journal.Journal, blobs *blob.Store, events *chunks.Stream, definitions *definition.Store, log *slog.Logger) *Keeper {
	return &Keeper{b, j.As(author), blobs, events, definitions, log}
}

// shift is what one run remembers.
type shift struct {
	*Keeper
	// looked is when it last saw no need for a cut, and cleared the last front before which nothing is left.
	looked  time.Time
	cleared uint64
}

// Run returns when ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	for s := (&shift{Keeper: k}); ctx.Err() == nil; {
		settings := k.journal.Begin()
		next, err := s.pass(ctx, settings)
		if err != nil && ctx.Err() == nil {
			k.log.Warn("retention cannot go on; will try again", "error", err)
			next = time.Now().Add(retryPause)
		}
		waiting, stop := context.WithDeadline(ctx, next)
		settings.AwaitChange(waiting, nil)
		stop()
	}
}

// pass does what is due, and returns when more will be, unless what it read through settings changes.
func (s *shift) pass(ctx context.Context, settings *journal.Tx) (next time.Time, err error) {
	defined, err := s.definitions.Installation(ctx, settings)
	if err != nil {
		return next, err
	}
	period, err := definition.Retention(defined.GetRetention())
	if err != nil {
		return next, err
	}
	gap, use := longestGap, disk.NewWork
	if period > 0 {
		gap, use = min(max(period/cutsPerPeriod, time.Second), longestGap), disk.Retention
	}
	// The cuts that there are can be used without a new one, and may free the very room that it lacks.
	next, cutErr := s.cutIfDue(ctx, gap, use)
	next, err = s.removeOld(ctx, settings, period, next)
	return next, errors.Join(cutErr, err)
}

// removeOld returns when more will be old enough, if that is before next.
func (s *shift) removeOld(ctx context.Context, settings *journal.Tx, period time.Duration, next time.Time) (_ time.Time, err error) {
	if state := record.Retention.Get(settings, record.AllRetention); held(state) {
		return earlier(next, state.HeldUntil.AsTime()), nil
	}
	// A backup may be restored for the very jobs that have passed their time since.
	if period > 0 && record.Pauses.Get(settings, record.WholeQueue).GetBy() != backup.PausedBy {
		needed := s.neededSince()
		err = s.advance(ctx, record.Definitions.Version(settings, installation), earlier(needed, time.Now().Add(-period)))
		if cuts := s.cuts(); len(cuts) > 0 && cuts[0].Time.AsTime().Before(needed) {
			next = earlier(next, cuts[0].Time.AsTime().Add(period))
		}
	}
	if err == nil {
		err = s.clear(ctx)
	}
	if errors.Is(err, errHeld) {
		return next, nil
	}
	return next, err
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

// neededSince is now, unless a workflow goes on from earlier runs. It asks history for those, and for their jobs, until it ends.
func (k *Keeper) neededSince() time.Time {
	since := time.Now()
	for id, spec := range record.Specs.All(k.journal) {
		if first := spec.GetResume().GetSince(); first != nil && !job.Ended(record.Jobs.Get(k.journal, id).GetStatus()) {
			since = earlier(since, first.AsTime())
		}
	}
	return since
}

func (k *Keeper) front() *storev1.Cut {
	return record.Retention.Get(k.journal, record.AllRetention).GetFront()
}

// cuts returns those that have yet to be the front, oldest first.
func (k *Keeper) cuts() (cuts []*storev1.Cut) {
	for _, cut := range record.Cuts.All(k.journal) {
		cuts = append(cuts, cut)
	}
	slices.SortFunc(cuts, func(a, b *storev1.Cut) int { return cmp.Compare(a.Position, b.Position) })
	return cuts
}

// advance makes the last cut before a time the front, if the Installation still has the version that gave that time.
func (k *Keeper) advance(ctx context.Context, settings journal.Position, before time.Time) error {
	return k.journal.React(ctx, func(tx *journal.Tx) error {
		if record.Definitions.Version(tx, installation) != settings {
			return nil
		}
		state := cmp.Or(record.Retention.Edit(tx, record.AllRetention), &storev1.Retention{})
		for _, cut := range k.cuts() {
			if cut.Time.AsTime().After(before) {
				break
			}
			if cut.Position > state.Front.GetPosition() {
				state.Front = cut
			}
			record.Cuts.Delete(tx, journal.Position(cut.Position))
			record.Retention.Put(tx, record.AllRetention, state)
		}
		return unlessHeld(tx)
	})
}

// clear deletes what lies before the front. After a crash, it goes on where it was.
func (s *shift) clear(ctx context.Context) error {
	front := s.front()
	if front.GetPosition() == s.cleared {
		return nil
	}
	if err := s.journal.Cut(ctx, journal.Position(front.Position)); err != nil {
		return err
	}
	if err := s.bus.CutFront(ctx, chunks.StreamName, front.Events); err != nil {
		return err
	}
	if err := s.bus.CutFront(ctx, chunks.ParcelStream, front.Parcels); err != nil {
		return err
	}
	if err := s.blobs.Collect(ctx, s.journal, front, unlessHeld); err != nil {
		return err
	}
	s.cleared = front.Position
	s.log.Info("retention has removed the jobs that had finished by " + front.Time.AsTime().Format(time.RFC3339))
	return nil
}

package triggers

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/reconcile"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/timetable"
)

const scheduleKind = outlastv1.DefinitionKind_schedule

// scheduler keeps an alarm for each schedule of its share.
type scheduler struct {
	journal     *journal.Journal
	definitions *definition.Store
	launcher    *launch.Launcher
	log         *slog.Logger
}

func newScheduler(j *journal.Journal, definitions *definition.Store, launcher *launch.Launcher, log *slog.Logger) *scheduler {
	return &scheduler{j, definitions, launcher, log}
}

// shift is the work on one share of the schedules.
type shift struct {
	*scheduler
	share  cluster.Share
	turns  *reconcile.Queue[record.Ref, struct{}]
	alarms reconcile.Alarms[record.Ref]
}

func (s *scheduler) run(ctx context.Context, share cluster.Share) {
	turns := reconcile.NewQueue(ctx, s.log, func(ctx context.Context, ref record.Ref, _ []struct{}) error {
		return s.journal.React(ctx, func(tx *journal.Tx) error { return s.takeTurn(ctx, tx, ref, time.Now()) })
	})
	current := &shift{s, share, turns, reconcile.Alarms[record.Ref]{}}
	s.journal.Watch(record.Definitions, record.Timetables).Each(ctx, func(changes journal.Changes) {
		for change := range record.Definitions.In(changes) {
			if change.Key.Kind == scheduleKind {
				current.see(ctx, change.Key)
			}
		}
		for change := range record.Timetables.In(changes) {
			current.see(ctx, change.Key)
		}
	})
	turns.Wait()
}

// see sets a schedule's alarm from its records. If the schedule is a canary's, the alarm checks on that.
func (s *shift) see(ctx context.Context, ref record.Ref) {
	s.alarms.Clear(ref)
	stored, key := record.Definitions.Get(s.journal, ref), definition.Describe(ref)
	due, ok := timetable.Due(record.Timetables.Get(s.journal, ref), stored.GetApplied().AsTime())
	switch {
	case stored == nil || !ok:
	case s.share.Owns(key):
		s.alarms.Set(ctx, ref, due, func() { s.turns.Add(ref) })
	case s.share.Oversees(key):
		if now := time.Now(); due.Before(now) {
			due = now
		}
		s.alarms.Set(ctx, ref, due.Add(cluster.CanaryPatience), func() {
			s.share.Doubt(key, fmt.Sprintf("it left %s due for %s", key, cluster.CanaryPatience))
		})
	}
}

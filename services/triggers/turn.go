package triggers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/timetable"
)

// maxUnfinished keeps a schedule that allows overlap from filling the queue.
const maxUnfinished = 100

// A schedule is a definition, with what it says of time.
type schedule struct {
	*outlastv1.Schedule
	ref   record.Ref
	terms timetable.Terms
	// flaw is set if its rule, which an apply has passed, cannot be read here: this release may lack its zone.
	flaw error
}

func loadSchedule(ctx context.Context, from journal.Reader, definitions *definition.Store, ref record.Ref) (*schedule, error) {
	applied := record.Definitions.Get(from, ref).GetApplied().AsTime()
	loaded, _, err := definitions.Load(ctx, from, ref)
	if err != nil {
		return nil, err
	}
	s := &schedule{Schedule: loaded.GetSchedule(), ref: ref}
	s.terms, s.flaw = timetable.TermsOf(s.Schedule, applied)
	return s, nil
}

func editTimetable(tx *journal.Tx, ref record.Ref) *storev1.Timetable {
	return cmp.Or(record.Timetables.Edit(tx, ref), &storev1.Timetable{})
}

// takeTurn deals with all that a schedule has due. It writes nothing if nothing is.
func (s *scheduler) takeTurn(ctx context.Context, tx *journal.Tx, ref record.Ref, now time.Time) error {
	stored, table := record.Definitions.Get(tx, ref), editTimetable(tx, ref)
	if due, ok := timetable.Due(table, stored.GetApplied().AsTime()); stored == nil || !ok || due.After(now) {
		return nil
	}
	loaded, err := loadSchedule(ctx, tx, s.definitions, ref)
	if err != nil {
		return err
	}
	if loaded.flaw != nil {
		timetable.Postpone(table, loaded.terms.Applied, loaded.flaw.Error(), now)
	} else if at, ok := timetable.Advance(table, loaded.terms, now); ok {
		err = s.occur(ctx, tx, loaded, table, at, now)
	}
	record.Timetables.Put(tx, ref, table)
	return err
}

// occur launches an occurrence, or records why not.
func (s *scheduler) occur(ctx context.Context, tx *journal.Tx, of *schedule, table *storev1.Timetable, at, now time.Time) error {
	// An end is final, so the transaction need not depend on these jobs. One that is too late will never start.
	table.JobIds = slices.DeleteFunc(table.JobIds, func(id int64) bool {
		j := record.Jobs.Get(s.journal, id)
		return j == nil || job.Ended(j.Status) || j.StartBy != nil && now.After(j.StartBy.AsTime())
	})
	earlier := table.JobIds
	switch {
	case len(earlier) > 0 && cmp.Or(of.Overlap, outlastv1.Schedule_skip) == outlastv1.Schedule_skip:
		timetable.Record(table, at, outlastv1.Occurrence_skipped, fmt.Sprintf("job %d had not ended", earlier[0]))
		return nil
	case len(earlier) >= maxUnfinished:
		timetable.Record(table, at, outlastv1.Occurrence_skipped, fmt.Sprintf("%d of its jobs had not ended, which is the limit", maxUnfinished))
		return nil
	}

	origin := launch.Origin{
		Now: now, By: "schedule " + of.ref.Name, Trigger: outlastv1.LaunchType_scheduled,
		Schedule: of.ref.Name, StartBy: timestamppb.New(at.Add(of.terms.MaxLateness)),
	}
	created, err := s.launch(ctx, tx, of, origin)
	if code := status.Code(err); launch.Refused(err) || code == codes.FailedPrecondition || code == codes.ResourceExhausted {
		timetable.Record(table, at, outlastv1.Occurrence_refused, status.Convert(err).Message())
		return nil
	} else if err != nil {
		return err
	}
	if of.Overlap == outlastv1.Schedule_replace {
		for _, id := range earlier {
			if j := record.Jobs.Edit(tx, id); j != nil && !job.Ended(j.Status) && j.CanceledBy == "" {
				job.Note(j, job.EventNote, fmt.Sprintf("replaced by job %d", created.Id), now)
				job.Cancel(j, origin.By, now)
				record.Jobs.Put(tx, id, j)
			}
		}
	}
	timetable.Launched(table, at, created.Id)
	return nil
}

func (s *scheduler) launch(ctx context.Context, tx *journal.Tx, of *schedule, origin launch.Origin) (*storev1.Job, error) {
	if err := s.launcher.CheckRoom(ctx); err != nil {
		return nil, err
	}
	target, _ := access.Launched(of.ref.Organization, of.Schedule)
	if of.Template == "" {
		return s.update(ctx, tx, record.InputKey{Ref: target, Part: of.GetScmBranch() + of.Source}, origin)
	}
	variables, err := vars.Parse(of.ExtraData)
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "its extra_data cannot be read: %v", err)
	}
	return s.launcher.Create(ctx, tx, launch.Request{
		Origin: origin, Of: target, Prompts: prompt.Of(of.Schedule), ExtraVars: variables.Literal(), Passwords: of.SurveyPasswords,
	})
}

// update takes an inventory with no source for its only one, as an apply lets a schedule leave out no other.
func (s *scheduler) update(ctx context.Context, tx *journal.Tx, key record.InputKey, origin launch.Origin) (*storev1.Job, error) {
	if key.Kind == outlastv1.DefinitionKind_inventory && key.Part == "" {
		keys, err := s.launcher.UpdatesOf(ctx, tx, key.Ref)
		if err != nil {
			return nil, err
		}
		key = keys[0]
	}
	return s.launcher.Update(ctx, tx, key, origin, launch.Retry{})
}

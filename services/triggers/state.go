package triggers

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/access"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/recurrence"
)

// historyPatience is short, as a schedule must be seen and disabled just when other things are wrong.
const historyPatience = 2 * time.Second

// state takes nil for a schedule that has no timetable yet.
func (s *schedule) state(table *storev1.Timetable, runs int, now time.Time) *outlastv1.ScheduleState {
	target, _ := access.Launched(s.ref.Organization, s.Schedule)
	state := &outlastv1.ScheduleState{
		Name: s.ref.Name, Organization: s.ref.Organization, TargetKind: target.Kind, Target: target.Name, Rrule: s.Rrule, Cron: s.Cron,
		Enabled: s.terms.Enabled, MaxLateness: int32(s.terms.MaxLateness / time.Second), Overlap: cmp.Or(s.Overlap, outlastv1.Schedule_skip),
		Disablement: table.GetDisabled(),
	}
	if s.flaw == nil {
		state.Timezone, state.NextRuns = s.terms.Rule.Zone().String(), nextRuns(s.terms.Rule, now, runs)
	}
	for _, occurrence := range slices.Backward(table.GetOccurrences()) {
		state.Occurrences = append(state.Occurrences, proto.CloneOf(occurrence))
	}
	return state
}

func nextRuns(rule *recurrence.Rule, after time.Time, most int) (runs []*timestamppb.Timestamp) {
	for _, at := range rule.Upcoming(after, most) {
		runs = append(runs, timestamppb.New(at))
	}
	return runs
}

// addStatuses leaves out those that history does not give in time.
func (s *scheduleServer) addStatuses(ctx context.Context, states ...*outlastv1.ScheduleState) {
	ctx, cancel := context.WithTimeout(ctx, historyPatience)
	defer cancel()
	rights := access.Of(ctx)
	var recalls errgroup.Group
	recalls.SetLimit(32)
	for _, state := range states {
		for _, occurrence := range state.Occurrences {
			if live := record.Jobs.Get(s.journal, occurrence.JobId); live != nil {
				describeJob(occurrence, live, rights)
			} else if occurrence.JobId != 0 {
				recalls.Go(func() error {
					recalled, err := s.history.Recall(ctx, &clusterv1.RecallRequest{JobId: occurrence.JobId})
					describeJob(occurrence, recalled.GetJob(), rights)
					return err
				})
			}
		}
	}
	_ = recalls.Wait()
}

// describeJob takes nil for a job that is not known.
func describeJob(occurrence *outlastv1.Occurrence, j *storev1.Job, rights *access.Rights) {
	occurrence.JobStatus = j.GetStatus()
	if occurrence.Outcome == outlastv1.Occurrence_launched && rights.SeesJob(j) {
		occurrence.Explanation = j.GetExplanation()
	}
}

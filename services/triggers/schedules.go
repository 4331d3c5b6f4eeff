package triggers

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/recurrence"
	"github.com/outlast-run/outlast/services/internal/timetable"
)

const defaultRuns, maxRuns = 5, 1000

type scheduleServer struct {
	outlastv1.UnimplementedScheduleServiceServer
	journal     *journal.Journal
	definitions *definition.Store
	history     clusterv1.HistoryServiceClient
}

func newScheduleServer(j *journal.Journal, definitions *definition.Store, history clusterv1.HistoryServiceClient) *scheduleServer {
	return &scheduleServer{journal: j, definitions: definitions, history: history}
}

// visible lists the definitions of some kinds that the caller may see, by organization and name.
func visible(ctx context.Context, j *journal.Journal, organization string, kinds ...outlastv1.DefinitionKind) (refs []record.Ref, err error) {
	if err := j.Sync(ctx); err != nil {
		return nil, err
	}
	rights := access.Of(ctx)
	for ref := range record.Definitions.All(j) {
		if slices.Contains(kinds, ref.Kind) && (organization == "" || organization == ref.Organization) && rights.Sees(ref) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, func(a, b record.Ref) int {
		return cmp.Or(cmp.Compare(a.Organization, b.Organization), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return refs, nil
}

func (s *scheduleServer) ListSchedules(ctx context.Context, request *outlastv1.ListSchedulesRequest) (*outlastv1.ListSchedulesResponse, error) {
	refs, err := visible(ctx, s.journal, request.Organization, scheduleKind)
	if err != nil {
		return nil, err
	}
	response := &outlastv1.ListSchedulesResponse{}
	for _, ref := range refs {
		loaded, err := loadSchedule(ctx, s.journal, s.definitions, ref)
		if status.Code(err) == codes.NotFound {
			continue
		} else if err != nil {
			return nil, err
		}
		state := loaded.state(record.Timetables.Get(s.journal, ref), 1, time.Now())
		state.Occurrences = state.Occurrences[:min(1, len(state.Occurrences))]
		response.Schedules = append(response.Schedules, state)
	}
	s.addStatuses(ctx, response.Schedules...)
	return response, nil
}

func (s *scheduleServer) GetSchedule(ctx context.Context, request *outlastv1.GetScheduleRequest) (*outlastv1.GetScheduleResponse, error) {
	runs, err := runsWanted(request.Count)
	if err != nil {
		return nil, err
	}
	state, err := s.withSchedule(ctx, request, runs, func(*journal.Tx, *schedule, *storev1.Timetable) error { return nil })
	return &outlastv1.GetScheduleResponse{Schedule: state}, err
}

func (s *scheduleServer) DisableSchedule(ctx context.Context, request *outlastv1.DisableScheduleRequest) (*outlastv1.DisableScheduleResponse, error) {
	if err := rpc.CheckRemark("reason", request.Reason); err != nil {
		return nil, err
	}
	state, err := s.withSchedule(ctx, request, defaultRuns, func(tx *journal.Tx, found *schedule, table *storev1.Timetable) error {
		err := access.Of(ctx).Require(access.Execute, found.ref)
		if err == nil && timetable.Disable(table, rpc.Caller(ctx), request.Reason, time.Now()) {
			record.Timetables.Put(tx, found.ref, table)
		}
		return err
	})
	return &outlastv1.DisableScheduleResponse{Schedule: state}, err
}

func (s *scheduleServer) EnableSchedule(ctx context.Context, request *outlastv1.EnableScheduleRequest) (*outlastv1.EnableScheduleResponse, error) {
	state, err := s.withSchedule(ctx, request, defaultRuns, func(tx *journal.Tx, found *schedule, table *storev1.Timetable) error {
		switch err := access.Of(ctx).Require(access.Execute, found.ref); {
		case err != nil:
			return err
		case table.Disabled != nil:
			timetable.Enable(table, found.terms, time.Now())
			record.Timetables.Put(tx, found.ref, table)
		case !found.terms.Enabled:
			return status.Errorf(codes.FailedPrecondition, "%s has `enabled: false` in its manifest; change that, and apply it", definition.Describe(found.ref))
		}
		return nil
	})
	return &outlastv1.EnableScheduleResponse{Schedule: state}, err
}

// named is a request for one schedule.
type named interface {
	GetName() string
	GetOrganization() string
}

// withSchedule runs a transaction on the schedule that a request names, and returns how that then stands.
func (s *scheduleServer) withSchedule(
	ctx context.Context, request named, runs int, change func(*journal.Tx, *schedule, *storev1.Timetable) error,
) (*outlastv1.ScheduleState, error) {
	var found *schedule
	var table *storev1.Timetable
	err := s.journal.Update(ctx, func(tx *journal.Tx) error {
		ref, err := access.Of(ctx).Find(tx, s.journal, request.GetName(), request.GetOrganization(), scheduleKind)
		if err == nil {
			found, err = loadSchedule(ctx, tx, s.definitions, ref)
		}
		if err != nil {
			return err
		}
		table = editTimetable(tx, ref)
		return change(tx, found, table)
	})
	if err != nil {
		return nil, err
	}
	state := found.state(table, runs, time.Now())
	s.addStatuses(ctx, state)
	return state, nil
}

func (*scheduleServer) PreviewSchedule(_ context.Context, request *outlastv1.PreviewScheduleRequest) (*outlastv1.PreviewScheduleResponse, error) {
	runs, err := runsWanted(request.Count)
	if err != nil {
		return nil, err
	}
	after := time.Now()
	if request.After != nil {
		if !request.After.IsValid() {
			return nil, status.Error(codes.InvalidArgument, "after is no time; give one in the years 1 to 9999")
		}
		after = request.After.AsTime()
	}
	rule, err := recurrence.ParseRunnable(recurrence.Spec{RRule: request.Rrule, Cron: request.Cron, Timezone: request.Timezone}, time.Now())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return &outlastv1.PreviewScheduleResponse{NextRuns: nextRuns(rule, after, runs), Timezone: rule.Zone().String()}, nil
}

func runsWanted(count int32) (int, error) {
	if count < 0 || count > maxRuns {
		return 0, status.Errorf(codes.InvalidArgument, "count is %d; give 1 to %d", count, maxRuns)
	}
	return int(cmp.Or(count, defaultRuns)), nil
}

package notifier

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/notice"
	"github.com/outlast-run/outlast/services/internal/wording"
)

const defaultPage, maxPage = 50, 1000

// server answers from the records, so any replica can.
type server struct {
	outlastv1.UnimplementedNotificationServiceServer
	journal *journal.Journal
	courier *courier
}

func newServer(j *journal.Journal, c *courier) *server { return &server{journal: j, courier: c} }

func (s *server) find(ctx context.Context, name, organization string) (record.Ref, error) {
	return access.Of(ctx).Find(s.journal, s.journal, name, organization, outlastv1.DefinitionKind_notification_template)
}

func (s *server) TestNotification(ctx context.Context, request *outlastv1.TestNotificationRequest) (*outlastv1.TestNotificationResponse, error) {
	event := cmp.Or(request.Event, outlastv1.Notification_success)
	if _, known := outlastv1.Notification_Event_name[int32(event)]; !known {
		return nil, status.Errorf(codes.InvalidArgument, "there is no event %d; give one such as started, success or error", event)
	}
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	target, err := s.find(ctx, request.Name, request.Organization)
	if err == nil {
		err = access.Of(ctx).Require(access.Admin, target)
	}
	if err != nil {
		return nil, err
	}
	sample := wording.Sample(target, event, rpc.Caller(ctx), time.Now())
	report := s.courier.try(ctx, sample)
	if report.Outcome != notice.Sent {
		return nil, status.Errorf(codes.FailedPrecondition, "the test of %s failed: %s", definition.Describe(target), report.Explanation)
	}
	sent := sample.Shown(outlastv1.Notification_sent)
	sent.Explanation, sent.Tries, sent.Finished = report.Explanation, 1, timestamppb.Now()
	return &outlastv1.TestNotificationResponse{Notification: sent}, nil
}

func (s *server) ListNotifications(ctx context.Context, request *outlastv1.ListNotificationsRequest) (*outlastv1.ListNotificationsResponse, error) {
	size, err := rpc.PageSize(request.PageSize, defaultPage, maxPage)
	if err != nil {
		return nil, err
	}
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	if request.NotificationTemplate != "" {
		// A name that several organizations have lists them all.
		if _, err := s.find(ctx, request.NotificationTemplate, request.Organization); status.Code(err) == codes.NotFound {
			return nil, err
		}
	}
	rights, byID := access.Of(ctx), map[string]*outlastv1.Notification{}
	for n, subject := range s.all {
		target := definition.RefTo(outlastv1.DefinitionKind_notification_template, n.Organization, n.NotificationTemplate)
		if fits(request.NotificationTemplate, target.Name) && fits(request.Organization, target.Organization) && fits(request.JobId, n.JobId) &&
			rights.Sees(target) && rights.Sees(subject) {
			byID[n.Id] = n
		}
	}
	maps.DeleteFunc(byID, func(_ string, n *outlastv1.Notification) bool { return !fits(request.Status, n.Status) })
	found := slices.SortedFunc(maps.Values(byID), func(a, b *outlastv1.Notification) int {
		return cmp.Or(b.Created.AsTime().Compare(a.Created.AsTime()), cmp.Compare(b.JobId, a.JobId), cmp.Compare(b.Event, a.Event),
			cmp.Compare(a.NotificationTemplate, b.NotificationTemplate))
	})
	return &outlastv1.ListNotificationsResponse{Notifications: found[:min(len(found), size)], Total: int64(len(found))}, nil
}

func fits[T comparable](filter, value T) bool { return cmp.Or(filter, value) == value }

// all yields each notification with the subject of its job. One that is settled meanwhile comes twice, the second time as that.
func (s *server) all(yield func(*outlastv1.Notification, record.Ref) bool) {
	now, notices := time.Now(), maps.Collect(record.Notices.All(s.journal))
	for id, j := range record.Jobs.All(s.journal) {
		for _, m := range notice.Owed(j, notices[id]) {
			if !yield(m.Waiting(s.journal, now), access.Subject(j)) {
				return
			}
		}
	}
	for target, outbox := range record.Outboxes.All(s.journal) {
		for _, settled := range slices.Concat(outbox.Sent, outbox.GivenUp) {
			shown := proto.CloneOf(settled.Notification)
			shown.NotificationTemplate, shown.Organization = target.Name, target.Organization
			if !yield(shown, definition.RefTo(settled.SubjectKind, target.Organization, settled.SubjectName)) {
				return
			}
		}
	}
}

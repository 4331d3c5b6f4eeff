package taskmanager

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type pauseServer struct {
	outlastv1.UnimplementedQueueServiceServer
	journal *journal.Journal
}

func describeQueue(pause *storev1.Pause) *outlastv1.Queue {
	return &outlastv1.Queue{Paused: pause != nil, PausedBy: pause.GetBy(), PausedSince: pause.GetSince(), Reason: pause.GetReason()}
}

func (s *pauseServer) GetQueue(ctx context.Context, _ *outlastv1.GetQueueRequest) (*outlastv1.GetQueueResponse, error) {
	err := s.journal.Sync(ctx)
	return &outlastv1.GetQueueResponse{Queue: describeQueue(record.Pauses.Get(s.journal, record.WholeQueue))}, err
}

// PauseQueue keeps who paused first, and when. A new reason replaces the old.
func (s *pauseServer) PauseQueue(ctx context.Context, request *outlastv1.PauseQueueRequest) (*outlastv1.PauseQueueResponse, error) {
	if err := rpc.CheckRemark("reason", request.Reason); err != nil {
		return nil, err
	}
	var pause *storev1.Pause
	err := s.journal.Update(ctx, func(tx *journal.Tx) error {
		pause = cmp.Or(record.Pauses.Edit(tx, record.WholeQueue), &storev1.Pause{By: rpc.Caller(ctx), Since: timestamppb.Now()})
		pause.Reason = cmp.Or(request.Reason, pause.Reason)
		record.Pauses.Put(tx, record.WholeQueue, pause)
		return nil
	})
	return &outlastv1.PauseQueueResponse{Queue: describeQueue(pause)}, err
}

func (s *pauseServer) ResumeQueue(ctx context.Context, _ *outlastv1.ResumeQueueRequest) (*outlastv1.ResumeQueueResponse, error) {
	return &outlastv1.ResumeQueueResponse{Queue: describeQueue(nil)}, s.journal.Update(ctx, func(tx *journal.Tx) error {
		if record.Pauses.Get(tx, record.WholeQueue) != nil {
			record.Pauses.Delete(tx, record.WholeQueue)
		}
		return nil
	})
}

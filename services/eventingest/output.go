package eventingest

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/eventingest/internal/progress"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

type readServer struct {
	outlastv1.UnimplementedJobServiceServer
	journal *journal.Journal
	stream  *chunks.Stream
	history clusterv1.HistoryServiceClient
}

func newReadServer(j *journal.Journal, stream *chunks.Stream, history clusterv1.HistoryServiceClient) *readServer {
	return &readServer{journal: j, stream: stream, history: history}
}

func (s *readServer) ReadOutput(request *outlastv1.ReadOutputRequest, stream outlastv1.JobService_ReadOutputServer) error {
	ctx := stream.Context()
	if request.Offset < 0 {
		return status.Error(codes.InvalidArgument, "offset is negative; give the number of bytes to skip")
	}
	if err := s.journal.Sync(ctx); err != nil {
		return err
	}
	sender := outputSender{chunks: s.stream, stream: stream, offset: request.Offset, follow: request.Follow, stopNews: func() {}}
	defer func() { sender.stopNews() }()
	for {
		tx := s.journal.Begin()
		found, err := s.locate(ctx, tx, request.Id, request.Attempt)
		if err == nil {
			err = sender.catchUp(found)
		}
		if err != nil || found.ended || !request.Follow {
			return err
		}
		if tx.AwaitChange(ctx, sender.news); ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// outputSender sends the output of some attempts, one after the other.
type outputSender struct {
	chunks *chunks.Stream
	stream outlastv1.JobService_ReadOutputServer
	follow bool
	// sent counts the attempts that are done. offset is how much to skip of the next, which is reading.
	sent     int
	offset   int64
	reading  *cursor
	news     <-chan struct{}
	stopNews func()
}

func (o *outputSender) catchUp(found source) error {
	for _, attempt := range found.attempts[o.sent:] {
		if o.reading == nil {
			o.reading = newCursor(o.chunks, attempt.id, func(to *storev1.Extent) bool { return to.GetBytes() <= o.offset })
			if o.follow && !found.ended && !attempt.retried {
				o.stopNews()
				var err error
				if o.news, o.stopNews, err = o.chunks.News(attempt.id); err != nil {
					return err
				}
			}
		}
		if err := sendStored(o.stream, o.reading, attempt, o.offset); err != nil || !attempt.retried {
			return err
		}
		o.sent, o.offset, o.reading = o.sent+1, max(o.offset-o.reading.at.Bytes, 0), nil
	}
	return nil
}

// sendStored sends what is stored now, a chunk or a parcel at a time, so that a slow viewer holds only that.
func sendStored(stream outlastv1.JobService_ReadOutputServer, reading *cursor, attempt attemptSource, offset int64) error {
	for {
		frames, err := reading.next(stream.Context(), attempt)
		if len(frames) == 0 {
			return err
		}
		size := 0
		for _, frame := range frames {
			size += len(frame.Stdout)
		}
		data := make([]byte, 0, size)
		for _, frame := range frames {
			skipped := min(max(offset-reading.at.Bytes, 0), int64(len(frame.Stdout)))
			data = append(data, frame.Stdout[skipped:]...)
			progress.Advance(reading.at, frame)
		}
		if len(data) > 0 {
			if err := stream.Send(&outlastv1.ReadOutputResponse{Data: data}); err != nil {
				return err
			}
		}
	}
}

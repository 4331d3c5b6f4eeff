package eventingest

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/pkg/cluster"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/rpc"
	"github.com/outlast-run/outlast/services/eventingest/internal/chunks"
	"github.com/outlast-run/outlast/services/eventingest/internal/progress"
)

type readServer struct {
	outlastv1.UnimplementedJobServiceServer
	journal *journal.Journal
	stream  *chunks.Stream
	history clusterv1.HistoryServiceClient
}

func newReadServer(j *journal.Journal, stream *chunks.Stream, network *rpc.Network) *readServer {
	return &readServer{journal: j, stream: stream, history: clusterv1.NewHistoryServiceClient(network.Conn(cluster.History))}
}

// source is where a job's output is to be found, as of a transaction.
type source struct {
	// attempt is empty until the job has started.
	attempt string
	output  *storev1.Output
	ended   bool
}

func (s *readServer) locate(ctx context.Context, tx *journal.Tx, id int64) (source, error) {
	j := record.Jobs.Get(tx, id)
	output := record.Outputs.Get(tx, j.GetAttempt().GetId())
	// It may also have retired between those two reads.
	if record.Jobs.Get(s.journal, id) == nil || j == nil {
		recalled, err := s.history.Recall(ctx, &clusterv1.RecallRequest{JobId: id})
		if err != nil {
			return source{}, err
		}
		j, output = recalled.Job, recalled.Output
	}
	found := source{output: output, ended: job.Ended(j.Status)}
	if j.Attempt.GetClaim() != nil {
		found.attempt = j.Attempt.Id
	}
	return found, nil
}

func (s *readServer) ReadOutput(request *outlastv1.ReadOutputRequest, stream outlastv1.JobService_ReadOutputServer) error {
	ctx := stream.Context()
	if request.Offset < 0 {
		return status.Error(codes.InvalidArgument, "offset is negative; give the number of bytes to skip")
	}
	if err := s.journal.Sync(ctx); err != nil {
		return err
	}
	var reading *cursor
	var news <-chan struct{}
	for {
		tx := s.journal.Begin()
		found, err := s.locate(ctx, tx, request.Id)
		if err != nil {
			return err
		}
		last := found.ended || !request.Follow
		if reading == nil && found.attempt != "" {
			reading = newCursor(s.stream, found.attempt, found.output, func(before *storev1.Extent) bool { return before.GetBytes() <= request.Offset })
			if !last {
				var stop func()
				if news, stop, err = s.stream.News(found.attempt); err != nil {
					return err
				}
				defer stop()
			}
		}
		if reading != nil {
			if err := sendStored(stream, reading, found.output, request.Offset); err != nil {
				return err
			}
		}
		if last {
			return nil
		}

		tx.AwaitChange(ctx, news)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// sendStored sends what is stored now, a chunk at a time, so that a slow viewer holds only that.
func sendStored(stream outlastv1.JobService_ReadOutputServer, reading *cursor, output *storev1.Output, offset int64) error {
	for {
		frames, err := reading.next(stream.Context(), output)
		if len(frames) == 0 {
			return err
		}
		var data []byte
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

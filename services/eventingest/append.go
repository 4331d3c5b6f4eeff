package eventingest

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/bus"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/services/eventingest/internal/progress"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// maxAppendBytes bounds the memory that each flood of output takes.
const maxAppendBytes = 2 << 20

// attemptID keeps an id to one token of a subject.
var attemptID = regexp.MustCompile(`^[A-Za-z0-9]{1,64}$`)

type appendServer struct {
	clusterv1.UnimplementedAgentServiceServer
	bus     *bus.Bus
	journal *journal.Journal
	stream  *chunks.Stream
	effects *processor
	// tails guesses each attempt's last chunk. NATS refuses an append that rests on a wrong guess.
	tails *lru.Cache[string, progress.Span]
	// unnamed has the parcels whose chunk is not stored yet, so that another try does not store them again.
	unnamed *lru.Cache[place, []*storev1.ParcelMark]
}

func newAppendServer(b *bus.Bus, j *journal.Journal, stream *chunks.Stream, effects *processor) (*appendServer, error) {
	tails, err := lru.New[string, progress.Span](16384)
	unnamed, unnamedErr := lru.New[place, []*storev1.ParcelMark](1024)
	return &appendServer{bus: b, journal: j, stream: stream, effects: effects, tails: tails, unnamed: unnamed}, errors.Join(err, unnamedErr)
}

func (s *appendServer) AppendFrames(ctx context.Context, request *clusterv1.AppendFramesRequest) (*clusterv1.AppendFramesResponse, error) {
	if err := s.permit(ctx, request); err != nil {
		return nil, err
	}
	ending := slices.IndexFunc(request.Frames, func(frame *storev1.Frame) bool { return frame.Ending != nil })
	if !attemptID.MatchString(request.AttemptId) || proto.Size(request) > maxAppendBytes || ending >= 0 && ending < len(request.Frames)-1 {
		return nil, status.Error(codes.InvalidArgument, "frames need an attempt's id, take at most 2 MiB, and stop at an ending")
	}
	if ending >= 0 && request.Frames[ending].Ending.Finished != nil {
		ago := request.Sent.AsTime().Sub(request.Frames[ending].Ending.Finished.AsTime())
		request.Frames[ending].Ending.Finished = timestamppb.New(time.Now().Add(-ago))
	}
	if request.Interruption != nil {
		if err := s.noteResume(ctx, request); err != nil {
			return nil, err
		}
	}
	if output, err := s.keepWhole(ctx, request); output != nil || err != nil {
		return &clusterv1.AppendFramesResponse{Stored: output.GetStored().GetFrames(), Complete: true}, err
	}
	follows := func(tail progress.Span) bool {
		return len(request.Frames) > 0 && tail.Ending == nil && request.First == tail.After.GetFrames()+1
	}

	var chunk *storev1.Chunk
	tail, _ := s.tails.Get(request.AttemptId)
	for conflicts := 0; ; conflicts++ {
		if conflicts > 0 || !follows(tail) {
			var err error
			if tail, err = s.lookUpTail(ctx, request.AttemptId); err != nil {
				return nil, err
			}
		}
		if !follows(tail) {
			return answerOf(tail), nil
		}

		if chunk == nil {
			chunk = &storev1.Chunk{JobId: request.JobId, AttemptId: request.AttemptId, Before: tail.After, HashBefore: tail.HashAfter, Frames: request.Frames}
			if err := s.parcelOut(ctx, chunk); err != nil {
				return nil, err
			}
		}
		sequence, err := s.stream.Append(ctx, chunk, tail.Sequence)
		if err == nil {
			return answerOf(s.remember(chunk, sequence)), nil
		}
		// A second conflict means that the server that we ask for the tail lags.
		if !errors.Is(err, chunks.ErrConflict) || conflicts > 0 && !bus.Pause(ctx) {
			return nil, err
		}
	}
}

// permit lets a node through about an attempt that this process does not know: it may lag, and only that node was told the id.
func (s *appendServer) permit(ctx context.Context, request *clusterv1.AppendFramesRequest) error {
	if attempt := record.Jobs.Get(s.journal, request.JobId).GetAttempt(); attempt != nil && attempt.Id == request.AttemptId {
		if err := rpc.PermitNode(ctx, attempt.Node); err != nil {
			return err
		}
	}
	return rpc.PermitPod(ctx, request.JobId, request.AttemptId)
}

func answerOf(tail progress.Span) *clusterv1.AppendFramesResponse {
	return &clusterv1.AppendFramesResponse{Stored: tail.After.GetFrames(), Complete: tail.Ending != nil}
}

func (s *appendServer) lookUpTail(ctx context.Context, attempt string) (progress.Span, error) {
	chunk, sequence, err := s.stream.Last(ctx, attempt)
	switch {
	case errors.Is(err, chunks.ErrNone):
		return progress.Span{}, nil
	case errors.Is(err, chunks.ErrDamaged):
		return s.tailBefore(ctx, attempt, sequence)
	case err != nil:
		return progress.Span{}, err
	}
	return s.remember(chunk, sequence), nil
}

// tailBefore passes over a last chunk that is damaged, so that the node sends its frames again.
func (s *appendServer) tailBefore(ctx context.Context, attempt string, damaged uint64) (tail progress.Span, err error) {
	for from := record.Outputs.Get(s.journal, attempt).GetLastSequence(); from < damaged; {
		chunk, sequence, err := s.stream.From(ctx, attempt, from)
		if err == nil {
			tail = progress.SpanOf(chunk, sequence)
		} else if !errors.Is(err, chunks.ErrDamaged) {
			return tail, err
		}
		from = sequence + 1
	}
	tail.Sequence = max(tail.Sequence, damaged)
	return tail, nil
}

func (s *appendServer) remember(chunk *storev1.Chunk, sequence uint64) progress.Span {
	// Should a stored chunk be sent again, NATS has lost data, and perhaps its parcels.
	s.unnamed.Remove(placeOf(chunk))
	tail := progress.SpanOf(chunk, sequence)
	if tail.Ending == nil {
		s.tails.Add(chunk.AttemptId, tail)
	} else {
		s.tails.Remove(chunk.AttemptId)
	}
	return tail
}

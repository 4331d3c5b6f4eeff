package eventingest

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/pkg/bus"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/eventingest/internal/progress"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// maxLagPauses is how long a NATS server may lack a chunk that the journal says is stored.
const maxLagPauses = 100

// cursor reads an attempt's frames in order.
type cursor struct {
	stream  *chunks.Stream
	attempt string
	// at is what lies before the next frame, and from is the least sequence that can hold it.
	at   *storev1.Extent
	from uint64
}

// newCursor starts at the last mark that satisfies wanted, or else at the beginning.
func newCursor(stream *chunks.Stream, attempt string, output *storev1.Output, wanted func(before *storev1.Extent) bool) *cursor {
	mark := progress.LastMark(output, wanted)
	at := &storev1.Extent{}
	proto.Merge(at, mark.GetBefore())
	return &cursor{stream: stream, attempt: attempt, at: at, from: mark.GetSequence()}
}

// next returns the frames of the next chunk, or none if no more are stored now. The caller advances
// c.at past each. output is the latest record, or nil.
func (c *cursor) next(ctx context.Context, output *storev1.Output) ([]*storev1.Frame, error) {
	if progress.IsWhole(output) {
		return output.Frames[min(c.at.Frames, int64(len(output.Frames))):], nil
	}
	promised := c.at.Frames < output.GetStored().GetFrames()
	if !promised && output.GetComplete() {
		return nil, nil
	}
	mark := progress.LastMark(output, func(before *storev1.Extent) bool { return before.GetFrames() <= c.at.Frames })
	c.from = max(c.from, mark.GetSequence())

	for pauses := 0; ; pauses++ {
		chunk, sequence, err := c.stream.From(ctx, c.attempt, c.from)
		switch {
		case err == nil && chunk.Before.GetFrames() == c.at.Frames:
			c.from = sequence + 1
			return chunk.Frames, nil
		case errors.Is(err, chunks.ErrDamaged):
			// If it was one of this attempt's, the next does not fit.
			c.from = sequence + 1
		case err != nil && !errors.Is(err, chunks.ErrNone):
			return nil, err
		case err != nil && !promised:
			return nil, nil
		case err == nil || pauses >= maxLagPauses:
			return nil, status.Errorf(codes.DataLoss, "NATS no longer holds this job's output from byte %d on; restore its data from a backup", c.at.Bytes)
		case !bus.Pause(ctx):
			return nil, ctx.Err()
		}
	}
}

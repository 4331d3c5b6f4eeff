package eventingest

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/eventingest/internal/progress"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// maxLagPauses is how long a NATS server may lack a chunk or a parcel that is known to be stored.
const maxLagPauses = 100

// Past floodBytes or floodFrames, a running attempt's parcels are read only once its record counts them, which takes up
// to progressInterval. A reader at a flood's very end would make NATS keep all of its last 10 seconds in memory.
const floodBytes, floodFrames = 8 << 20, 8 << 10

// cursor reads an attempt's frames in order.
type cursor struct {
	stream  *chunks.Stream
	attempt string
	// passable says that the reader wants nothing between at and some later point.
	passable func(to *storev1.Extent) bool
	// at is what lies before the next frame. That is among parcels or else frames, which are what is left of a chunk,
	// or else in a chunk whose sequence is at least from.
	at      *storev1.Extent
	parcels []*storev1.ParcelMark
	frames  []*storev1.Frame
	from    uint64
}

func newCursor(stream *chunks.Stream, attempt string, passable func(to *storev1.Extent) bool) *cursor {
	return &cursor{stream: stream, attempt: attempt, passable: passable, at: &storev1.Extent{}}
}

// next returns the frames of the next parcel or chunk that it cannot pass over, or none if no more are stored now.
// The caller advances c.at past each. latest is the attempt as it is now.
func (c *cursor) next(ctx context.Context, latest attemptSource) (frames []*storev1.Frame, err error) {
	if output := latest.output; progress.IsWhole(output) {
		return output.Frames[min(c.at.Frames, int64(len(output.Frames))):], nil
	}
	for err == nil && len(frames) == 0 {
		switch {
		case len(c.parcels) > 0 && c.passable(c.parcels[0].After):
			c.at, c.parcels = progress.After(c.parcels[0].After, nil), c.parcels[1:]
		case len(c.parcels) > 0 && c.atEndOfFlood(latest):
			return nil, nil
		case len(c.parcels) > 0:
			frames, err = c.nextParcel(ctx)
		case len(c.frames) > 0:
			frames, c.frames = c.frames, nil
		default:
			if found, err := c.nextChunk(ctx, latest.output); !found {
				return nil, err
			}
		}
	}
	return frames, err
}

func (c *cursor) atEndOfFlood(latest attemptSource) bool {
	return latest.running && (c.at.Bytes > floodBytes || c.at.Frames > floodFrames) && c.at.Frames >= latest.output.GetStored().GetFrames()
}

func (c *cursor) nextParcel(ctx context.Context) ([]*storev1.Frame, error) {
	frames, err := readParcel(ctx, c.stream, c.parcels[0])
	if errors.Is(err, errParcelLost) {
		return nil, c.lost()
	} else if err == nil {
		c.parcels = c.parcels[1:]
	}
	return frames, err
}

func (c *cursor) nextChunk(ctx context.Context, output *storev1.Output) (found bool, err error) {
	mark := progress.LastMark(output, func(before *storev1.Extent) bool { return before.GetFrames() <= c.at.Frames || c.passable(before) })
	if c.from = max(c.from, mark.GetSequence()); mark.GetBefore().GetFrames() > c.at.Frames {
		c.at = progress.After(mark.Before, nil)
	}
	promised := c.at.Frames < output.GetStored().GetFrames()
	if !promised && output.GetComplete() {
		return false, nil
	}

	for pauses := 0; ; pauses++ {
		chunk, sequence, err := c.stream.From(ctx, c.attempt, c.from)
		switch {
		case err == nil && chunk.Before.GetFrames() == c.at.Frames:
			c.parcels, c.frames, c.from = chunk.Parcels, chunk.Frames, sequence+1
			return true, nil
		case errors.Is(err, chunks.ErrDamaged):
			// If it was one of this attempt's, the next does not fit.
			c.from = sequence + 1
		case err != nil && !errors.Is(err, chunks.ErrNone):
			return false, err
		case err != nil && !promised:
			return false, nil
		case err == nil || pauses >= maxLagPauses:
			return false, c.lost()
		case !bus.Pause(ctx):
			return false, ctx.Err()
		}
	}
}

func (c *cursor) lost() error {
	return status.Errorf(codes.DataLoss, "NATS no longer holds this job's output from byte %d on; restore its data from a backup", c.at.Bytes)
}

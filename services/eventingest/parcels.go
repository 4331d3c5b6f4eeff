package eventingest

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/pkg/bus"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/eventingest/internal/progress"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// minParcel is the least that is worth a second disk sync.
const minParcel = 64 << 10

var errParcelLost = errors.New("the parcel is lost")

// parcelOut stores a large chunk's frames as parcels, and leaves it with their marks. It keeps its ending.
func (s *appendServer) parcelOut(ctx context.Context, chunk *storev1.Chunk) error {
	frames := chunk.Frames
	if frames[len(frames)-1].Ending != nil {
		frames = frames[:len(frames)-1]
	}
	runs, size := splitFrames(frames, chunks.MaxParcel)
	if size < minParcel {
		return nil
	}
	key := frameRange{chunk.AttemptId, chunk.Before.GetFrames(), len(frames)}
	marks, stored := s.unnamed.Get(key)
	var storing errgroup.Group
	for i, at := 0, chunk.Before; !stored && i < len(runs); i++ {
		mark := &storev1.ParcelMark{After: progress.After(at, runs[i])}
		at, marks = mark.After, append(marks, mark)
		storing.Go(func() error { return s.stream.PutParcel(ctx, chunk.AttemptId, runs[i], mark) })
	}
	chunk.Parcels, chunk.HashAfterParcels, chunk.Frames = marks, progress.HashAfter(chunk.HashBefore, frames), chunk.Frames[len(frames):]
	if err := storing.Wait(); err != nil {
		return err
	}
	s.unnamed.Add(key, marks)
	return nil
}

type frameRange struct {
	attempt string
	after   int64
	count   int
}

// forgetParcels is for a chunk that has been stored. Should it be sent again, NATS has lost data.
func (s *appendServer) forgetParcels(chunk *storev1.Chunk) {
	if n := len(chunk.Parcels); n > 0 {
		before := chunk.Before.GetFrames()
		s.unnamed.Remove(frameRange{chunk.AttemptId, before, int(chunk.Parcels[n-1].After.Frames - before)})
	}
}

// readParcel waits for a NATS server that lags.
func readParcel(ctx context.Context, stream *chunks.Stream, mark *storev1.ParcelMark) ([]*storev1.Frame, error) {
	for pauses := 0; ; pauses++ {
		switch frames, err := stream.Parcel(ctx, mark); {
		case errors.Is(err, chunks.ErrDamaged), errors.Is(err, chunks.ErrNone) && pauses >= maxLagPauses:
			return nil, errParcelLost
		case !errors.Is(err, chunks.ErrNone):
			return frames, err
		case !bus.Pause(ctx):
			return nil, ctx.Err()
		}
	}
}

// checkLastParcel marks output as damaged if NATS has lost the end of its parcels. To read them all would double the cost of a flood.
func (p *processor) checkLastParcel(ctx context.Context, output *storev1.Output) error {
	if output.LastParcel == nil {
		return nil
	}
	_, err := readParcel(ctx, p.stream, output.LastParcel)
	if errors.Is(err, errParcelLost) {
		output.Damaged, err = true, nil
	}
	return err
}

// splitFrames cuts frames into runs that each fit in limit bytes of a message, and adds up their size.
func splitFrames(frames []*storev1.Frame, limit int) (runs [][]*storev1.Frame, total int) {
	const fieldOverhead = 4 // a repeated field's tag and length
	start, room := 0, limit
	for i, frame := range frames {
		size := proto.Size(frame) + fieldOverhead
		if size > room && i > start {
			runs, start, room = append(runs, frames[start:i]), i, limit
		}
		room, total = room-size, total+size
	}
	return append(runs, frames[start:]), total
}

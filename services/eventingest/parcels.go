package eventingest

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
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
	if proto.Size(&storev1.Chunk{Frames: frames}) < minParcel {
		return nil
	}
	// Another try at the same place may bring more frames.
	marks, stored := s.unnamed.Get(placeOf(chunk))
	var storing errgroup.Group
	if !stored || marks[len(marks)-1].After.Frames != chunk.Before.GetFrames()+int64(len(frames)) {
		marks = nil
		at := chunk.Before
		for _, run := range splitFrames(frames, chunks.MaxParcel) {
			mark := &storev1.ParcelMark{After: progress.After(at, run)}
			at, marks = mark.After, append(marks, mark)
			storing.Go(func() error { return s.stream.PutParcel(ctx, chunk.AttemptId, run, mark) })
		}
	}
	chunk.Parcels, chunk.HashAfterParcels, chunk.Frames = marks, progress.HashAfter(chunk.HashBefore, frames), chunk.Frames[len(frames):]
	if err := storing.Wait(); err != nil {
		return err
	}
	s.unnamed.Add(placeOf(chunk), marks)
	return nil
}

// place is where a chunk begins in an attempt's frames.
type place struct {
	attempt string
	after   int64
}

func placeOf(chunk *storev1.Chunk) place { return place{chunk.AttemptId, chunk.Before.GetFrames()} }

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

// splitFrames cuts frames into runs that each fit in limit bytes of a message.
func splitFrames(frames []*storev1.Frame, limit int) (runs [][]*storev1.Frame) {
	const fieldOverhead = 4 // a repeated field's tag and length
	start, room := 0, limit
	for i, frame := range frames {
		size := proto.Size(frame) + fieldOverhead
		if size > room && i > start {
			runs, start, room = append(runs, frames[start:i]), i, limit
		}
		room -= size
	}
	return append(runs, frames[start:])
}

package eventingest

import (
	"context"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/eventingest/internal/progress"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// minParcel is the least that is worth a second disk sync.
const minParcel = 64 << 10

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
	var storing errgroup.Group
	at := chunk.Before
	for _, run := range runs {
		mark := &storev1.ParcelMark{After: progress.After(at, run)}
		at, chunk.Parcels = mark.After, append(chunk.Parcels, mark)
		storing.Go(func() error { return s.stream.PutParcel(ctx, chunk.AttemptId, run, mark) })
	}
	chunk.HashAfterParcels, chunk.Frames = progress.HashAfter(chunk.HashBefore, frames), chunk.Frames[len(frames):]
	return storing.Wait()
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

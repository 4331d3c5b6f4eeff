package journal

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// ReadSnapshot shows visit the records of the snapshot at a position.
func (j *Journal) ReadSnapshot(ctx context.Context, at Position, visit func(*storev1.SnapshotRecord) error) error {
	snapshots, _, _, err := j.stream.survey(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(snapshots, func(s storedSnapshot) bool { return s.sequence == at.Sequence() })
	if i < 0 {
		return fmt.Errorf("there is no snapshot at message %d", at.Sequence())
	}
	return j.stream.loadSnapshot(ctx, snapshots[i], newState(func(string) bool { return false }), func(r *storev1.SnapshotRecord) error {
		if r.Created == 0 {
			return nil
		}
		return visit(r)
	})
}

// Cut removes the messages up to the snapshot at a position, and the objects that only they need. A process that has
// yet to read them stops. If it breaks off, calling it again finishes it.
func (j *Journal) Cut(ctx context.Context, at Position) error {
	s := j.stream
	snapshots, first, _, err := s.survey(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(snapshots, func(s storedSnapshot) bool { return s.sequence == at.Sequence() }) {
		return fmt.Errorf("there is no snapshot at message %d, so the journal cannot be cut there", at.Sequence())
	}
	// Only the messages name these objects, so the objects go first.
	overflows, err := s.overflowsIn(ctx, first, at.Sequence())
	for i := 0; err == nil && i < len(overflows); i++ {
		err = s.objects.Delete(ctx, overflows[i])
	}
	if err == nil {
		err = s.bus.CutFront(ctx, Stream, at.Sequence()+1)
	}
	for i := 0; err == nil && snapshots[i].sequence < at.Sequence(); i++ {
		err = s.objects.Delete(ctx, snapshots[i].object)
	}
	return err
}

// overflowsIn names the objects that hold the batches of some messages.
func (s *stream) overflowsIn(ctx context.Context, first, last uint64) (names []string, err error) {
	if stored, err := s.objects.List(ctx, overflowPrefix); len(stored) == 0 {
		return nil, err
	}
	err = s.bus.ReadRange(ctx, Stream, first, last, func(_ uint64, msg jetstream.Msg) error {
		if batch := (&storev1.Batch{}); proto.Unmarshal(msg.Data(), batch) == nil && batch.Overflow != "" {
			names = append(names, batch.Overflow)
		}
		return nil
	})
	return names, err
}

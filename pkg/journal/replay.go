package journal

import (
	"context"
	"slices"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
)

// Replay shows visit every transaction after a position, past and future, one message at a time,
// with the position reached. It returns only when visit fails, ctx ends or the stream cannot be trusted.
//
// If the stream has been cut past that position, it begins with the records of the oldest snapshot
// that it can go on from. Each is shown as a transaction at the position that created it.
func (j *Journal) Replay(ctx context.Context, after Position, visit func(reached Position, entries []Entry) error) error {
	// Only the versions before a transaction tell whether it was applied, so they are rebuilt.
	past := newState(func(string) bool { return false })
	start, found, err := j.stream.snapshotFor(ctx, after.sequence())
	if err != nil {
		return err
	}
	if found {
		unseen := start.sequence > after.sequence()
		err := j.stream.loadSnapshot(ctx, start, past, func(r *storev1.SnapshotRecord) error {
			if !unseen || r.Created == 0 {
				return nil
			}
			write := &storev1.Write{Kind: r.Kind, Name: r.Name, Value: r.Value}
			tx := &storev1.Transaction{Author: "snapshot", Writes: []*storev1.Write{write}}
			return visit(after, []Entry{{Position: Position(r.Created), Applied: true, Transaction: tx}})
		})
		if err == nil && unseen {
			err = visit(endOf(start.sequence), nil)
		}
		if err != nil {
			return err
		}
	}
	return j.stream.follow(ctx, past.sequence+1, func(m message) error {
		entries, _ := past.apply(m.batch)
		if m.sequence <= after.sequence() {
			return nil
		}
		return visit(endOf(m.sequence), entries)
	})
}

// snapshotFor picks the snapshot from which the messages after a sequence are reached soonest, or,
// if some of those are cut, the one that loses fewest.
func (s *stream) snapshotFor(ctx context.Context, sequence uint64) (best storedSnapshot, found bool, err error) {
	snapshots, err := s.listSnapshots(ctx)
	if err != nil {
		return best, false, err
	}
	first, _, err := s.bounds(ctx)
	if err != nil {
		return best, false, err
	}
	snapshots = slices.DeleteFunc(snapshots, func(s storedSnapshot) bool { return s.sequence+1 < first })
	for _, snapshot := range snapshots {
		if snapshot.sequence <= sequence || !found && first > 1 {
			best, found = snapshot, true
		}
	}
	return best, found, nil
}

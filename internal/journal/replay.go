package journal

import (
	"context"
	"errors"
	"slices"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// FromSnapshot is the author of what Replay shows of a snapshot.
const FromSnapshot = "snapshot"

// Replay shows visit every transaction after a position, past and future, one message at a time,
// with the position reached. It returns only when visit fails, ctx ends or the journal is done.
// The entries are shared, and must not be changed.
//
// If the stream has been cut past that position, it begins with the records of the oldest snapshot
// that it can go on from. Each is shown as a transaction at the position that created it.
func (j *Journal) Replay(ctx context.Context, after Position, visit func(reached Position, entries []Entry) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(j.life, cancel)()
	f := j.openFeed()
	defer j.closeFeed(f)
	err := j.replayFeed(ctx, f, after, visit)
	if errors.Is(err, context.Canceled) && j.Err() != nil {
		return j.Err()
	}
	return err
}

// replayFeed reads from the stream only what the feed lacks.
func (j *Journal) replayFeed(ctx context.Context, f *feed, after Position, visit func(Position, []Entry) error) error {
	for {
		messages, whole := f.takeAfter(after)
		if !whole {
			var err error
			if after, messages, err = j.catchUp(ctx, f, after, visit); err != nil {
				return err
			}
		}
		for _, m := range messages {
			if m.end > after {
				if err := visit(m.end, entriesAfter(m.entries, after)); err != nil {
					return err
				}
				after = m.end
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-f.ready:
		}
	}
}

// catchUp replays the stream until the feed has all that follows, and takes that.
func (j *Journal) catchUp(ctx context.Context, f *feed, after Position, visit func(Position, []Entry) error) (at Position, rest []appliedMessage, err error) {
	errCaughtUp := errors.New("caught up")
	err = j.stream.replay(ctx, after, func(reached Position, entries []Entry) error {
		if err := visit(reached, entries); err != nil {
			return err
		}
		if messages, whole := f.takeAfter(reached); whole {
			at, rest = reached, messages
			return errCaughtUp
		}
		return nil
	})
	if errors.Is(err, errCaughtUp) {
		err = nil
	}
	return at, rest, err
}

func entriesAfter(entries []Entry, after Position) []Entry {
	for len(entries) > 0 && entries[0].Position <= after {
		entries = entries[1:]
	}
	return entries
}

func (s *stream) replay(ctx context.Context, after Position, visit func(Position, []Entry) error) error {
	// Only the versions before a transaction tell whether it was applied, so they are rebuilt.
	past := newState(func(string) bool { return false })
	start, found, err := s.snapshotFor(ctx, after)
	if err != nil {
		return err
	}
	if found {
		unseen := endOf(start.sequence) > after
		err := s.loadSnapshot(ctx, start, past, func(r *storev1.SnapshotRecord) error {
			if !unseen || r.Created == 0 {
				return nil
			}
			write := &storev1.Write{Kind: r.Kind, Name: r.Name, Value: r.Value}
			tx := &storev1.Transaction{Author: FromSnapshot, Writes: []*storev1.Write{write}}
			return visit(after, []Entry{{Position: Position(r.Created), Applied: true, Transaction: tx}})
		})
		if err == nil && unseen {
			err = visit(endOf(start.sequence), nil)
		}
		if err != nil {
			return err
		}
	}
	return s.follow(ctx, past.sequence, past.void, func(m message) error {
		entries, _ := past.apply(m.batch)
		if endOf(m.sequence) <= after {
			return nil
		}
		return visit(endOf(m.sequence), entriesAfter(entries, after))
	})
}

// ReplayThrough is Replay that returns once it has reached a position, which must be beyond the first.
func (j *Journal) ReplayThrough(ctx context.Context, after, through Position, visit func(Entry) error) error {
	errThrough := errors.New("through")
	err := j.Replay(ctx, after, func(reached Position, entries []Entry) error {
		for _, entry := range entries {
			if err := visit(entry); err != nil {
				return err
			}
		}
		if reached >= through {
			return errThrough
		}
		return nil
	})
	if errors.Is(err, errThrough) {
		return nil
	}
	return err
}

// snapshotFor picks the snapshot from which the messages after a position are reached soonest, or,
// if some of those are cut, the one that loses fewest.
func (s *stream) snapshotFor(ctx context.Context, after Position) (best storedSnapshot, found bool, err error) {
	snapshots, first, _, err := s.survey(ctx)
	if err != nil {
		return best, false, err
	}
	snapshots = slices.DeleteFunc(snapshots, func(s storedSnapshot) bool { return s.sequence+1 < first })
	for _, snapshot := range snapshots {
		if endOf(snapshot.sequence) <= after || !found && first > 1 {
			best, found = snapshot, true
		}
	}
	return best, found, nil
}

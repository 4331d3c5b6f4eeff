package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"time"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// minSnapshotGrowth keeps a small installation from taking a snapshot at every write.
const minSnapshotGrowth = 4 << 20

// maxStaleness is how long a server of a cluster may answer from an old copy of the stream. By then it
// has caught up, or the connection has left it.
const maxStaleness = 20 * time.Second

// snapshotTally is what a reader remembers in order to take snapshots and check those of others.
type snapshotTally struct {
	// sequence and size describe the last snapshot, and growth the messages since.
	sequence     uint64
	size, growth int64
	// recent holds the state's hash at the latest messages, by sequence modulo its length.
	recent [8192]struct{ sequence, hash uint64 }
}

func (t *snapshotTally) count(m message, hash uint64) {
	t.growth += int64(m.size)
	slot := &t.recent[m.sequence%uint64(len(t.recent))]
	slot.sequence, slot.hash = m.sequence, hash
}

func (t *snapshotTally) compare(checkpoint *storev1.Checkpoint) error {
	t.sequence, t.size, t.growth = checkpoint.Sequence, checkpoint.Size, 0
	slot := t.recent[checkpoint.Sequence%uint64(len(t.recent))]
	if slot.sequence == checkpoint.Sequence && slot.hash != checkpoint.Hash {
		return fmt.Errorf("this process disagrees with the snapshot at message %d about the journal's records; start it again to load that snapshot", checkpoint.Sequence)
	}
	return nil
}

// SnapshotDue reports whether the journal has grown by the size of the last snapshot, before compression. Taking
// snapshots then costs less than writing the journal, and a start reads no more than two snapshots' worth.
func (j *Journal) SnapshotDue() bool {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.snapshots.growth >= max(j.snapshots.size, minSnapshotGrowth)
}

// Snapshot stores the present state and announces it, and returns its position. Deletes from before the previous snapshot
// are then forgotten. Only a process that keeps every kind can take one.
func (j *Journal) Snapshot(ctx context.Context, use disk.Use) (Position, error) {
	if !j.keepsAll {
		return 0, errors.New("a snapshot needs the values of every kind")
	}
	j.mu.RLock()
	header, records := j.state.export(j.stream.id)
	previous := j.snapshots.sequence
	j.mu.RUnlock()

	size, err := j.stream.putSnapshot(ctx, use, header, records)
	if err != nil {
		return 0, err
	}
	checkpoint := &storev1.Checkpoint{Sequence: header.Sequence, Hash: header.Hash, Size: size, Horizon: uint64(endOf(previous))}
	for {
		tx := j.Begin()
		tx.checkpoint = checkpoint
		if applied, err := tx.Commit(ctx); applied || err != nil {
			return endOf(header.Sequence), err
		}
	}
}

func (c *core) loadNewestSnapshot(ctx context.Context) error {
	c.state = newState(c.keeps)
	var newest storedSnapshot
	for began := time.Now(); ; {
		snapshots, _, last, err := c.stream.survey(ctx)
		if err != nil || len(snapshots) == 0 {
			return err
		}
		if newest = snapshots[len(snapshots)-1]; last >= newest.sequence {
			break
		}
		// A write would settle it, but enough refused starts would then hide the loss.
		if c.stream.copies == 1 || time.Since(began) > maxStaleness || !bus.Pause(ctx) {
			return fmt.Errorf("the journal ends at message %d, but a snapshot shows that it reached %d: NATS has lost data; %s", last, newest.sequence, lossRemedy)
		}
	}
	c.snapshots.sequence = newest.sequence // Its checkpoint, which follows, has the size.
	return c.stream.loadSnapshot(ctx, newest, c.state, func(*storev1.SnapshotRecord) error { return nil })
}

// export is quick, as it holds up every commit: it copies the maps, and leaves reading them for later.
func (s *state) export(journalID string) (*storev1.SnapshotHeader, iter.Seq[*storev1.SnapshotRecord]) {
	live, tombstones, count := map[string]map[string]*record{}, maps.Clone(s.tombstones), len(s.tombstones)
	for kind, ofKind := range s.records {
		live[kind], count = maps.Clone(ofKind), count+len(ofKind)
	}
	records := func(yield func(*storev1.SnapshotRecord) bool) {
		for kind, ofKind := range live {
			for name, r := range ofKind {
				if !yield(&storev1.SnapshotRecord{Kind: kind, Name: name, Value: r.value, Version: uint64(r.version), Created: uint64(r.created)}) {
					return
				}
			}
		}
		for k, deleted := range tombstones {
			if !yield(&storev1.SnapshotRecord{Kind: k.kind, Name: k.name, Version: uint64(deleted)}) {
				return
			}
		}
	}
	header := &storev1.SnapshotHeader{
		Format: format, Journal: InstallationOf(journalID), Sequence: s.sequence, Hash: s.hash,
		Horizon: uint64(s.horizon), Records: uint64(count),
	}
	for id, mark := range s.writers {
		header.Writers = append(header.Writers, &storev1.SnapshotWriter{Id: id, Number: mark.number, Position: uint64(mark.position)})
	}
	return header, records
}

func (s *state) importHeader(header *storev1.SnapshotHeader) {
	s.sequence, s.horizon = header.Sequence, Position(header.Horizon)
	for _, writer := range header.Writers {
		s.writers[writer.Id] = writerMark{writer.Number, Position(writer.Position)}
	}
}

func (s *state) importRecord(r *storev1.SnapshotRecord) {
	if r.Created == 0 {
		s.tombstones[key{r.Kind, r.Name}] = Position(r.Version)
		return
	}
	s.insert(key{r.Kind, r.Name}, r.Value, Position(r.Version), Position(r.Created))
}

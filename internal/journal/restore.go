package journal

import (
	"context"
	"crypto/rand"
	"log/slog"

	"github.com/outlast-run/outlast/internal/bus"
)

// A Restoration is a journal that is being filled from a backup. No process opens it until Finish.
type Restoration struct {
	stream *stream
}

// BrokeOff reports whether NATS holds a journal whose restore did not finish.
func BrokeOff(ctx context.Context, b *bus.Bus) bool {
	found, err := b.JetStream.Stream(ctx, Stream)
	return err == nil && found.CachedInfo().Config.Metadata[restoringField] != ""
}

// BeginRestore creates the streams of an installation's next epoch. The first message will have a given sequence.
func BeginRestore(ctx context.Context, b *bus.Bus, log *slog.Logger, installation string, first uint64) (*Restoration, error) {
	id := installation + "-" + rand.Text()[:8]
	config := configOf(id)
	config.FirstSeq, config.Metadata[restoringField] = first, id
	s, err := openStream(ctx, b, log, config)
	return &Restoration{s}, err
}

// Subject is where its messages go.
func (r *Restoration) Subject() string { return subjectOf(r.stream.id) }

// Finish lets amend change the records, and then lets processes open the journal.
func (r *Restoration) Finish(ctx context.Context, version string, amend func(*Journal) error) error {
	s := r.stream
	snapshots, _, last, err := s.survey(ctx)
	for i := 0; err == nil && i < len(snapshots); i++ {
		if snapshots[i].sequence > last { // It was taken while the backup was read.
			err = s.objects.Delete(ctx, snapshots[i].object)
		}
	}
	if err != nil {
		return err
	}
	j, err := s.open(ctx, Options{Version: version, Log: s.log})
	if err != nil {
		return err
	}
	defer j.Close()
	if err := amend(j.As("restore")); err != nil {
		return err
	}
	found, err := s.bus.JetStream.Stream(ctx, Stream)
	if err != nil {
		return err
	}
	config := found.CachedInfo().Config
	delete(config.Metadata, restoringField)
	_, err = s.bus.JetStream.UpdateStream(ctx, config)
	return err
}

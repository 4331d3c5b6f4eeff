package reaper

import (
	"context"
	"log/slog"
	"time"

	"github.com/outlast-run/outlast/internal/disk"
	"github.com/outlast-run/outlast/internal/journal"
)

type snapshotter struct {
	journal *journal.Journal
	log     *slog.Logger
}

func newSnapshotter(j *journal.Journal, log *slog.Logger) *snapshotter {
	return &snapshotter{j, log}
}

// run looks once a second while the journal grows, and not at all while it does not.
func (s *snapshotter) run(ctx context.Context) {
	for seen := journal.Position(0); s.journal.WaitFor(ctx, seen+1) == nil; {
		seen = s.journal.Position()
		if s.journal.SnapshotDue() {
			if _, err := s.journal.Snapshot(ctx, disk.NewWork); err != nil && ctx.Err() == nil {
				s.log.Warn("cannot take a snapshot; will try again", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

package reaper

import (
	"context"
	"log/slog"
	"time"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/disk"
	"github.com/outlast-run/outlast/internal/journal"
)

type snapshotter struct {
	journal *journal.Journal
	members *cluster.Membership
	log     *slog.Logger
}

func newSnapshotter(j *journal.Journal, members *cluster.Membership, log *slog.Logger) *snapshotter {
	return &snapshotter{j, members, log}
}

// run looks once a second while the journal grows, and not at all while it does not.
func (s *snapshotter) run(ctx context.Context) error {
	s.members.WithShare(ctx, cluster.Reaper, func(ctx context.Context, share cluster.Share) {
		for seen := journal.Position(0); share.Owns("snapshots") && s.journal.WaitFor(ctx, seen+1) == nil; {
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
	})
	return nil
}

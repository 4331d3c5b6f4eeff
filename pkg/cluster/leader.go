package cluster

import (
	"context"
	"slices"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
)

// Fence is one term of a leader.
type Fence struct {
	service Service
	version journal.Position
}

// Guard makes tx void unless the term still lasts when tx is applied.
func (f Fence) Guard(tx *journal.Tx) { record.Leaders.Expect(tx, string(f.service), f.version) }

// Lead runs lead during each term of this replica, until ctx ends or the journal is done.
// A term starts with every decision of the leaders before it already read.
func (m *Membership) Lead(ctx context.Context, j *journal.Journal, service Service, lead func(context.Context, Fence)) {
	var term Fence
	stop := func() {}
	defer func() { stop() }()

	for ctx.Err() == nil && j.Err() == nil {
		members, changed := m.Of(service)
		tx := j.Begin()
		leader := record.Leaders.Get(tx, string(service)).GetReplica()
		if now := (Fence{service, record.Leaders.Version(tx, string(service))}); now != term {
			stop()
			term, stop = now, func() {}
			if leader == m.self.Replica {
				stop = start(ctx, func(ctx context.Context) { lead(ctx, now) })
			}
		}

		alive := slices.ContainsFunc(members, func(member Member) bool { return member.Replica == leader })
		if !alive && owner(members, "leader") == m.self.Replica {
			record.Leaders.Put(tx, string(service), &storev1.Leader{Replica: m.self.Replica})
			// Whoever won, the next round reads it.
			_, _ = tx.Commit(ctx)
			continue
		}
		outdated, stopWatching := tx.Outdated()
		select {
		case <-ctx.Done():
		case <-j.Done():
		case <-changed:
		case <-outdated:
		}
		stopWatching()
	}
}

package cluster

import (
	"context"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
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
		leader := record.Leaders.Get(tx, string(service))
		if now := (Fence{service, record.Leaders.Version(tx, string(service))}); now != term {
			stop()
			term, stop = now, func() {}
			if leader.GetReplica() == m.name {
				stop = start(ctx, func(ctx context.Context) { lead(ctx, now) })
			}
		}

		if standings := Standings(members); !mayLead(standings, leader) && owner(withoutCanaries(standings), "leader").Replica == m.name {
			record.Leaders.Put(tx, string(service), &storev1.Leader{Replica: m.name})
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

func mayLead(standings []Standing, leader *storev1.Leader) bool {
	standing := standingOf(standings, leader.GetReplica())
	return standing.Share > 0 && (leader.Promoted || !standing.Canary)
}

package cluster

import (
	"context"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Share tells which work is this replica's. It only saves effort: if two replicas act on one job,
// the journal lets one win.
type Share struct {
	self      string
	standings []Standing
	// oversight is nil unless a canary has work, and this replica is none.
	oversight *oversight
}

// Owns reports whether the work with this key falls to this replica.
func (s Share) Owns(key string) bool { return owner(s.standings, key).Replica == s.self }

// owner picks by weighted rendezvous hashing, so a replica that comes or goes moves only its own share.
func owner(standings []Standing, key string) (best Standing) {
	if len(standings) == 1 {
		return standings[0]
	}
	bestScore := -1.0
	for _, s := range standings {
		draw := (float64(xxhash.Sum64String(s.Replica+key)>>11) + 0.5) / (1 << 53)
		if score := s.Share / -math.Log(draw); score > bestScore {
			best, bestScore = s, score
		}
	}
	return best
}

func withoutCanaries(standings []Standing) []Standing {
	return slices.DeleteFunc(slices.Clone(standings), func(s Standing) bool { return s.Canary })
}

// standingOf has no Member if the replica is not among them.
func standingOf(standings []Standing, replica string) Standing {
	if i := slices.IndexFunc(standings, func(s Standing) bool { return s.Replica == replica }); i >= 0 {
		return standings[i]
	}
	return Standing{}
}

// WithShare runs work until ctx ends. When the service's replicas change, it ends that run and
// starts another with the new share.
func (m *Membership) WithShare(ctx context.Context, service Service, work func(context.Context, Share)) {
	for ctx.Err() == nil {
		members, changed := m.Of(service)
		stop := start(ctx, func(ctx context.Context) {
			standings := Standings(members)
			work(ctx, Share{m.name, standings, m.newOversight(ctx, standings)})
		})
		for now := members; ctx.Err() == nil && slices.Equal(now, members); now, changed = m.Of(service) {
			select {
			case <-ctx.Done():
			case <-changed:
			}
		}
		stop()
	}
}

// AwaitLoss returns nil when this replica, having had a share, has none.
func (m *Membership) AwaitLoss(ctx context.Context, service Service) error {
	for had := false; ; {
		members, changed := m.Of(service)
		has := standingOf(Standings(members), m.name).Share > 0
		if had && !has {
			return nil
		}
		had = has
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}

// start runs work in the background. stop ends it and waits for it.
func start(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}

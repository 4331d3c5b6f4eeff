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
	self    string
	members []Member
}

// Owns reports whether the work with this key falls to this replica.
func (s Share) Owns(key string) bool { return owner(s.members, key) == s.self }

// owner picks by weighted rendezvous hashing, so a replica that comes or goes moves only its own share.
// Replicas of weight 0 get work only if there is no other.
func owner(members []Member, key string) string {
	if len(members) == 1 {
		return members[0].Replica
	}
	best, bestScore := "", math.Inf(-1)
	for _, member := range members {
		draw := (float64(xxhash.Sum64String(member.Replica+key)>>11) + 0.5) / (1 << 53)
		score := -1 + draw
		if member.Weight > 0 {
			score = float64(member.Weight) / -math.Log(draw)
		}
		if score > bestScore {
			best, bestScore = member.Replica, score
		}
	}
	return best
}

// WithShare runs work until ctx ends. When the service's replicas change, it ends that run and
// starts another with the new share.
func (m *Membership) WithShare(ctx context.Context, service Service, work func(context.Context, Share)) {
	for ctx.Err() == nil {
		members, changed := m.Of(service)
		stop := start(ctx, func(ctx context.Context) { work(ctx, Share{m.self.Replica, members}) })
		for now := members; ctx.Err() == nil && slices.Equal(now, members); now, changed = m.Of(service) {
			select {
			case <-ctx.Done():
			case <-changed:
			}
		}
		stop()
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

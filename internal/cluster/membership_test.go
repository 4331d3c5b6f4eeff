package cluster

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

func TestReplicasSeeEachOtherComeAndGo(t *testing.T) {
	t.Parallel()
	server := natsproc.Start(t, 1)
	a, b, c := join(t, server, "a", Reaper), join(t, server, "b", Reaper), join(t, server, "c", Gateway)
	for _, r := range []replica{a, b, c} {
		r.awaitView(t, "a", "b", "c")
	}
	reapers, _ := c.Of(Reaper)
	require.Equal(t, []string{"a", "b"}, namesOf(reapers))

	b.leave()
	a.awaitView(t, "a", "c")
	c.bus.Close()
	a.awaitView(t, "a")
}

// listener hears announcements, and sends no heartbeat: so nothing that it does rests on silence.
func listener(t *testing.T, server *natsproc.Cluster, name string, service Service) replica {
	m := NewMembership(connect(t, server), &clusterv1.Announcement{Replica: name, Services: []string{string(service)}})
	_, err := m.bus.Conn.Subscribe(subject, m.hear)
	require.NoError(t, err)
	require.NoError(t, m.bus.Conn.Flush())
	return replica{Membership: m}
}

func TestANewcomerNeedNotWaitForHeartbeats(t *testing.T) {
	t.Parallel()
	server := natsproc.Start(t, 1)
	listener(t, server, "quiet", Reaper)
	newcomer := listener(t, server, "new", Reaper)
	newcomer.say(clusterv1.Announcement_joining)
	newcomer.awaitView(t, "new", "quiet")
}

func TestSilenceIsCountedInOurOwnHeartbeats(t *testing.T) {
	m := NewMembership(nil, &clusterv1.Announcement{Replica: "self"})
	hear := func(name string, times int) []string {
		data, err := proto.Marshal(&clusterv1.Announcement{Replica: name, Reason: clusterv1.Announcement_heartbeat})
		require.NoError(t, err)
		for range times {
			m.hear(&nats.Msg{Data: data})
		}
		members, _ := m.All()
		return namesOf(members)
	}
	for range 2 {
		hear("other", 1)
		require.Equal(t, []string{"other", "self"}, hear("self", missedLimit))
	}
	require.Equal(t, []string{"self"}, hear("self", 1))
}

func TestSilenceDoesNotCountWhileNATSIsDown(t *testing.T) {
	t.Parallel()
	server := natsproc.Start(t, 1)
	a, b := join(t, server, "a", Reaper), join(t, server, "b", Reaper)
	a.awaitView(t, "a", "b")
	_, changed := a.All()

	server.Kill(0)
	// The passing of time is what is tested.
	time.Sleep((missedLimit + 2) * heartbeatInterval)
	select {
	case <-changed:
		require.Fail(t, "the view changed while nothing could be heard")
	default:
	}

	b.bus.Close()
	server.Restart(0)
	a.awaitView(t, "a")
}

func TestWorkStartsAgainWithEachNewShare(t *testing.T) {
	t.Parallel()
	server := natsproc.Start(t, 1)
	a := listener(t, server, "a", Reaper)
	a.Own().Weight = 1
	owned := make(chan int, 10)
	background(t, func(ctx context.Context) {
		a.WithShare(ctx, Reaper, func(ctx context.Context, share Share) {
			count := 0
			for key := range 1000 {
				if share.Owns(strconv.Itoa(key)) {
					count++
				}
			}
			owned <- count
			<-ctx.Done()
			owned <- -1
		})
	})
	require.Equal(t, 1000, await(t, owned))

	join(t, server, "of another service", Gateway)
	b := join(t, server, "b", Reaper)
	require.Equal(t, -1, await(t, owned))
	require.InDelta(t, 500, await(t, owned), 100)
	b.leave()
	require.Equal(t, -1, await(t, owned))
	require.Equal(t, 1000, await(t, owned))
}

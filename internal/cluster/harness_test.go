package cluster

import (
	"context"
	"flag"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/bus"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

// patience is only ever used up by a test that fails.
const patience = 2 * time.Minute

var quiet = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) {
	natsproc.Main()
	// The command line is read later, and overrides these. Tests here mostly wait for heartbeats.
	for name, value := range map[string]string{"rapid.seed": "1", "test.parallel": "8"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func connect(t *testing.T, server *natsproc.Cluster) *bus.Bus {
	b, err := bus.Connect(server.URL(), 1, quiet)
	require.NoError(t, err)
	t.Cleanup(b.Close)
	return b
}

func openJournal(t *testing.T, server *natsproc.Cluster) *journal.Journal {
	j, err := journal.Open(t.Context(), connect(t, server), journal.Options{Log: quiet})
	require.NoError(t, err)
	t.Cleanup(j.Close)
	return j
}

// replica is a member with a connection of its own. Closing that is all that others see of a kill.
type replica struct {
	*Membership
	leave func()
}

func join(t *testing.T, server *natsproc.Cluster, name string, service Service) replica {
	m := NewMembership(connect(t, server), &clusterv1.Announcement{Replica: name, Weight: 1, Services: []string{string(service)}})
	leave, err := m.Join()
	require.NoError(t, err)
	r := replica{m, sync.OnceFunc(leave)}
	t.Cleanup(r.leave)
	return r
}

func namesOf(members []Member) (names []string) {
	for _, member := range members {
		names = append(names, member.Replica)
	}
	return names
}

// awaitView wakes only when the membership says that it has changed.
func (r replica) awaitView(t *testing.T, names ...string) {
	t.Helper()
	for members, changed := r.All(); !slices.Equal(namesOf(members), names); members, changed = r.All() {
		await(t, changed)
	}
}

func await[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		require.FailNow(t, "waited in vain")
	}
	return value
}

func background(t *testing.T, work func(context.Context)) (stop func()) {
	stop = start(t.Context(), work)
	t.Cleanup(stop)
	return stop
}

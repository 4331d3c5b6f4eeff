package cluster

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

type term struct {
	replica string
	journal *journal.Journal
	fence   Fence
	over    <-chan struct{}
}

// stand makes a replica a candidate, which reports each term that it begins.
func (r replica) stand(t *testing.T, j *journal.Journal, terms chan<- term) (stop func()) {
	return background(t, func(ctx context.Context) {
		r.Lead(ctx, j, TaskManager, func(ctx context.Context, fence Fence) {
			terms <- term{r.name, j, fence, ctx.Done()}
			<-ctx.Done()
		})
	})
}

func (leading term) decision(name string) *journal.Tx {
	tx := leading.journal.Begin()
	leading.fence.Guard(tx)
	record.Guards.Put(tx, name, &storev1.Guard{})
	return tx
}

func commit(t *testing.T, tx *journal.Tx) bool {
	applied, err := tx.Commit(t.Context())
	require.NoError(t, err)
	return applied
}

func TestOneReplicaLeadsUntilItIsKilled(t *testing.T) {
	t.Parallel()
	server, terms := natsproc.Start(t, 1), make(chan term, 10)
	replicas, stops := map[string]replica{}, map[string]func(){}
	for _, name := range []string{"a", "b", "c"} {
		replicas[name] = join(t, server, name, TaskManager)
	}
	for name, r := range replicas {
		r.awaitView(t, "a", "b", "c")
		stops[name] = r.stand(t, openJournal(t, server), terms)
	}
	first := await(t, terms)
	require.True(t, commit(t, first.decision("first")))
	require.Empty(t, terms)

	stops[first.replica]()
	replicas[first.replica].bus.Close()
	second := await(t, terms)
	require.NotEqual(t, first.replica, second.replica)
	require.NotNil(t, record.Guards.Get(second.journal, "first"))
	require.True(t, commit(t, second.decision("second")))
	require.Empty(t, terms)
}

func TestALeaderThatStopsHandsOverWithoutSilence(t *testing.T) {
	t.Parallel()
	server, terms := natsproc.Start(t, 1), make(chan term, 10)
	heir := listener(t, server, "heir", TaskManager)
	leader := join(t, server, "leader", TaskManager)
	heir.awaitView(t, "heir", "leader")
	stop := leader.stand(t, openJournal(t, server), terms)
	heir.stand(t, openJournal(t, server), terms)
	first := await(t, terms)
	require.Equal(t, "leader", first.replica, "a replica of weight 0 leads only if there is no other")

	stop()
	await(t, first.over)
	leader.leave()
	require.Equal(t, "heir", await(t, terms).replica)
}

func TestADeposedLeadersDecisionsAreVoid(t *testing.T) {
	t.Parallel()
	server, terms := natsproc.Start(t, 1), make(chan term, 10)
	old := listener(t, server, "old", TaskManager)
	stop := old.stand(t, openJournal(t, server), terms)
	first := await(t, terms)
	late := first.decision("late")

	// The newcomer takes over unnoticed, as the old leader's loop stands still.
	stop()
	listener(t, server, "new", TaskManager).stand(t, openJournal(t, server), terms)
	second := await(t, terms)
	require.False(t, commit(t, late))
	require.False(t, commit(t, first.decision("later")))
	require.True(t, commit(t, second.decision("rightful")))
	require.Nil(t, record.Guards.Get(second.journal, "late"))
}

func TestEachTermHasItsOwnFence(t *testing.T) {
	t.Parallel()
	server, terms := natsproc.Start(t, 1), make(chan term, 10)
	j := openJournal(t, server)
	listener(t, server, "a", TaskManager).stand(t, j, terms)
	first := await(t, terms)

	tx := j.Begin()
	record.Leaders.Put(tx, string(TaskManager), &storev1.Leader{Replica: "since gone"})
	require.True(t, commit(t, tx))
	await(t, first.over)
	second := await(t, terms)
	require.False(t, commit(t, first.decision("stale")))
	require.True(t, commit(t, second.decision("fresh")))

	j.Close()
	await(t, second.over)
}

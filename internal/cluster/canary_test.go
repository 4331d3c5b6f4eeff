package cluster

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

func joinAsCanary(t *testing.T, server *natsproc.Cluster, stable replica) replica {
	canary := join(t, server, "canary", TaskManager)
	require.NoError(t, stable.Weigh("canary", Weight{10, true}))
	for _, r := range []replica{stable, canary} {
		r.awaitStanding(t, "canary", func(s Standing) bool { return s.Canary })
	}
	return canary
}

func (r replica) awaitStanding(t *testing.T, name string, holds func(Standing) bool) {
	t.Helper()
	for members, changed := r.Of(TaskManager); !holds(standingOf(Standings(members), name)); members, changed = r.Of(TaskManager) {
		await(t, changed)
	}
}

func TestAPromotedCanaryWhoseLoopHangsLosesTheLead(t *testing.T) {
	t.Parallel()
	server, terms := natsproc.Start(t, 1), make(chan term, 10)
	stable := join(t, server, "stable", TaskManager)
	canary, j := joinAsCanary(t, server, stable), openJournal(t, server)
	canary.stand(t, j, terms)
	stable.stand(t, openJournal(t, server), terms)
	require.Equal(t, "stable", await(t, terms).replica)

	defer j.Watch(record.Leaders).Close() // Nothing takes its changes.
	tx := j.Begin()
	record.Leaders.Put(tx, string(TaskManager), &storev1.Leader{Replica: "canary", Promoted: true})
	require.True(t, commit(t, tx))
	require.Equal(t, "canary", await(t, terms).replica)

	background(t, func(ctx context.Context) { canary.MindProgress(ctx, j) })
	require.Equal(t, "stable", await(t, terms).replica)
	require.Equal(t, "it stopped reacting to the journal", canary.Own().Doubts["canary"])
}

func TestACanaryThatStopsReadingSetsItselfAside(t *testing.T) {
	t.Parallel()
	server := natsproc.Start(t, 1)
	stable := join(t, server, "stable", TaskManager)
	canary, stuck := joinAsCanary(t, server, stable), openJournal(t, server)
	stuck.Close()
	ahead := openJournal(t, server)
	background(t, func(ctx context.Context) { stable.MindProgress(ctx, ahead) })
	background(t, func(ctx context.Context) { canary.MindProgress(ctx, stuck) })
	stable.awaitStanding(t, "canary", func(s Standing) bool { return s.SetAside == "it stopped reading the journal" })
}

func TestACanaryIsSetAsideForTwiceAsLongEachTime(t *testing.T) {
	t.Parallel()
	stable := listener(t, natsproc.Start(t, 1), "stable", TaskManager)
	for _, length := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute} {
		began := time.Now()
		stable.doubt("canary", "first")
		stable.doubt("canary", "again")
		stable.lapseDoubts(began.Add(length))
		require.Equal(t, map[string]string{"canary": "first"}, stable.Own().Doubts)
		stable.lapseDoubts(time.Now().Add(length + 1))
		require.Empty(t, stable.Own().Doubts)
	}
}

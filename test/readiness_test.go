package test

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestNotReadyWhileNATSHasNoQuorum(t *testing.T) {
	t.Parallel()
	w, servers := newWatched(t), natsproc.Start(t, 3)
	w.natsURL, w.flags = servers.URL(), []string{"--nats-replicas", "3"}
	w.startAll()
	catalog := w.replicas["catalog"]

	servers.Kill(0)
	w.awaitFinding("warning nats-copies: NATS server 0 is away or behind on streams .*OUTLAST_JOURNAL")
	catalog.awaitReadiness("^ready")

	servers.Kill(1)
	catalog.awaitReadiness("no server leads the journal")
	w.awaitFinding("problem nats: the journal cannot be written")
	await(t, "no process to be ready", func() bool { return total(w.scrape(), "outlast_ready") == 0 })

	servers.Restart(0)
	catalog.awaitReadiness("^ready")
}

func TestNotReadyWhileNATSCannotStore(t *testing.T) {
	t.Parallel()
	w := newWatched(t)
	w.startNATS("safe", safeNATS)
	w.startAll()
	limit := func(messages int64) {
		w.configureJournal(func(config *jetstream.StreamConfig) { config.MaxMsgs = messages })
	}

	stream, err := w.jetStream().Stream(w.ctx, journal.Stream)
	require.NoError(t, err)
	limit(int64(stream.CachedInfo().State.Msgs) + 10)
	await(t, "reads to fill the journal", func() bool {
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		_, err := w.jobs.ListJobs(ctx, &outlastv1.ListJobsRequest{})
		return err != nil
	})
	w.replicas["history"].awaitReadiness("a write to the journal has been on its way")
	limit(-1)
	w.replicas["history"].awaitReadiness("^ready")
}

func (w *watched) configureJournal(change func(*jetstream.StreamConfig)) {
	js := w.jetStream()
	stream, err := js.Stream(w.ctx, journal.Stream)
	require.NoError(w.t, err)
	config := stream.CachedInfo().Config
	change(&config)
	_, err = js.UpdateStream(w.ctx, config)
	require.NoError(w.t, err)
}

// A rebuild reads the journal through a consumer of its own, so a limit on consumers holds it up.
func TestAHistoryThatRebuildsIsNotReadyAndGetsNoCalls(t *testing.T) {
	t.Parallel()
	w := newWatched(t)
	w.startNATS("safe", safeNATS)
	w.startAll()
	w.apply(watchedManifest)
	id := w.launch("homeless")
	stream, err := w.jetStream().Stream(w.ctx, journal.Stream)
	require.NoError(t, err)
	w.configureJournal(func(config *jetstream.StreamConfig) { config.MaxConsumers = stream.CachedInfo().State.Consumers + 1 })

	rebuilding := w.add("second history", "history")
	rebuilding.awaitReadiness(`rebuilding history: \d+ messages`)
	assert.Contains(t, w.cli("services").stdout, "catching up")
	w.awaitFinding(`warning readiness: not ready \(rebuilding history`)
	served := func() float64 {
		for range 30 {
			w.job(id)
		}
		_, page := rebuilding.get("/metrics")
		return total(page, "outlast_calls_total")
	}
	assert.Zero(t, served())
	assert.Positive(t, total(w.scrape(), "outlast_history_lag_messages"))

	w.configureJournal(func(config *jetstream.StreamConfig) { config.MaxConsumers = -1 })
	rebuilding.awaitReadiness("^ready")
	await(t, "it to get calls", func() bool { return served() > 0 })
}

func TestNotReadyWhileBehindInTheJournal(t *testing.T) {
	t.Parallel()
	w := newWatched(t)
	w.startNATS("safe", safeNATS)
	w.startAll()
	stream, err := w.jetStream().Stream(w.ctx, journal.Stream)
	require.NoError(t, err)
	pause := func(until time.Time) {
		for name := range stream.ConsumerNames(w.ctx).Name() {
			_, err := stream.PauseConsumer(w.ctx, name, until)
			require.NoError(t, err)
		}
	}
	pause(time.Now().Add(time.Hour))
	// A process takes its own write from NATS's answer, so the writer alone keeps up.
	_, err = outlastv1.NewCatalogServiceClient(w.conn).ListDefinitions(w.ctx, &outlastv1.ListDefinitionsRequest{})
	require.NoError(t, err)
	w.replicas["placement"].awaitReadiness(`reading the journal: \d+ messages behind`)
	assert.Positive(t, total(w.scrape(), "outlast_journal_lag_messages", `service="placement"`))

	pause(time.Now())
	w.replicas["placement"].awaitReadiness("^ready")
}

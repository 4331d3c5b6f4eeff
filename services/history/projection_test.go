package history

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
	"github.com/outlast-run/outlast/services/history/internal/store"
)

func TestARebuildThatRetentionOvertakesBeginsAgain(t *testing.T) {
	j := testbed.Start(t).Journal
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	write := func(change func(*journal.Tx)) {
		require.NoError(t, j.Update(ctx, func(tx *journal.Tx) error { change(tx); return nil }))
	}
	write(func(tx *journal.Tx) {
		for id := range int64(maxUnflushed) {
			record.Jobs.Put(tx, id+1, &storev1.Job{Id: id + 1})
		}
	})
	// This batch is too large for a message, and so is not read ahead.
	write(func(tx *journal.Tx) {
		for id := range int64(maxUnflushed) {
			record.Jobs.Delete(tx, id+1)
		}
		for id := int64(maxUnflushed + 1); id <= maxUnflushed+64; id++ {
			record.Jobs.Put(tx, id, &storev1.Job{Id: id, Explanation: strings.Repeat("x", 20<<10)})
		}
	})
	front, err := j.Snapshot(ctx, disk.NewWork)
	require.NoError(t, err)

	// A process's first replay is served from memory, which retention cannot overtake.
	require.NoError(t, j.ReplayThrough(ctx, 0, front, func(journal.Entry) error { return nil }))

	file, err := store.Open(t.TempDir(), j.ID())
	require.NoError(t, err)
	defer file.Close()
	p, err := newProjection(j, file, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	p.flushing.Lock()
	ended := make(chan error)
	go func() { err := p.run(ctx); cancel(); ended <- err }()
	require.Eventually(t, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.gathered.size() >= maxUnflushed
	}, time.Minute, time.Millisecond)
	write(func(tx *journal.Tx) {
		record.Retention.Put(tx, record.AllRetention, &storev1.Retention{Front: &storev1.Cut{Position: uint64(front)}})
	})
	require.NoError(t, j.Cut(ctx, front))
	p.flushing.Unlock()

	_, caughtUp := p.current(ctx)
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	require.NoError(t, caughtUp)
	_, err = file.Job(t.Context(), 1)
	require.Error(t, err, "it had retired")
	_, err = file.Job(t.Context(), maxUnflushed+1)
	require.NoError(t, err)
}

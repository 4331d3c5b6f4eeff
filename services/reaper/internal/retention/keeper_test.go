package retention

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

func TestAnOldCutIsUsedThoughNoNewOneCanBeMade(t *testing.T) {
	ctx, log := t.Context(), slog.New(slog.DiscardHandler)
	server, err := bus.StartServer(t.TempDir(), log)
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	b, err := server.Connect()
	require.NoError(t, err)
	t.Cleanup(b.Close)
	open := func(kinds []journal.Kind) (*journal.Journal, *shift) {
		j, err := journal.Open(ctx, b, journal.Options{Kinds: kinds, Log: log})
		require.NoError(t, err)
		blobs, err := blob.NewStore(ctx, b, j)
		require.NoError(t, err)
		events, err := chunks.Open(ctx, b, 0, 0)
		require.NoError(t, err)
		definitions, err := definition.NewStore(blobs)
		require.NoError(t, err)
		return j, &shift{Keeper: NewKeeper(b, j, blobs, events, definitions, log)}
	}

	j, s := open(nil)
	body, err := proto.Marshal(&outlastv1.Definition{Spec: &outlastv1.Definition_Installation{Installation: &outlastv1.Installation{Retention: "1h"}}})
	require.NoError(t, err)
	require.NoError(t, j.Update(ctx, func(tx *journal.Tx) error {
		record.Definitions.Put(tx, installation, &storev1.Definition{Body: &storev1.Content{Place: &storev1.Content_Inline{Inline: body}}})
		return nil
	}))
	require.NoError(t, s.cut(ctx, 0, disk.NewWork))
	old := proto.CloneOf(s.cuts()[0])
	old.Time = timestamppb.New(time.Now().Add(-2 * time.Hour))
	require.NoError(t, j.Update(ctx, func(tx *journal.Tx) error {
		record.Cuts.Put(tx, journal.Position(old.Position), old)
		return nil
	}))
	j.Close()

	// A journal that lists its tables takes no snapshot, like one on a full disk.
	j, s = open(record.All())
	defer j.Close()
	_, err = s.pass(ctx, j.Begin())
	assert.ErrorContains(t, err, "snapshot")
	assert.Equal(t, old.Position, s.cleared)
}

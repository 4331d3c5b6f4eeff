package bus

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/disk"
)

func streamFile(dir, name string) string { return filepath.Join(dir, "jetstream/$G/streams/S", name) }

func TestAStreamThatFailedToWriteGoesOnOnceTheCauseHasPassed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, b := startEmbedded(t, dir)
	// With so low a limit, each of these messages has a block of its own.
	_, err := b.Stream(t.Context(), jetstream.StreamConfig{Name: "S", MaxBytes: 100_000})
	require.NoError(t, err)
	data := make([]byte, 20_000)
	_, err = b.JetStream.Publish(t.Context(), "S", data)
	require.NoError(t, err)

	obstacle := streamFile(dir, "msgs/2.blk")
	require.NoError(t, os.MkdirAll(filepath.Join(obstacle, "inside"), 0o700))
	require.NoError(t, b.Conn.Publish("S", data))
	require.Eventually(t, func() bool { return strings.Contains(fmt.Sprint(b.Stalled()), "is a directory") }, time.Minute, 10*time.Millisecond)
	require.Eventually(t, func() bool {
		return strings.Contains(fmt.Sprint(b.CheckWritable()), "a write to its folder has failed")
	}, time.Minute, 10*time.Millisecond)

	require.NoError(t, os.RemoveAll(obstacle))
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), RequestTimeout)
		defer cancel()
		_, err := b.Publish(ctx, disk.Output, &nats.Msg{Subject: "S"})
		return err == nil
	}, time.Minute, 10*time.Millisecond)
	stream, err := b.JetStream.Stream(t.Context(), "S")
	require.NoError(t, err)
	first, err := stream.GetMsg(t.Context(), 1)
	require.NoError(t, err)
	require.Len(t, first.Data, len(data))
}

func TestAStreamThatCannotBeOpenedIsNotTakenForNew(t *testing.T) {
	for _, name := range []string{"meta.inf", "meta.sum", "msgs/1.blk"} {
		dir := t.TempDir()
		s, b := startEmbedded(t, dir)
		_, err := b.Stream(t.Context(), jetstream.StreamConfig{Name: "S"})
		require.NoError(t, err)
		b.Close()
		s.Stop()

		// Unlike a permission, this also stops root.
		require.NoError(t, os.Remove(streamFile(dir, name)))
		require.NoError(t, os.MkdirAll(streamFile(dir, name+"/inside"), 0o700))
		_, err = StartServer(dir, quiet)
		require.Regexp(t, name+".*is a directory.*; check that folder's disk and permissions", err)
	}
}

func TestAStreamWithDamagedSettingsIsNotTakenForNew(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s, b := startEmbedded(t, dir)
	_, err := b.Stream(t.Context(), jetstream.StreamConfig{Name: "S"})
	require.NoError(t, err)
	_, err = b.JetStream.Publish(t.Context(), "S", []byte("kept"))
	require.NoError(t, err)
	b.Close()
	s.Stop()

	for _, name := range []string{"meta.inf", "meta.sum"} {
		path := streamFile(dir, name)
		whole, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, damage := range []func() error{
			func() error { return os.WriteFile(path, whole[1:], 0o600) },
			func() error { return os.Truncate(path, 0) },
			func() error { return os.Remove(path) },
		} {
			require.NoError(t, damage())
			_, err = StartServer(dir, quiet)
			require.ErrorContains(t, err, "streams/S is damaged", name)
		}
		require.NoError(t, os.WriteFile(path, whole, 0o600))
	}
	_, b = startEmbedded(t, dir)
	stream, err := b.JetStream.Stream(t.Context(), "S")
	require.NoError(t, err)
	require.EqualValues(t, 1, stream.CachedInfo().State.Msgs)
}

func TestALackOfPermissionIsAFailureAndAnOrdinaryWarningIsNot(t *testing.T) {
	require.ErrorContains(t, failureIn("File system permission denied while writing, disabling JetStream"), "permission denied")
	require.ErrorIs(t, failureIn("Critical write error: write 1.blk: no space left on device"), errDiskFull)
	require.NoError(t, failureIn("Filestore [S] Stream state outdated, last block has additional entries, will rebuild"))
}

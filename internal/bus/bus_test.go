package bus

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

var quiet = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) {
	natsproc.Main()
	m.Run()
}

func startEmbedded(t *testing.T, dir string) (*Server, *Bus) {
	s, err := StartServer(dir, quiet)
	require.NoError(t, err)
	t.Cleanup(s.Stop)
	b, err := s.Connect()
	require.NoError(t, err)
	t.Cleanup(b.Close)
	return s, b
}

func sockets(t *testing.T) (open []string) {
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	require.NotEmpty(t, descriptors)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		if isSocket, _ := filepath.Match("socket:*", target); isSocket {
			open = append(open, target)
		}
	}
	return open
}

func TestTheEmbeddedServerSyncsEveryWriteAndOpensNoSocket(t *testing.T) {
	before := sockets(t)
	s, b := startEmbedded(t, t.TempDir())
	require.True(t, s.nats.Load().JetStreamConfig().SyncAlways)
	require.True(t, b.Exclusive)
	require.Subset(t, before, sockets(t))
}

func TestAStreamKeepsItsMessagesAndSettingsAcrossARestart(t *testing.T) {
	dir := t.TempDir()
	s, b := startEmbedded(t, dir)
	_, err := b.Stream(t.Context(), jetstream.StreamConfig{Name: "S", Description: "first", Storage: jetstream.MemoryStorage})
	require.NoError(t, err)
	_, err = b.JetStream.Publish(t.Context(), "S", nil)
	require.NoError(t, err)
	b.Close()
	s.Stop()

	_, b = startEmbedded(t, dir)
	stream, err := b.Stream(t.Context(), jetstream.StreamConfig{Name: "S", Description: "second"})
	require.NoError(t, err)
	require.Equal(t, "first", stream.CachedInfo().Config.Description)
	require.EqualValues(t, 1, stream.CachedInfo().State.Msgs)
}

func TestAFolderThatCannotBeUsedIsNamed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err := StartServer(file, quiet)
	require.ErrorContains(t, err, "start NATS in "+file)
}

func TestAServerThatCanNeverKeepAStreamIsRefusedWithoutWaiting(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, alone := startEmbedded(t, t.TempDir())
	alone.Replicas = 3
	_, err := alone.Stream(ctx, jetstream.StreamConfig{Name: "S"})
	require.ErrorContains(t, err, "not part of a cluster")
	require.ErrorIs(t, err, ErrUnfit)

	plain, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true})
	require.NoError(t, err)
	plain.Start()
	defer plain.Shutdown()
	require.True(t, plain.ReadyForConnections(time.Minute))
	b, err := connect("", quiet, nats.InProcessServer(plain))
	require.NoError(t, err)
	defer b.Close()
	_, err = b.Stream(ctx, jetstream.StreamConfig{Name: "S"})
	require.ErrorContains(t, err, "has no JetStream")
	_, err = b.Objects(ctx, "B")
	require.ErrorContains(t, err, "has no JetStream")
}

func TestAFailureToConnectShowsNoPassword(t *testing.T) {
	cluster := natsproc.Start(t, 1)
	cluster.Kill(0)
	host := strings.TrimPrefix(cluster.URL(), "nats://")
	for given, shown := range map[string]string{
		"nats://me:hunter2@HOST":                   "nats://HOST",
		"me:hunter2@HOST":                          "HOST",
		"nats://hunter2@HOST, nats://hunter2@HOST": "nats://HOST, nats://HOST",
		"nats://me:hunter2%@HOST":                  "nats://HOST",
	} {
		_, err := Connect(strings.ReplaceAll(given, "HOST", host), 1, quiet)
		require.ErrorContains(t, err, fmt.Sprintf("cannot connect to NATS at %s: ", strings.ReplaceAll(shown, "HOST", host)))
		require.NotContains(t, err.Error(), "hunter2")
		require.NotErrorIs(t, err, ErrUnfit, "it may yet come up")
	}
}

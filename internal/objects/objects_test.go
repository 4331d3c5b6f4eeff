package objects

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/iotest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/disk"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

func TestMain(m *testing.M) {
	natsproc.Main()
	m.Run()
}

func start(t *testing.T, servers int) (context.Context, *Store, *natsproc.Cluster) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	cluster := natsproc.Start(t, servers)
	b, err := bus.Connect(cluster.URL(), servers, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(b.Close)
	s, err := Open(ctx, b, "BUCKET")
	require.NoError(t, err)
	return ctx, s, cluster
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func read(ctx context.Context, s *Store, name string) ([]byte, error) {
	r, err := s.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// midway is an empty reader that does something when it is reached.
type midway func()

func (m midway) Read([]byte) (int, error) {
	m()
	return 0, io.EOF
}

func TestObjectsAreOrdinaryToOtherClients(t *testing.T) {
	ctx, s, _ := start(t, 1)
	for _, size := range []int{0, 1, maxChunk - 1, maxChunk, 2*maxChunk + 1} {
		data := noise(size)
		info, err := s.Put(ctx, disk.NewWork, "", iotest.HalfReader(bytes.NewReader(data)))
		require.NoError(t, err)
		ours, err := read(ctx, s, info.Name)
		require.NoError(t, err)
		require.True(t, bytes.Equal(data, ours), size)
		theirs, err := s.store.GetBytes(ctx, info.Name)
		require.NoError(t, err)
		require.True(t, bytes.Equal(data, theirs), size)
	}
}

func TestOnlyWholeObjectsAreListed(t *testing.T) {
	ctx, s, _ := start(t, 1)
	broken := errors.New("broken")
	_, err := s.Put(ctx, disk.NewWork, "a-", io.MultiReader(bytes.NewReader(noise(2*maxChunk)), iotest.ErrReader(broken)))
	require.ErrorIs(t, err, broken)
	state, err := s.stream.Info(ctx)
	require.NoError(t, err)
	require.Zero(t, state.State.Msgs)

	var names []string
	for _, prefix := range []string{"a-", "a-", "b-"} {
		info, err := s.Put(ctx, disk.NewWork, prefix, bytes.NewReader(noise(1)))
		require.NoError(t, err)
		names = append(names, info.Name)
	}
	require.NoError(t, s.Delete(ctx, names[0]))
	listed, err := s.List(ctx, "a-")
	require.NoError(t, err)
	require.Len(t, listed, 1)
	require.Equal(t, names[1], listed[0])
	for _, name := range []string{names[0], "never put"} {
		_, err = s.Get(ctx, name)
		require.ErrorIs(t, err, jetstream.ErrObjectNotFound)
	}
}

func TestTheRemainsOfAnUploadAndOfADeleteAreSwept(t *testing.T) {
	ctx, s, _ := start(t, 1)
	var names [3]string
	for i := range names {
		info, err := s.Put(ctx, disk.NewWork, "", bytes.NewReader(noise(1)))
		require.NoError(t, err)
		names[i] = info.Name
	}
	require.NoError(t, errors.Join(s.purge(ctx, s.infoSubject(names[1])), s.purge(ctx, s.chunkSubject(names[2]))))
	sweep := func(before time.Time) (left uint64) {
		require.NoError(t, s.DeleteAllBut(ctx, before, func() ([]string, error) { return names[:1], nil }))
		info, err := s.stream.Info(ctx)
		require.NoError(t, err)
		return info.State.Msgs
	}
	require.EqualValues(t, 4, sweep(time.Now().Add(-time.Hour)))
	require.EqualValues(t, 2, sweep(time.Now().Add(time.Hour)))
	_, err := read(ctx, s, names[0])
	require.NoError(t, err)
}

func TestARepeatedChunkIsSkippedAndAWrongOneNoticed(t *testing.T) {
	ctx, s, _ := start(t, 1)
	data := noise(2 * maxChunk)
	// putWith sends a stray chunk between the object's two.
	putWith := func(number string) string {
		info, err := s.Put(ctx, disk.NewWork, "", io.MultiReader(bytes.NewReader(data[:maxChunk]), midway(func() {
			first, err := s.stream.GetLastMsgForSubject(ctx, "$O.BUCKET.C.>")
			require.NoError(t, err)
			require.NoError(t, s.publish(ctx, disk.NewWork, &nats.Msg{Subject: first.Subject, Header: nats.Header{chunkHeader: {number}}, Data: first.Data}))
		}), bytes.NewReader(data[maxChunk:])))
		require.NoError(t, err)
		return info.Name
	}
	got, err := read(ctx, s, putWith("0"))
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, got))
	_, err = read(ctx, s, putWith("1"))
	require.ErrorIs(t, err, jetstream.ErrDigestMismatch)
}

func TestTransfersOutlastTheKillOfAServer(t *testing.T) {
	for _, servers := range []int{1, 3} {
		t.Run(fmt.Sprintf("%d servers", servers), func(t *testing.T) {
			ctx, s, cluster := start(t, servers)
			restartLeader := midway(func() {
				stream, err := s.lookUp(ctx)
				require.NoError(t, err)
				leader, err := strconv.Atoi(stream.CachedInfo().Cluster.Leader)
				require.NoError(t, err)
				cluster.Restart(leader)
			})
			data := noise(4 * maxChunk)
			info, err := s.Put(ctx, disk.NewWork, "", io.MultiReader(bytes.NewReader(data[:maxChunk]), restartLeader, bytes.NewReader(data[maxChunk:])))
			require.NoError(t, err)

			r, err := s.Get(ctx, info.Name)
			require.NoError(t, err)
			got, err := io.ReadAll(io.MultiReader(io.LimitReader(r, maxChunk), restartLeader, r))
			require.NoError(t, err)
			require.True(t, bytes.Equal(data, got))

			s.bus.Replicas = 1
			single, err := Open(ctx, s.bus, "SINGLE")
			require.NoError(t, err)
			require.Equal(t, servers > 1, single.refusalLimit > 0, "a cluster's refusal may pass, however few the copies")
		})
	}
}

package eventingest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// loud returns frames of 200 KB that all differ, and their output.
func loud(count int) (frames []*storev1.Frame, output string) {
	for i := range count {
		stdout := strings.Repeat(fmt.Sprintf("%099d\n", i), 2000)
		frames, output = append(frames, text(stdout)), output+stdout
	}
	return frames, output
}

func TestLargeOutputStaysOutOfTheEventsStream(t *testing.T) {
	b := startIngest(t, 1)
	frames, written := loud(14)
	assert.EqualValues(t, 10, b.append(1, 1, frames[:10]...))
	assert.EqualValues(t, 10, b.append(1, 1, frames[:10]...), "a repeat")
	b.append(1, 11, append(frames[10:], success(written))...)

	_, output := b.awaitEnd(1)
	assert.Equal(t, output.WrittenSha256, output.Hash)
	assert.False(t, output.Damaged)
	stored, err := b.read(1)
	require.NoError(t, err)
	assert.True(t, stored == written, "the output differs")
	for name, size := range map[string]int{chunks.StreamName: 0, chunks.ParcelStream: len(written)} {
		stream, err := b.Bus.JetStream.Stream(t.Context(), name)
		require.NoError(t, err)
		assert.InDelta(t, size, stream.CachedInfo().State.Bytes, 2000, name)
	}
}

func TestAParcelThatIsNotTheChunksIsNotServed(t *testing.T) {
	b := startIngest(t, 2)
	frames, _ := loud(2)
	b.append(1, 1, frames[0])
	// A stream that has lost its end gives the same sequences out again.
	require.NoError(t, b.Bus.JetStream.DeleteStream(t.Context(), chunks.ParcelStream))
	_, err := chunks.Open(t.Context(), b.Bus, 0, 0)
	require.NoError(t, err)
	b.append(2, 1, frames[1])

	stored, err := b.read(1)
	assert.Zero(t, len(stored))
	assert.Equal(t, codes.DataLoss, status.Code(err))
}

func TestAReaderKeepsBackFromTheEndOfAFlood(t *testing.T) {
	b := startIngest(t, 1)
	frames := slices.Repeat([]*storev1.Frame{text("a line\n")}, floodFrames+1)
	b.append(1, 1, frames...)
	b.append(1, floodFrames+2, frames...)
	stream, err := chunks.Open(t.Context(), b.Bus, 0, 0)
	require.NoError(t, err)
	readable := func(attempt attemptSource) int64 {
		reading := newCursor(stream, "1", func(*storev1.Extent) bool { return false })
		for {
			frames, err := reading.next(t.Context(), attempt)
			require.NoError(t, err)
			if len(frames) == 0 {
				return reading.at.Frames
			}
			reading.at.Frames += int64(len(frames))
		}
	}
	all := int64(2 * len(frames))
	assert.Equal(t, all/2, readable(attemptSource{running: true}))
	assert.Equal(t, all, readable(attemptSource{running: true, output: &storev1.Output{Stored: &storev1.Extent{Frames: all}}}))
	assert.Equal(t, all, readable(attemptSource{}), "a job that was given up")
}

func TestOnlyFailedEvents(t *testing.T) {
	b := startIngest(t, 1)
	var stored int64
	add := func(frames ...*storev1.Frame) { stored = b.append(1, stored+1, frames...) }
	failure := func(host string) *storev1.Frame {
		return &storev1.Frame{Failed: true, Stdout: []byte("fatal\n"), EventData: fmt.Appendf(nil, `{"res": {"host": "no"}, "host": %q}`, host)}
	}
	fine, _ := loud(10)
	add(text("fine\n"))
	add(fine...)
	add(&storev1.Frame{Continued: true, Stdout: []byte("fi")})
	add(text("ne\n"), failure("a"), text("fine\n"))
	add(fine[:3]...)
	add(slices.Concat(fine[3:], []*storev1.Frame{failure("b")}, fine[:3])...)
	add(fine[3:]...)
	long := failure("c")
	long.Continued = true
	add(long)
	add(&storev1.Frame{Continued: true, Stdout: bytes.Repeat([]byte("x"), minParcel)})
	add(text("\n"), text("fine\n"), success(""))
	b.awaitEnd(1)

	for _, size := range []int32{1, 2, 10} {
		var got []string
		request := &outlastv1.ListEventsRequest{Id: 1, Failed: true, PageSize: size}
		for more := true; more; more = request.PageToken != "" {
			page, err := outlastv1.NewJobServiceClient(b.Network.Conn(cluster.EventIngest)).ListEvents(t.Context(), request)
			require.NoError(t, err)
			require.NotEmpty(t, page.Events)
			for _, event := range page.Events {
				got = append(got, fmt.Sprintf("%s: event %d, line %d, %d bytes", event.HostName, event.Counter, event.StartLine, len(event.Stdout)))
			}
			request.PageToken = page.NextPageToken
		}
		assert.Equal(t, []string{"a: event 13, line 20002, 6 bytes", "b: event 25, line 40004, 6 bytes", "c: event 36, line 60005, 65543 bytes"}, got)
	}
}

func TestTheReceiptShowsThatNATSLostParcels(t *testing.T) {
	b := startIngest(t, 3)
	frames, written := loud(3)
	b.append(1, 1, frames...)
	b.append(2, 1, frames[:2]...)
	require.NoError(t, b.Bus.JetStream.DeleteStream(t.Context(), chunks.ParcelStream))
	_, err := chunks.Open(t.Context(), b.Bus, 0, 0)
	require.NoError(t, err)

	// The first has no parcel left, and the second's last is sound.
	b.append(2, 3, frames[2], success(written))
	b.append(1, 4, success(written))
	b.append(3, 1, append(frames, success(written))...)
	for id, damaged := range map[int64]bool{1: true, 2: true, 3: false} {
		_, output := b.awaitEnd(id)
		assert.Equal(t, damaged, output.Damaged, "job %d", id)
	}
}

func TestAChunkThatIsRefusedStoresItsParcelsOnce(t *testing.T) {
	b := startIngest(t, 1)
	events, err := b.Bus.JetStream.Stream(t.Context(), chunks.StreamName)
	require.NoError(t, err)
	limitMessages := func(size int32) {
		config := events.CachedInfo().Config
		config.MaxMsgSize = size
		_, err := b.Bus.JetStream.UpdateStream(t.Context(), config)
		require.NoError(t, err)
	}
	frames, written := loud(1)
	limitMessages(1)
	for range 3 {
		_, err := clusterv1.NewAgentServiceClient(b.Network.Conn(cluster.EventIngest)).AppendFrames(t.Context(),
			&clusterv1.AppendFramesRequest{JobId: 1, AttemptId: "1", First: 1, Frames: frames})
		require.Error(t, err)
	}
	limitMessages(-1)
	b.append(1, 1, frames...)

	_, parcels, err := b.Bus.Bounds(t.Context(), chunks.ParcelStream)
	require.NoError(t, err)
	assert.EqualValues(t, 1, parcels)
	stored, err := b.read(1)
	require.NoError(t, err)
	assert.True(t, stored == written, "the output differs")
}

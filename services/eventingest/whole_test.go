package eventingest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

func (b ingestBed) appendWhole(id int64, frames ...*storev1.Frame) {
	response, err := clusterv1.NewAgentServiceClient(b.Network.Conn(cluster.EventIngest)).AppendFrames(b.t.Context(),
		&clusterv1.AppendFramesRequest{JobId: id, AttemptId: fmt.Sprint(id), First: 1, Frames: frames, Whole: true})
	require.NoError(b.t, err)
	assert.EqualValues(b.t, len(frames), response.Stored)
	assert.True(b.t, response.Complete)
}

func (b ingestBed) storedChunks() uint64 {
	_, last, err := b.Bus.Bounds(b.t.Context(), chunks.StreamName)
	require.NoError(b.t, err)
	return last
}

func TestAShortAttemptNeedsNoChunk(t *testing.T) {
	b := startIngest(t, 2)
	b.appendWhole(1, text("one\n"), text("two\n"), success("one\ntwo\n"))
	b.appendWhole(1, text("one\n"), text("two\n"), success("one\ntwo\n"))
	assert.EqualValues(t, 3, b.append(1, 1), "what an agent asks after a restart")
	assert.EqualValues(t, 3, b.append(1, 1, text("one\n")))
	b.appendWhole(2, success(""))
	assert.Zero(t, b.storedChunks())

	for id, want := range map[int64]string{1: "one\ntwo\n", 2: ""} {
		ended, output := b.awaitEnd(id)
		assert.Equal(t, job.Successful, ended.Status)
		assert.Equal(t, output.WrittenSha256, output.Hash)
		stored, err := b.read(id)
		require.NoError(t, err)
		assert.Equal(t, want, stored)
	}
	events, err := outlastv1.NewJobServiceClient(b.Network.Conn(cluster.EventIngest)).ListEvents(t.Context(), &outlastv1.ListEventsRequest{Id: 1, PageToken: "1"})
	require.NoError(t, err)
	require.Len(t, events.Events, 1)
	assert.Equal(t, "two\n", events.Events[0].Stdout)
}

func TestALongOrUnknownAttemptStaysOutOfTheJournal(t *testing.T) {
	b := startIngest(t, 1)
	long := strings.Repeat("x", maxWholeBytes)
	b.appendWhole(1, text(long), success(long))
	b.appendWhole(7, success(""))
	assert.EqualValues(t, 2, b.storedChunks())
	_, output := b.awaitEnd(1)
	assert.Empty(t, output.Frames)
}

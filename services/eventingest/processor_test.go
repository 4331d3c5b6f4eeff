package eventingest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/eventingest/internal/progress"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

type ingestBed struct {
	*testbed.Bed
	t *testing.T
}

// startIngest has some jobs running, each with an attempt named after its id.
func startIngest(t *testing.T, jobs int64) ingestBed {
	bed := ingestBed{testbed.Start(t, Module), t}
	require.NoError(t, bed.Journal.Update(t.Context(), func(tx *journal.Tx) error {
		for id := int64(1); id <= jobs; id++ {
			record.Jobs.Put(tx, id, &storev1.Job{Id: id, Status: job.Running, Attempt: &storev1.Attempt{Id: fmt.Sprint(id), Claim: &storev1.Claim{}}})
		}
		return nil
	}))
	return bed
}

func text(stdout string) *storev1.Frame { return &storev1.Frame{Stdout: []byte(stdout)} }

func success(written string) *storev1.Frame {
	sum := sha256.Sum256([]byte(written))
	return &storev1.Frame{Ending: &storev1.Ending{Status: job.Successful, OutputBytes: int64(len(written)), OutputSha256: sum[:]}}
}

func (b ingestBed) append(id, first int64, frames ...*storev1.Frame) (stored int64) {
	response, err := clusterv1.NewAgentServiceClient(b.Network.Conn(cluster.EventIngest)).AppendFrames(b.t.Context(),
		&clusterv1.AppendFramesRequest{JobId: id, AttemptId: fmt.Sprint(id), First: first, Frames: frames})
	require.NoError(b.t, err)
	return response.Stored
}

func (b ingestBed) awaitEnd(id int64) (*storev1.Job, *storev1.Output) {
	require.Eventually(b.t, func() bool { return job.Ended(record.Jobs.Get(b.Journal, id).Status) }, time.Minute, 5*time.Millisecond)
	return record.Jobs.Get(b.Journal, id), record.Outputs.Get(b.Journal, fmt.Sprint(id))
}

func (b ingestBed) read(id int64) (output string, err error) {
	stream, err := outlastv1.NewJobServiceClient(b.Network.Conn(cluster.EventIngest)).ReadOutput(b.t.Context(), &outlastv1.ReadOutputRequest{Id: id})
	for err == nil {
		var response *outlastv1.ReadOutputResponse
		response, err = stream.Recv()
		output += string(response.GetData())
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return output, err
}

func TestOnlyWhatFollowsIsStored(t *testing.T) {
	b := startIngest(t, 1)
	assert.EqualValues(t, 0, b.append(1, 2, text("early")))
	assert.EqualValues(t, 2, b.append(1, 1, text("same\n"), text("same\n")))
	assert.EqualValues(t, 2, b.append(1, 1, text("same\n"), text("same\n")), "a repeat")
	assert.EqualValues(t, 2, b.append(1, 2, text("same\n"), text("same\n")), "an overlap")
	assert.EqualValues(t, 4, b.append(1, 3, text("same\n"), success("same\nsame\nsame\n")))
	assert.EqualValues(t, 4, b.append(1, 5, text("late")))

	_, output := b.awaitEnd(1)
	assert.Equal(t, output.WrittenSha256, output.Hash)
	assert.False(t, output.Damaged)
	stored, err := b.read(1)
	require.NoError(t, err)
	assert.Equal(t, "same\nsame\nsame\n", stored)
}

func TestWhatCannotBeProcessedBlocksNoOtherJob(t *testing.T) {
	const jobs = 40
	b := startIngest(t, jobs)
	newer, err := proto.Marshal(&storev1.Chunk{Format: 99})
	require.NoError(t, err)
	// The chunks before this one never come, so committing it fails every time.
	orphan, err := proto.Marshal(&storev1.Chunk{Format: 1, JobId: 1, AttemptId: "1", Before: &storev1.Extent{Frames: 5}, Frames: []*storev1.Frame{success("")}})
	require.NoError(t, err)
	for partition := range chunks.Partitions {
		for _, data := range [][]byte{[]byte("\xff\xff garbage"), nil, newer, orphan} {
			_, err := b.Bus.JetStream.Publish(t.Context(), fmt.Sprintf("outlast.events.%d.bad", partition), data)
			require.NoError(t, err)
		}
	}
	b.append(2, 1, &storev1.Frame{Event: "odd", EventData: []byte("{not JSON")}, &storev1.Frame{Ending: &storev1.Ending{Status: job.Pending}})
	odd, _ := b.awaitEnd(2)
	assert.Equal(t, job.Error, odd.Status)
	events, err := outlastv1.NewJobServiceClient(b.Network.Conn(cluster.EventIngest)).ListEvents(t.Context(), &outlastv1.ListEventsRequest{Id: 2})
	require.NoError(t, err)
	assert.Len(t, events.Events, 1)

	for id := int64(3); id <= jobs; id++ {
		b.append(id, 1, text("fine\n"), success("fine\n"))
		ended, _ := b.awaitEnd(id)
		assert.Equal(t, job.Successful, ended.Status)
	}
}

func TestAJobThatLostAChunkEndsAndShowsIt(t *testing.T) {
	b := startIngest(t, 1)
	stream, err := chunks.Open(t.Context(), b.Bus, 0, 0)
	require.NoError(t, err)
	first := &storev1.Chunk{JobId: 1, AttemptId: "1", Frames: []*storev1.Frame{text("one\n")}}
	sequence, err := stream.Append(t.Context(), first, 0)
	require.NoError(t, err)
	before := progress.SpanOf(first, sequence)
	before = progress.SpanOf(&storev1.Chunk{Before: before.After, HashBefore: before.HashAfter, Frames: []*storev1.Frame{text("lost\n")}}, 0)
	_, err = stream.Append(t.Context(), &storev1.Chunk{
		JobId: 1, AttemptId: "1", Before: before.After, HashBefore: before.HashAfter, Frames: []*storev1.Frame{text("two\n"), success("one\nlost\ntwo\n")},
	}, sequence)
	require.NoError(t, err)

	_, output := b.awaitEnd(1)
	assert.True(t, output.Damaged)
	stored, err := b.read(1)
	assert.Equal(t, "one\n", stored)
	assert.Equal(t, codes.DataLoss, status.Code(err))
}

func TestADamagedLastChunkIsSentAgain(t *testing.T) {
	b := startIngest(t, 1)
	b.append(1, 1, text("one\n"))
	stream, err := b.Bus.JetStream.Stream(t.Context(), "OUTLAST_EVENTS")
	require.NoError(t, err)
	first, err := stream.GetMsg(t.Context(), 1)
	require.NoError(t, err)
	_, err = b.Bus.JetStream.Publish(t.Context(), first.Subject, []byte("\xff\xff what is left of the ending"))
	require.NoError(t, err)

	assert.EqualValues(t, 1, b.append(1, 4))
	assert.EqualValues(t, 3, b.append(1, 2, text("two\n"), success("one\ntwo\n")))
	_, output := b.awaitEnd(1)
	assert.False(t, output.Damaged)
	stored, err := b.read(1)
	require.NoError(t, err)
	assert.Equal(t, "one\ntwo\n", stored)
}

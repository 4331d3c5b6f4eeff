package eventingest

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestAnEventsPartsAreCutAt24MiB(t *testing.T) {
	const limit = 24 << 20
	filler := bytes.Repeat([]byte("x"), limit)
	for past := range 2 {
		var parts assembly
		parts.add(&storev1.Frame{Stdout: filler[:limit-1], EventData: filler[:limit-1]}, 0)
		parts.add(&storev1.Frame{Stdout: filler[:1+past], EventData: filler[:1+past]}, 0)
		event := parts.finish(1, 0)
		assert.Equal(t, past == 0, len(event.Stdout) == limit)
		assert.Equal(t, past == 0, len(event.EventData) == limit)
		assert.Equal(t, past > 0, strings.HasPrefix(event.Stdout[limit:], "\n[cut at 24 MiB"))
		assert.Equal(t, past > 0, strings.HasPrefix(event.EventData, `{"omitted"`))
	}
}

func TestLimitsOfACall(t *testing.T) {
	b := startIngest(t, 1)
	conn := b.Network.Conn(cluster.EventIngest)
	events := slices.Repeat([]*storev1.Frame{text("x")}, 1001)
	b.append(1, 1, events...)
	page, err := outlastv1.NewJobServiceClient(conn).ListEvents(t.Context(), &outlastv1.ListEventsRequest{Id: 1, PageSize: 1001})
	require.NoError(t, err)
	assert.Len(t, page.Events, 1000)
	assert.NotEmpty(t, page.NextPageToken)

	for past, want := range []codes.Code{codes.OK, codes.InvalidArgument} {
		request := &clusterv1.AppendFramesRequest{JobId: 1, AttemptId: "1", First: 1002, Frames: slices.Repeat([]*storev1.Frame{text(strings.Repeat("x", 250<<10))}, 8)}
		last := text(strings.Repeat("x", 32<<10))
		request.Frames = append(request.Frames, last)
		last.Stdout = append(last.Stdout, make([]byte, 2<<20+past-proto.Size(request))...)
		_, err := clusterv1.NewAgentServiceClient(conn).AppendFrames(t.Context(), request)
		assert.Equal(t, want, status.Code(err), err)
	}
}

package taskmanager

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestLimitsOfACall(t *testing.T) {
	t.Parallel()
	bed, jobs := startWithTemplate(t, &forgetfulPlacement{}, fx.Replace(launch.JobLimit(2)))
	conn, ctx := bed.Network.Conn(cluster.TaskManager), t.Context()
	for past, want := range []codes.Code{codes.OK, codes.InvalidArgument} {
		_, err := jobs.LaunchJob(ctx, &outlastv1.LaunchJobRequest{Template: "step", RequestId: strings.Repeat("x", 200+past)})
		assert.Equal(t, want, status.Code(err), err)
		_, err = outlastv1.NewQueueServiceClient(conn).PauseQueue(ctx, &outlastv1.PauseQueueRequest{Reason: strings.Repeat("x", 2000+past)})
		assert.Equal(t, want, status.Code(err), err)
		_, err = clusterv1.NewLeaderServiceClient(conn).Explain(ctx, &clusterv1.ExplainRequest{JobIds: make([]int64, 1000+past)})
		assert.Equal(t, want, status.Code(err), err)
	}

	for _, want := range []codes.Code{codes.OK, codes.ResourceExhausted} {
		_, err := jobs.LaunchJob(ctx, &outlastv1.LaunchJobRequest{Template: "step"})
		assert.Equal(t, want, status.Code(err), err)
	}
	_, err := jobs.LaunchJob(ctx, &outlastv1.LaunchJobRequest{Template: "step", RequestId: strings.Repeat("x", 200)})
	assert.NoError(t, err, "a repeat takes no room")
}

func TestAnOrderFitsAnAnswerOrFails(t *testing.T) {
	content := strings.Repeat("x", rpc.MaxMessageBytes)
	for size, fails := range map[int]bool{rpc.MaxMessageBytes - 2<<10: false, rpc.MaxMessageBytes: true} {
		work := &clusterv1.WorkOrder_InventoryUpdate{InventoryUpdate: &clusterv1.InventoryUpdate{Inventory: []*clusterv1.InventoryPart{{Content: content[:size]}}}}
		order, err := (&claimServer{}).withSecrets(t.Context(), claimed{&storev1.Job{Id: 1}, &storev1.JobSpec{}, &clusterv1.WorkOrder{Work: work}})
		require.NoError(t, err)
		assert.Equal(t, fails, strings.Contains(order.Failure, "64 MiB"), order.Failure)
		assert.Less(t, proto.Size(&clusterv1.ClaimResponse{Order: order}), rpc.MaxMessageBytes)
	}
}

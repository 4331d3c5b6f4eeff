package placement

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/pkg/cluster"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/testbed"
)

func TestANewLeaderGetsTheRoomThatTheOldOneNeverAssigned(t *testing.T) {
	bed := testbed.Start(t, Module)
	client, groups := clusterv1.NewPlacementServiceClient(bed.Network.Conn(cluster.Placement)), []string{"default"}
	commit := func(write func(*journal.Tx)) {
		require.NoError(t, bed.Journal.Update(t.Context(), func(tx *journal.Tx) error { write(tx); return nil }))
	}
	reserve := func(attempts ...string) map[string]*storev1.Attempt {
		request := &clusterv1.ReserveRequest{Position: uint64(bed.Journal.Position())}
		for _, id := range attempts {
			request.Demands = append(request.Demands, &clusterv1.Demand{AttemptId: id, InstanceGroups: groups, Impact: 1})
		}
		response, err := client.Reserve(t.Context(), request)
		require.NoError(t, err)
		return response.Reserved
	}
	commit(func(tx *journal.Tx) {
		record.Nodes.Put(tx, "node", &storev1.Node{Name: "node", State: outlastv1.NodeState_ready, Groups: groups, Capacity: 2})
		record.Leaders.Put(tx, string(cluster.TaskManager), &storev1.Leader{Replica: "old"})
	})
	reserved := reserve("assigned", "in flight", "too many")
	require.Len(t, reserved, 2)

	commit(func(tx *journal.Tx) {
		record.Jobs.Put(tx, 1, &storev1.Job{Id: 1, Status: job.Waiting, Attempt: reserved["assigned"]})
		record.Leaders.Put(tx, string(cluster.TaskManager), &storev1.Leader{Replica: "new"})
	})
	require.Len(t, reserve("next", "still too many"), 1)
}

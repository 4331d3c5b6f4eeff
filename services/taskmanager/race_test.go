package taskmanager

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/service"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// forgetfulPlacement has lost its ledger before every demand, so it offers the same two slots to all.
type forgetfulPlacement struct {
	clusterv1.UnimplementedPlacementServiceServer
	offers atomic.Int64
}

const slots = 2

func (p *forgetfulPlacement) Reserve(_ context.Context, request *clusterv1.ReserveRequest) (*clusterv1.ReserveResponse, error) {
	response := &clusterv1.ReserveResponse{Reserved: map[string]*storev1.Attempt{}}
	for _, demand := range request.Demands {
		p.offers.Add(1)
		response.Reserved[demand.AttemptId] = &storev1.Attempt{
			Id: demand.AttemptId, Node: "node", Group: definition.DefaultGroup,
			Charges: []*storev1.Charge{{Counter: "node/node", Amount: 1, Limit: 100}, {Counter: "group/default", Amount: 1, Limit: slots}},
		}
	}
	return response, nil
}

// startWithTemplate runs the service with a job template named "step", and no node.
func startWithTemplate(t *testing.T, placement clusterv1.PlacementServiceServer, options ...fx.Option) (*testbed.Bed, outlastv1.JobServiceClient) {
	bed := testbed.Start(t, Module, fx.Options(options...), service.Module(cluster.Placement, nil, fx.Invoke(func(network *rpc.Network) {
		clusterv1.RegisterPlacementServiceServer(network.Server(cluster.Placement), placement)
	})))
	ref := definition.RefTo(outlastv1.DefinitionKind_job_template, "", "step")
	body, err := proto.Marshal(&outlastv1.Definition{Name: ref.Name, Spec: &outlastv1.Definition_JobTemplate{
		JobTemplate: &outlastv1.JobTemplate{Command: []string{"true"}, AllowSimultaneous: true},
	}})
	require.NoError(t, err)
	require.NoError(t, bed.Journal.Update(t.Context(), func(tx *journal.Tx) error {
		record.Definitions.Put(tx, ref, &storev1.Definition{Body: &storev1.Content{Place: &storev1.Content_Inline{Inline: body}}})
		record.Names.Put(tx, ref.Name, &storev1.Name{Uses: []*storev1.NameUse{{Kind: ref.Kind, Organization: ref.Organization}}})
		return nil
	}))
	return bed, outlastv1.NewJobServiceClient(bed.Network.Conn(cluster.TaskManager))
}

func addNode(t *testing.T, bed *testbed.Bed) {
	require.NoError(t, bed.Journal.Update(t.Context(), func(tx *journal.Tx) error {
		record.Nodes.Put(tx, "node", &storev1.Node{Name: "node", State: outlastv1.NodeState_ready, Groups: []string{definition.DefaultGroup}})
		return nil
	}))
}

func TestRaceOfAnAssignmentAndALostReservation(t *testing.T) {
	const jobs = 8
	placement := &forgetfulPlacement{}
	bed, client := startWithTemplate(t, placement)
	ctx, cancel := context.WithTimeout(rpc.WithCaller(t.Context(), "admin"), 3*time.Minute)
	defer cancel()
	for range jobs {
		_, err := client.LaunchJob(ctx, &outlastv1.LaunchJobRequest{Template: "step"})
		require.NoError(t, err)
	}
	// All are queued when the node appears, so the leader gets offers while its assignments are in flight.
	addNode(t, bed)

	active := func() (ids []int64) {
		for id, j := range record.Jobs.All(bed.Journal) {
			if job.Active(j) {
				ids = append(ids, id)
			}
		}
		return ids
	}
	// Jobs end only when the slots are full, and the leader has been offered more since.
	for range jobs/slots - 1 {
		require.Eventually(t, func() bool { return len(active()) >= slots }, time.Minute, time.Millisecond)
		offers := placement.offers.Load()
		require.Eventually(t, func() bool { return placement.offers.Load() > offers || len(active()) > slots }, time.Minute, time.Millisecond)
		full := active()
		require.Len(t, full, slots)
		for _, id := range full {
			_, err := client.CancelJob(ctx, &outlastv1.CancelJobRequest{Id: id})
			require.NoError(t, err)
		}
	}
}

// latePlacement answers each call only when the test says so.
type latePlacement struct {
	forgetfulPlacement
	asked, answer chan struct{}
}

func (p *latePlacement) Reserve(ctx context.Context, request *clusterv1.ReserveRequest) (*clusterv1.ReserveResponse, error) {
	p.asked <- struct{}{}
	<-p.answer
	return p.forgetfulPlacement.Reserve(ctx, request)
}

func TestRaceOfAnAssignmentAndAPause(t *testing.T) {
	placement := &latePlacement{asked: make(chan struct{}, 10), answer: make(chan struct{})}
	bed, client := startWithTemplate(t, placement)
	ctx, conn := rpc.WithCaller(t.Context(), "admin"), bed.Network.Conn(cluster.TaskManager)
	addNode(t, bed)
	launched, err := client.LaunchJob(ctx, &outlastv1.LaunchJobRequest{Template: "step"})
	require.NoError(t, err)
	id := launched.Job.Id

	<-placement.asked
	_, err = outlastv1.NewQueueServiceClient(conn).PauseQueue(ctx, &outlastv1.PauseQueueRequest{})
	require.NoError(t, err)
	close(placement.answer)
	require.Eventually(t, func() bool {
		response, _ := clusterv1.NewLeaderServiceClient(conn).Explain(ctx, &clusterv1.ExplainRequest{JobIds: []int64{id}})
		return response.GetWaits()[id].GetReason() == outlastv1.Wait_paused || job.Active(record.Jobs.Get(bed.Journal, id))
	}, time.Minute, time.Millisecond)
	require.Equal(t, job.Pending, record.Jobs.Get(bed.Journal, id).Status)

	_, err = outlastv1.NewQueueServiceClient(conn).ResumeQueue(ctx, &outlastv1.ResumeQueueRequest{})
	require.NoError(t, err)
	require.Eventually(t, func() bool { return job.Active(record.Jobs.Get(bed.Journal, id)) }, time.Minute, time.Millisecond)
}

func TestAJobWhoseHostsAreGoneDoesNotRunUnlocked(t *testing.T) {
	bed, _ := startWithTemplate(t, &forgetfulPlacement{})
	addNode(t, bed)
	require.NoError(t, bed.Journal.Update(t.Context(), func(tx *journal.Tx) error {
		record.Jobs.Put(tx, 1, &storev1.Job{
			Id: 1, Kind: outlastv1.JobKind_job, Status: job.Pending, InstanceGroups: []string{definition.DefaultGroup}, Impact: 1,
			LockedHosts: &storev1.Content{Place: &storev1.Content_Digest{Digest: "sha256:gone"}},
		})
		return nil
	}))
	require.Eventually(t, func() bool { return record.Jobs.Get(bed.Journal, 1).Status != job.Pending }, time.Minute, time.Millisecond)
	assert.Equal(t, job.Error, record.Jobs.Get(bed.Journal, 1).Status)
}

func TestRaceOfLaunchesWithOneRequestID(t *testing.T) {
	_, client := startWithTemplate(t, &forgetfulPlacement{})
	launch := func(caller string, jobType outlastv1.JobType) (int64, error) {
		response, err := client.LaunchJob(rpc.WithCaller(t.Context(), caller), &outlastv1.LaunchJobRequest{Template: "step", RequestId: "once", JobType: jobType})
		return response.GetJob().GetId(), err
	}
	var ids [16]int64
	var launches errgroup.Group
	for i := range ids {
		launches.Go(func() (err error) {
			ids[i], err = launch("one", 0)
			return err
		})
	}
	require.NoError(t, launches.Wait())
	assert.Len(t, slices.Compact(ids[:]), 1, "sent many times at once, it makes one job")

	others, err := launch("another", 0)
	require.NoError(t, err)
	assert.NotEqual(t, ids[0], others, "another caller's ids are their own")
	_, err = launch("one", outlastv1.JobType_check)
	assert.Equal(t, codes.AlreadyExists, status.Code(err))
}

package taskmanager

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// closedPlacement has no room until it is opened.
type closedPlacement struct {
	forgetfulPlacement
	open      atomic.Bool
	diagnoses atomic.Int64
}

func (p *closedPlacement) Reserve(ctx context.Context, request *clusterv1.ReserveRequest) (*clusterv1.ReserveResponse, error) {
	if p.open.Load() {
		return p.forgetfulPlacement.Reserve(ctx, request)
	}
	return &clusterv1.ReserveResponse{}, nil
}

func (p *closedPlacement) Diagnose(context.Context, *clusterv1.DiagnoseRequest) (*clusterv1.DiagnoseResponse, error) {
	p.diagnoses.Add(1)
	return &clusterv1.DiagnoseResponse{Waits: []*outlastv1.Wait{{Reason: outlastv1.Wait_no_node, Message: "there is no node"}}}, nil
}

func TestAJobInAFloodHasItsWaitNotedWhenItIsPlaced(t *testing.T) {
	placement := &closedPlacement{}
	bed, client := startWithTemplate(t, placement)
	launch := func() error {
		_, err := client.LaunchJob(rpc.WithCaller(t.Context(), "admin"), &outlastv1.LaunchJobRequest{Template: "step"})
		return err
	}
	require.NoError(t, launch())
	var flood errgroup.Group
	for range 25 * notesPerRound {
		flood.Go(launch)
	}
	require.NoError(t, flood.Wait())
	// Once a second round has begun, the first is over.
	require.Eventually(t, func() bool { return placement.diagnoses.Load() >= 2 }, time.Minute, time.Millisecond)

	placement.open.Store(true)
	addNode(t, bed)
	require.Eventually(t, func() bool { return job.Active(record.Jobs.Get(bed.Journal, 1)) }, time.Minute, time.Millisecond)
	timeline := record.Jobs.Get(bed.Journal, 1).Timeline
	require.Len(t, timeline, 3)
	assert.EqualValues(t, job.EventWaitingForWorker, timeline[1].Event)
	assert.Equal(t, "there is no node", timeline[1].Message)
}

package test

import (
	"context"
	"crypto/sha256"

	"github.com/stretchr/testify/require"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// puppetNode makes an agent's calls, each at the moment that a test chooses.
type puppetNode struct {
	o      *installation
	name   string
	agents clusterv1.AgentServiceClient
	stream clusterv1.AgentService_SynchronizeClient
	hangUp context.CancelFunc
	// position and assignments, by job, are what it has read.
	position    uint64
	assignments map[int64]*clusterv1.Assignment
}

func connectPuppetNode(o *installation, name string) *puppetNode {
	o.t.Helper()
	ctx, hangUp := context.WithCancel(o.ctx)
	n := &puppetNode{o: o, name: name, agents: clusterv1.NewAgentServiceClient(o.conn), hangUp: hangUp, assignments: map[int64]*clusterv1.Assignment{}}
	var err error
	n.stream, err = n.agents.Synchronize(ctx)
	require.NoError(o.t, err)
	require.NoError(o.t, n.stream.Send(&clusterv1.SynchronizeRequest{Message: &clusterv1.SynchronizeRequest_Hello{Hello: &clusterv1.Hello{
		Node: name, DataId: name, BootId: "boot", Capacity: 4, Groups: []string{"default"},
	}}}))
	n.read()
	return n
}

func (n *puppetNode) read() {
	n.o.t.Helper()
	answer, err := n.stream.Recv()
	require.NoError(n.o.t, err)
	n.position = answer.Position
	for _, assignment := range answer.Assignments {
		n.assignments[assignment.JobId] = assignment
	}
}

// awaitAssignment returns the request that would claim a job.
func (n *puppetNode) awaitAssignment(id int64) *clusterv1.ClaimRequest {
	n.o.t.Helper()
	for n.assignments[id] == nil {
		n.read()
	}
	return &clusterv1.ClaimRequest{
		Node: n.name, JobId: id, AttemptId: n.assignments[id].AttemptId,
		Claim: &storev1.Claim{Nonce: "nonce", DataId: n.name, BootId: "boot"},
	}
}

func (n *puppetNode) claim(id int64) {
	n.o.t.Helper()
	_, err := n.agents.Claim(n.o.ctx, n.awaitAssignment(id))
	require.NoError(n.o.t, err)
}

// reportNothing says that the node had no attempt when it had read up to a position.
func (n *puppetNode) reportNothing(position uint64) {
	n.o.t.Helper()
	require.NoError(n.o.t, n.stream.Send(&clusterv1.SynchronizeRequest{Message: &clusterv1.SynchronizeRequest_Report{Report: &clusterv1.Report{Position: position}}}))
}

// succeed sends the one frame of a job that printed nothing.
func (n *puppetNode) succeed(id int64) {
	n.o.t.Helper()
	nothing := sha256.Sum256(nil)
	ending := &storev1.Ending{Status: outlastv1.JobStatus_successful, ExitCode: new(int32(0)), OutputSha256: nothing[:]}
	_, err := n.agents.AppendFrames(n.o.ctx, &clusterv1.AppendFramesRequest{
		JobId: id, AttemptId: n.assignments[id].AttemptId, First: 1, Frames: []*storev1.Frame{{Ending: ending}},
	})
	require.NoError(n.o.t, err)
}

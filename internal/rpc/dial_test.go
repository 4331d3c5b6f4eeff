package rpc

import (
	"context"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestMain(m *testing.M) {
	natsproc.Main()
	m.Run()
}

func startReplica(t *testing.T, nats *natsproc.Cluster, service cluster.Service) (*Network, *bus.Bus) {
	log := slog.New(slog.DiscardHandler)
	b, err := bus.Connect(nats.URL(), 1, log)
	require.NoError(t, err)
	t.Cleanup(b.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	members := cluster.NewMembership(b, &clusterv1.Announcement{
		Replica: string(service), Services: []string{string(service)}, Address: listener.Addr().String(),
	})
	network := NewNetwork(members, NewKey(), Endpoint{Listener: listener}, log)
	network.Server(service)
	network.Start()
	t.Cleanup(network.Stop)
	leave, err := members.Join()
	require.NoError(t, err)
	t.Cleanup(leave)
	return network, b
}

func TestAProcessThatInheritsAReplicasAddressGetsNoneOfItsCalls(t *testing.T) {
	nats := natsproc.Start(t, 1)
	heir, b := startReplica(t, nats, cluster.Placement)
	leave, err := cluster.NewMembership(b, &clusterv1.Announcement{
		Replica: "killed", Services: []string{string(cluster.History)}, Address: heir.endpoint.Listener.Addr().String(),
	}).Join()
	require.NoError(t, err)
	t.Cleanup(leave)
	caller, _ := startReplica(t, nats, cluster.Gateway)

	anyReplica := caller.Conn(cluster.History)
	_, err = outlastv1.NewJobServiceClient(anyReplica).GetJob(t.Context(), &outlastv1.GetJobRequest{})
	require.Equal(t, codes.Unavailable, status.Code(err), err)

	oneReplica, err := caller.Replica(cluster.History, "killed")
	require.NoError(t, err)
	_, err = outlastv1.NewJobServiceClient(oneReplica).GetJob(t.Context(), &outlastv1.GetJobRequest{})
	require.Equal(t, codes.Unavailable, status.Code(err), err)
}

func TestTheConnectionToAReplicaIsKeptUntilThatIsGone(t *testing.T) {
	t.Parallel()
	caller, b := startReplica(t, natsproc.Start(t, 1), cluster.Gateway)
	leave, err := cluster.NewMembership(b, &clusterv1.Announcement{
		Replica: "leader", Services: []string{string(cluster.TaskManager)}, Address: caller.endpoint.Listener.Addr().String(),
	}).Join()
	require.NoError(t, err)
	var first grpc.ClientConnInterface
	require.Eventually(t, func() bool {
		first, err = caller.Replica(cluster.TaskManager, "leader")
		return err == nil
	}, time.Minute, time.Millisecond)
	second, err := caller.Replica(cluster.TaskManager, "leader")
	require.NoError(t, err)
	require.Same(t, first, second)

	leave()
	require.Eventually(t, func() bool { return first.(*grpc.ClientConn).GetState() == connectivity.Shutdown }, time.Minute, 10*time.Millisecond)
	_, err = caller.Replica(cluster.TaskManager, "leader")
	require.Equal(t, codes.Unavailable, status.Code(err), err)
}

func TestAStreamEndsWhenItsReplicaIsCutOffFromNATS(t *testing.T) {
	nats := natsproc.Start(t, 1)
	_, cutOff := startReplica(t, nats, cluster.History)
	caller, _ := startReplica(t, nats, cluster.Gateway)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stream, err := healthv1.NewHealthClient(caller.Conn(cluster.History)).Watch(ctx, &healthv1.HealthCheckRequest{})
	require.NoError(t, err)
	_, err = stream.Recv()
	require.NoError(t, err)

	cutOff.Close()
	_, err = stream.Recv()
	require.Equal(t, codes.Unavailable, status.Code(err), err)
}

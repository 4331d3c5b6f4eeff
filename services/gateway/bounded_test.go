package gateway

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func connectTo(t *testing.T, server *grpc.Server) *grpc.ClientConn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestAStrangerWhoSendsNothingIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	conn := connectTo(t, grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, caller grpc.ServerStream) error {
		return receiveWithin(time.Millisecond, caller, maxLoginBytes, &opaque{})
	})))
	stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, outlastv1.AccountService_Login_FullMethodName)
	require.NoError(t, err)
	assert.ErrorIs(t, stream.RecvMsg(&opaque{}), lateRequest.Err())
}

func TestHealthAndReflectionTakeOnlySmallRequests(t *testing.T) {
	t.Parallel()
	conn := connectTo(t, newGRPCServer(t.Context(), door{}, health.NewServer()))
	checks := healthv1.NewHealthClient(conn)
	answer, err := checks.Check(t.Context(), &healthv1.HealthCheckRequest{})
	require.NoError(t, err)
	assert.Equal(t, healthv1.HealthCheckResponse_SERVING, answer.Status)

	const tagAndLength = 3
	fitting, tooLong := strings.Repeat("x", 16<<10-tagAndLength), strings.Repeat("x", 16<<10-tagAndLength+1)
	_, err = checks.Check(t.Context(), &healthv1.HealthCheckRequest{Service: fitting})
	assert.Equal(t, codes.NotFound, status.Code(err), err)
	_, err = checks.Check(t.Context(), &healthv1.HealthCheckRequest{Service: tooLong})
	assert.ErrorIs(t, err, tooLarge(16<<10).Err())
	watch, err := checks.Watch(t.Context(), &healthv1.HealthCheckRequest{Service: tooLong})
	require.NoError(t, err)
	_, err = watch.Recv()
	assert.ErrorIs(t, err, tooLarge(16<<10).Err())

	for host, end := range map[string]error{"": io.EOF, tooLong: tooLarge(16 << 10).Err()} {
		stream, err := reflectionv1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
		require.NoError(t, err)
		request := &reflectionv1.ServerReflectionRequest{MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{}}
		require.NoError(t, stream.Send(request))
		listed, err := stream.Recv()
		require.NoError(t, err)
		assert.Contains(t, listed.String(), "outlast.v1.JobService")
		if request.Host = host; host != "" {
			_ = stream.Send(request) // The answer says why it failed, if it did.
		}
		require.NoError(t, stream.CloseSend())
		_, err = stream.Recv()
		assert.ErrorIs(t, err, end)
	}
}

package gateway

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestAStrangerWhoSendsNothingIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, caller grpc.ServerStream) error {
		return receiveWithin(time.Millisecond, caller, maxLoginBytes, &opaque{})
	}))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()

	stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, outlastv1.AccountService_Login_FullMethodName)
	require.NoError(t, err)
	assert.ErrorIs(t, stream.RecvMsg(&opaque{}), lateRequest.Err())
}

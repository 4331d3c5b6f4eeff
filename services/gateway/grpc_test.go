package gateway

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// connecting is a service to which no stream has opened by the time that its context ends.
type connecting struct{ grpc.ClientConnInterface }

func (connecting) NewStream(ctx context.Context, _ *grpc.StreamDesc, _ string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	<-ctx.Done()
	return nil, status.FromContextError(ctx.Err()).Err()
}

type patientCaller struct{ grpc.ServerStream }

func (patientCaller) Context() context.Context { return context.Background() }

func TestAStreamThatOpensAsTheGatewayStopsMayBeTriedAgain(t *testing.T) {
	life, stop := context.WithCancel(t.Context())
	stop()
	d := door{router: router{outlastv1.JobService_WatchJob_FullMethodName: connecting{}}, identify: func(context.Context) (identity, error) { return identity{rights: access.Superuser}, nil }}
	err := relayStream(life, d, outlastv1.JobService_WatchJob_FullMethodName, grpc.StreamDesc{})(nil, patientCaller{})
	require.Equal(t, codes.Unavailable, status.Code(err), err)
}

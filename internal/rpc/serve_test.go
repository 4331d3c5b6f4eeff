package rpc

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestOnlyAnApplyMayTakeMinutes(t *testing.T) {
	network := NewNetwork(nil, NewKey(), Endpoint{}, slog.New(slog.DiscardHandler))
	for method, long := range map[string]bool{outlastv1.CatalogService_Apply_FullMethodName: true, outlastv1.JobService_LaunchJob_FullMethodName: false} {
		_, err := network.serveCall(t.Context(), nil, &grpc.UnaryServerInfo{FullMethod: method}, func(ctx context.Context, _ any) (any, error) {
			deadline, ok := ctx.Deadline()
			assert.True(t, ok)
			assert.Equal(t, long, time.Until(deadline) > time.Minute, method)
			return nil, nil
		})
		require.NoError(t, err)
	}
}

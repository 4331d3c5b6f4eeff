package rpc

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/rpc/internal/direct"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// callTimeout outlasts the election of a new NATS leader.
	callTimeout = 30 * time.Second
	// applyTimeout leaves time to read each new archive whole, and to hash many passwords.
	applyTimeout  = 10 * time.Minute
	maxErrorBytes = 8 << 10
)

func (n *Network) serveCall(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
	defer n.served(info.FullMethod, false, time.Now(), &err)
	defer n.contain(info.FullMethod, &err)
	timeout := callTimeout
	if info.FullMethod == outlastv1.CatalogService_Apply_FullMethodName {
		timeout = applyTimeout
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, methodKey{}, info.FullMethod), timeout)
	defer cancel()
	response, err := handle(ctx, request)
	return response, asStatus(err)
}

func (n *Network) serveStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	defer n.served(info.FullMethod, true, time.Now(), &err)
	defer n.contain(info.FullMethod, &err)
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	if Endless(info.FullMethod) {
		defer context.AfterFunc(n.life, cancel)()
	}
	err = handle(service, streamWithContext{stream, ctx})
	if err != nil && n.Stopping() {
		return direct.ErrStopping
	}
	return asStatus(err)
}

// Endless reports whether a stream may last as long as a job or a node does. A server that stops does not wait for it.
func Endless(method string) bool {
	return slices.Contains([]string{
		clusterv1.AgentService_Synchronize_FullMethodName, outlastv1.JobService_WatchJob_FullMethodName,
		outlastv1.JobService_ReadOutput_FullMethodName, healthv1.Health_Watch_FullMethodName,
	}, method)
}

// Stopping tells a stream whose context has ended that the cause is here, not at its caller.
func (n *Network) Stopping() bool { return n.life.Err() != nil }

// asStatus counts an error with no code as passing: handlers give a code to every refusal, and what
// remains is NATS or a disk being away.
func asStatus(err error) error {
	refusal, coded := status.FromError(err)
	code, message := refusal.Code(), refusal.Message()
	switch {
	case err == nil:
		return nil
	case !coded && errors.Is(err, context.DeadlineExceeded):
		code, message = codes.Unavailable, "NATS did not answer in time, so the call may or may not have taken effect; try again"
	case !coded:
		code = codes.Unavailable
	}
	// The message travels as a header, and one that is too long breaks the connection for every caller.
	if len(message) > maxErrorBytes {
		message = message[:maxErrorBytes] + "…"
	}
	return status.Error(code, message)
}

// contain keeps a fault in one call from ending the process, and every other call with it.
func (n *Network) contain(method string, err *error) {
	if fault := recover(); fault != nil {
		n.log.Error("a call met a bug", "method", method, "panic", fault, "stack", string(debug.Stack()))
		*err = status.Error(codes.Internal, "the call met a bug in Outlast; the server's log has the details")
	}
}

type streamWithContext struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamWithContext) Context() context.Context { return s.ctx }

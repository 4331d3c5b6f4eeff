package rpc

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// callTimeout outlasts the election of a new NATS leader.
const callTimeout = 30 * time.Second

func (n *Network) serveCall(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if err := n.admit(ctx, info.FullMethod); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := handle(ctx, request)
	return response, asStatus(err)
}

func (n *Network) serveStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if err := n.admit(stream.Context(), info.FullMethod); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(n.life, cancel)()
	err := handle(service, streamWithContext{stream, ctx})
	if err != nil && n.Stopping() {
		return status.Error(codes.Unavailable, "the service is stopping; try again")
	}
	return asStatus(err)
}

// Stopping tells a stream whose context has ended that the cause is here, not at its caller.
func (n *Network) Stopping() bool { return n.life.Err() != nil }

func (n *Network) admit(ctx context.Context, method string) error {
	if strings.HasPrefix(method, "/grpc.health.") {
		return nil
	}
	return n.authenticate(ctx)
}

// asStatus counts an error with no code as passing: handlers give a code to every refusal, and what
// remains is NATS or a disk being away.
func asStatus(err error) error {
	if _, coded := status.FromError(err); coded {
		return err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return status.Error(codes.Unavailable, "NATS did not answer in time, so the call may or may not have taken effect; try again")
	}
	return status.Error(codes.Unavailable, err.Error())
}

type streamWithContext struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamWithContext) Context() context.Context { return s.ctx }

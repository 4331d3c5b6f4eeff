package gateway

import (
	"context"
	"errors"
	"io"
	"path"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
)

// passage is a way to the services, for whomever identify names.
type passage struct {
	router   router
	metrics  *callTimer
	identify func(context.Context) (identity, error)
}

func (p passage) enter(ctx context.Context, method string) (context.Context, grpc.ClientConnInterface, error) {
	ctx, _, err := p.admit(ctx, method)
	return ctx, p.router[method], err
}

// admit holds a caller against a method's route, and returns the context in which to pass the call on.
func (p passage) admit(ctx context.Context, method string) (_ context.Context, who identity, err error) {
	route, known := routes[method]
	switch {
	case !known:
		return nil, who, status.Errorf(codes.Unimplemented, "this gateway does not know %s", method)
	case route.open == strangers:
		return asStranger(ctx), who, nil
	}
	if who, err = p.identify(ctx); err != nil {
		return nil, who, err
	}
	if err := who.checkIn(route.open, "call "+path.Base(method)); err != nil {
		return nil, who, err
	}
	return who.calling(ctx), who, nil
}

func (p passage) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	done := p.metrics.begin(method)
	ctx, conn, err := p.enter(ctx, method)
	if err == nil {
		err = conn.Invoke(ctx, method, request, response, options...)
	}
	done(err)
	return err
}

func (p passage) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	// A stream that is resumed is admitted again, with the rights that its caller has by then.
	open := func() (grpc.ClientStream, error) {
		ctx, who, err := p.admit(ctx, method)
		if err != nil {
			return nil, err
		}
		if who.lasts == nil {
			return p.router[method].NewStream(ctx, desc, method, options...)
		}
		ctx, release := who.lasts(ctx)
		stream, err := p.router[method].NewStream(ctx, desc, method, options...)
		lent := &lentStream{stream, ctx, release}
		return lent, lent.end(err)
	}
	stream, err := open()
	if newRequest := resumable[method]; newRequest != nil && err == nil {
		return &resuming{ClientStream: stream, open: open, request: newRequest()}, nil
	}
	return stream, err
}

// A lentStream lasts only as long as its caller's token and roles, and says so when one of those ends it.
type lentStream struct {
	grpc.ClientStream
	ctx     context.Context
	release context.CancelFunc
}

func (s *lentStream) RecvMsg(message any) error { return s.end(s.ClientStream.RecvMsg(message)) }

func (s *lentStream) end(err error) error {
	if err == nil {
		return nil
	}
	defer s.release()
	if cause, coded := status.FromError(context.Cause(s.ctx)); coded && s.ctx.Err() != nil && !errors.Is(err, io.EOF) {
		return cause.Err()
	}
	return err
}

// Inside is the gateway for an agent in its own process, which needs no token.
type Inside struct{ grpc.ClientConnInterface }

func newInside(r router, m *callTimer) Inside {
	return Inside{passage{r, m, func(context.Context) (identity, error) { return identity{name: "agent", rights: access.Superuser}, nil }}}
}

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
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// door is the way to the services, for whomever identify names.
type door struct {
	router   router
	metrics  *callTimer
	identify func(context.Context) (identity, error)
}

// openDoor is for those outside. Their token is in the context's outgoing metadata.
func openDoor(j *journal.Journal, directory *access.Directory, r router, m *callTimer) door {
	return door{r, m, authorizer{j, directory}.identify}
}

func (d door) enter(ctx context.Context, method string) (context.Context, grpc.ClientConnInterface, error) {
	ctx, _, err := d.admit(ctx, method)
	return ctx, d.router[method], err
}

// admit holds a caller against a method's route, and returns the context in which to pass the call on.
func (d door) admit(ctx context.Context, method string) (_ context.Context, who identity, err error) {
	route, known := routes[method]
	switch {
	case !known:
		return nil, who, status.Errorf(codes.Unimplemented, "this gateway does not know %s", method)
	case route.open == strangers:
		return asStranger(ctx), who, nil
	}
	if who, err = d.identify(ctx); err != nil {
		return nil, who, err
	}
	if err := who.checkIn(route.open, "call "+path.Base(method)); err != nil {
		return nil, who, err
	}
	if method == outlastv1.AccountService_ChangePassword_FullMethodName { // Its failures count by address, as a login's do.
		return rpc.WithHops(who.calling(ctx), hopsOf(ctx)), who, nil
	}
	return who.calling(ctx), who, nil
}

func (d door) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	done := d.metrics.begin(method)
	ctx, conn, err := d.enter(ctx, method)
	if err == nil {
		err = conn.Invoke(ctx, method, request, response, options...)
	}
	done(err)
	return err
}

func (d door) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	// A stream that is resumed is admitted again, with the rights that its caller has by then.
	open := func() (grpc.ClientStream, error) {
		ctx, who, err := d.admit(ctx, method)
		if err != nil {
			return nil, err
		}
		if who.lasts == nil {
			return d.router[method].NewStream(ctx, desc, method, options...)
		}
		ctx, release := who.lasts(ctx)
		stream, err := d.router[method].NewStream(ctx, desc, method, options...)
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
	return Inside{door{r, m, func(context.Context) (identity, error) { return identity{name: "agent", rights: access.Superuser}, nil }}}
}

package gateway

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/rpc"
)

// identity is whom a token stands for.
type identity struct {
	name string
	// token is the hash of an account's, and rights are that account's.
	token  string
	rights *access.Rights
	// lasts, if set, derives the context of a stream. It ends when the caller may no longer have the stream, with a status as its cause.
	lasts func(context.Context) (context.Context, context.CancelFunc)
	// bounds is nil for an account.
	bounds *bounds
}

// bounds keep a caller to the methods of one audience. Their owners keep it to its own things, by what mark adds to the call.
type bounds struct {
	audience audience
	refusal  error
	mark     func(context.Context) context.Context
}

var errBeyondJoining = status.Error(codes.PermissionDenied, "a join token is good only for starting an agent")

func podIdentity(pod rpc.Pod) identity {
	return identity{name: "pod", bounds: &bounds{pods, rpc.ErrBeyondPod, func(ctx context.Context) context.Context { return rpc.WithPod(ctx, pod) }}}
}

func nodeIdentity(name string) identity {
	return identity{name: "node " + name, bounds: &bounds{nodes, rpc.ErrBeyondNode, func(ctx context.Context) context.Context { return rpc.WithNode(ctx, name) }}}
}

func joinIdentity(name string) identity {
	return identity{name: "join token " + name, bounds: &bounds{joinTokens, errBeyondJoining, func(ctx context.Context) context.Context { return rpc.WithJoinToken(ctx, name) }}}
}

// checkIn refuses a deed to one who is not in its audience.
func (who identity) checkIn(open audience, deed string) error {
	if who.bounds != nil {
		if open&who.bounds.audience == 0 {
			return who.bounds.refusal
		}
		return nil
	}
	allowed, may := who.rights.IsSuperuser(), "a superuser"
	switch {
	case allowed || open&accounts != 0:
		return nil
	case open&organizationAdmins != 0:
		allowed, may = len(who.rights.Organizations(access.Admin)) > 0, "an admin of a whole organization"
	case open&auditors != 0:
		allowed, may = who.rights.SeesAll(), "a superuser or a system auditor"
	case open != superusers:
		may = "an agent or a superuser"
	}
	if !allowed {
		return status.Errorf(codes.PermissionDenied, "only %s may %s; `outlast whoami` shows your roles, and a superuser can change them", may, deed)
	}
	return nil
}

// calling returns the context for a call on its behalf. That replaces the caller's own metadata, so its token goes no further.
func (who identity) calling(ctx context.Context) context.Context {
	if ctx = rpc.WithCaller(ctx, who.name); who.bounds != nil {
		return who.bounds.mark(ctx)
	}
	return access.With(rpc.WithToken(ctx, who.token), who.rights)
}

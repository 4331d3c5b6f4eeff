package gateway

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/journal"
)

var (
	errRolesUnknown = status.Error(codes.Unavailable, "your roles cannot be checked while NATS is away; try again")
	// errRolesChanged has the code after which a stream is opened again. Its owner then says whether the role that it needs is left.
	errRolesChanged = status.Error(codes.Unavailable, "your roles have changed; try again")
)

// authorizer adds an account's rights to what its token says.
type authorizer struct {
	journal   *journal.Journal
	directory *access.Directory
}

// identify judges anyone but a superuser by all that was acknowledged before the call, through whichever replica.
func (a authorizer) identify(ctx context.Context) (identity, error) {
	who, err := a.identifyAsRead(ctx)
	if err != nil || who.bounds != nil || who.rights.IsSuperuser() {
		return who, err
	}
	syncCtx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if a.journal.Sync(syncCtx) != nil {
		return identity{}, errRolesUnknown
	}
	return a.identifyAsRead(ctx)
}

func (a authorizer) identifyAsRead(ctx context.Context) (identity, error) {
	who, err := authenticate(ctx, a.journal)
	if err != nil || who.bounds != nil {
		return who, err
	}
	if who.rights, err = a.directory.Rights(ctx, who.name); err != nil {
		return identity{}, errRolesUnknown
	}
	who.lasts = func(ctx context.Context) (context.Context, context.CancelFunc) { return a.whileAllowed(ctx, who) }
	return who, nil
}

// whileAllowed derives a context that ends with an account's token, or with any of its rights.
func (a authorizer) whileAllowed(ctx context.Context, who identity) (context.Context, context.CancelFunc) {
	ctx, release := whileGood(ctx, a.journal, who.token)
	if who.name == account.Admin {
		return ctx, release
	}
	ctx, end := context.WithCancelCause(ctx)
	go func() {
		a.directory.AwaitLoss(ctx, who.name, who.rights)
		end(errRolesChanged)
	}()
	return ctx, release
}

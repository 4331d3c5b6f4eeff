package gateway

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/tokens"
)

// whileGood returns a context that ends when an account's token does, with the refusal as its cause.
func whileGood(parent context.Context, j *journal.Journal, key string) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancelCause(parent)
	tx := j.Begin()
	token := record.Tokens.Get(tx, key)
	go func() {
		waiting, terms := ctx, tokens.Terms{Login: token.GetLogin()}
		if token.GetExpires() != nil {
			var stop context.CancelFunc
			terms.Expires = token.Expires.AsTime()
			waiting, stop = context.WithDeadline(ctx, terms.Expires)
			defer stop()
		}
		if token != nil {
			// The record is never rewritten, so any change is its end.
			tx.AwaitChange(waiting, nil)
		}
		end(errEnded(terms, time.Now()))
	}()
	return ctx, func() { end(context.Canceled) }
}

func hasExpired(terms tokens.Terms, now time.Time) bool {
	return !terms.Expires.IsZero() && !now.Before(terms.Expires)
}

func errEnded(terms tokens.Terms, now time.Time) error {
	what, remedy := "token", "`outlast token create` makes another"
	if terms.Login {
		what, remedy = "login", "log in again with `outlast login`"
	}
	if hasExpired(terms, now) {
		return status.Errorf(codes.Unauthenticated, "the %s expired at %s; %s", what, terms.Expires.UTC().Format(time.RFC3339), remedy)
	}
	return status.Errorf(codes.Unauthenticated, "the %s has been revoked, or has ended with a change to its account, or is another server's; %s", what, remedy)
}

func errUnknown(token string) error {
	if terms, isAccounts := tokens.TermsOf(token); isAccounts {
		return errEnded(terms, time.Now())
	}
	if strings.HasPrefix(token, tokens.JoinPrefix) {
		return status.Error(codes.Unauthenticated, "the join token is not valid here; `outlast join-token create` makes one")
	}
	return status.Error(codes.Unauthenticated, "the token is not valid here; get one with `outlast login`, or use the file admin.token of the server's data folder")
}

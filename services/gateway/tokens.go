package gateway

import (
	"bytes"
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/tokens"
)

const syncTimeout = 15 * time.Second

func withAuthorization(ctx context.Context, values []string) context.Context {
	return metadata.NewOutgoingContext(ctx, metadata.MD{"authorization": values})
}

func authenticate(ctx context.Context, j *journal.Journal) (identity, error) {
	headers, _ := metadata.FromOutgoingContext(ctx)
	scheme, token, _ := strings.Cut(strings.Join(headers.Get("authorization"), ","), " ")
	if !strings.EqualFold(scheme, "bearer") {
		return identity{}, status.Error(codes.Unauthenticated, "the call has no token; send the header `Authorization: Bearer TOKEN`")
	}
	token = strings.TrimSpace(token)
	who, known := lookUp(j, token)
	if terms, _ := tokens.TermsOf(token); !known && !hasExpired(terms, time.Now()) {
		// Another replica may have stored it a moment ago.
		syncCtx, cancel := context.WithTimeout(ctx, syncTimeout)
		defer cancel()
		if err := j.Sync(syncCtx); err != nil {
			return identity{}, status.Error(codes.Unavailable, "the token cannot be checked while NATS is away; try again")
		}
		who, known = lookUp(j, token)
	}
	if !known {
		return identity{}, errUnknown(token)
	}
	return who, nil
}

func lookUp(j *journal.Journal, token string) (who identity, known bool) {
	key := tokens.Key(token)
	if found := record.Tokens.Get(j, key); found != nil {
		return identity{name: found.Name, token: key}, found.Expires == nil || time.Now().Before(found.Expires.AsTime())
	}
	hash := tokens.Hash(token)
	if node := tokens.NodeOf(token); node != "" {
		return nodeIdentity(node), tokens.Has(record.Identities.Get(j, node).GetTokenHashes(), hash)
	}
	if id := tokens.JobOf(token); id != 0 {
		pass := record.Passes.Get(j, id)
		return podIdentity(rpc.Pod{Job: id, Attempt: pass.GetAttemptId()}), tokens.Has(pass.GetTokenHashes(), hash)
	}
	for name, join := range record.JoinTokens.All(j) {
		if bytes.Equal(join.Hash, hash) {
			return joinIdentity(name), true
		}
	}
	return identity{}, false
}

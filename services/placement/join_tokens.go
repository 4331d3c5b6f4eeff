package placement

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/tokens"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// maxJoinTokens bounds the gateway's search for one.
	maxJoinTokens    = 1000
	usualJoinSeconds = 24 * 60 * 60
)

type joinTokenServer struct {
	outlastv1.UnimplementedJoinTokenServiceServer
	journal *journal.Journal
}

func (s *joinTokenServer) CreateJoinToken(ctx context.Context, request *outlastv1.CreateJoinTokenRequest) (*outlastv1.CreateJoinTokenResponse, error) {
	if badName(request.Name) || len(request.Groups) > maxGroups || slices.ContainsFunc(request.Groups, badName) || request.GetLifetime() < 0 {
		return nil, status.Errorf(codes.InvalidArgument,
			"a join token has at most %d groups, names of 1 to %d bytes, and a lifetime that is not negative", maxGroups, maxNameBytes)
	}
	now, token := time.Now(), tokens.New(tokens.JoinPrefix)
	terms := &outlastv1.JoinToken{Name: request.Name, Groups: request.Groups, Created: timestamppb.New(now), CreatedBy: rpc.Caller(ctx)}
	if seconds := *cmp.Or(request.Lifetime, new(int32(usualJoinSeconds))); seconds > 0 {
		terms.Expires = timestamppb.New(now.Add(time.Duration(seconds) * time.Second))
	}
	return &outlastv1.CreateJoinTokenResponse{JoinToken: terms, Secret: token}, s.journal.Update(ctx, func(tx *journal.Tx) error {
		if tokens.Spent(record.JoinTokens.Get(tx, request.Name).GetTerms(), now) == "" {
			return status.Errorf(codes.AlreadyExists, "there is a join token named %q; revoke it, or choose another name", request.Name)
		}
		count := 0
		for name, other := range record.JoinTokens.All(s.journal) {
			// One that expired stays a while, so that an agent that has it is told so.
			if expires := other.Terms.Expires; expires == nil || now.Sub(expires.AsTime()) < 24*time.Hour {
				count++
			} else if record.JoinTokens.Get(tx, name) == other {
				record.JoinTokens.Delete(tx, name)
			}
		}
		if count >= maxJoinTokens && record.JoinTokens.Get(tx, request.Name) == nil {
			return status.Errorf(codes.ResourceExhausted, "there are %d join tokens, which is the limit; use the name of one that is revoked or has expired", count)
		}
		record.JoinTokens.Put(tx, request.Name, &storev1.JoinToken{Hash: tokens.Hash(token), Terms: terms})
		return nil
	})
}

func (s *joinTokenServer) ListJoinTokens(ctx context.Context, _ *outlastv1.ListJoinTokensRequest) (*outlastv1.ListJoinTokensResponse, error) {
	err := s.journal.Sync(ctx)
	response := &outlastv1.ListJoinTokensResponse{}
	for _, join := range record.JoinTokens.All(s.journal) {
		response.JoinTokens = append(response.JoinTokens, join.Terms)
	}
	slices.SortFunc(response.JoinTokens, func(a, b *outlastv1.JoinToken) int { return cmp.Compare(a.Name, b.Name) })
	return response, err
}

func (s *joinTokenServer) RevokeJoinToken(ctx context.Context, request *outlastv1.RevokeJoinTokenRequest) (*outlastv1.RevokeJoinTokenResponse, error) {
	response := &outlastv1.RevokeJoinTokenResponse{}
	return response, s.journal.Update(ctx, func(tx *journal.Tx) error {
		join := record.JoinTokens.Edit(tx, request.Name)
		if join == nil {
			return status.Errorf(codes.NotFound, "there is no join token %.300q; `outlast join-token list` shows them", request.Name)
		}
		join.Terms.Revoked, response.JoinToken = true, join.Terms
		record.JoinTokens.Put(tx, request.Name, join)
		return nil
	})
}

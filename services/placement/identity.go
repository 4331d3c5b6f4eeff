package placement

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/tokens"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func errRevoked(node string) error {
	return status.Errorf(codes.PermissionDenied, "node %s has been revoked; `outlast node forget %[1]s` lets it enrol again", node)
}

func (s *agentServer) Enrol(ctx context.Context, request *clusterv1.EnrolRequest) (*clusterv1.EnrolResponse, error) {
	if badName(request.Node) || len(request.TokenHash) != sha256.Size {
		return nil, status.Errorf(codes.InvalidArgument, "an agent needs a token's hash, and a name of 1 to %d bytes", maxNameBytes)
	}
	err := s.journal.Update(ctx, func(tx *journal.Tx) error {
		identity := record.Identities.Edit(tx, request.Node)
		if identity.GetRevoked() {
			return errRevoked(request.Node)
		}
		if tokens.Has(identity.GetTokenHashes(), request.TokenHash) {
			return nil
		}
		if name := rpc.CallingJoinToken(ctx); name != "" {
			join := record.JoinTokens.Get(tx, name)
			if spent := tokens.Spent(join.GetTerms(), time.Now()); spent != "" {
				return status.Errorf(codes.PermissionDenied, "the join token %q %s; make another with `outlast join-token create`", name, spent)
			}
			if identity == nil && record.Nodes.Get(tx, request.Node) == nil {
				if identity = (&storev1.Identity{Groups: join.Terms.Groups}); request.Shared {
					identity.SharedWith = join.Hash
				}
			} else if !bytes.Equal(identity.GetSharedWith(), join.Hash) {
				return status.Errorf(codes.PermissionDenied,
					"another agent has enrolled as node %s; choose another --name or, if this one replaces it, run `outlast node forget %[1]s`", request.Node)
			}
		}
		identity = cmp.Or(identity, &storev1.Identity{})
		identity.TokenHashes = tokens.Add(identity.TokenHashes, request.TokenHash)
		record.Identities.Put(tx, request.Node, identity)
		return nil
	})
	if err == nil {
		s.log.Info("node enrolled", "node", request.Node, "by", rpc.Caller(ctx))
	}
	return &clusterv1.EnrolResponse{}, err
}

// admit keeps a node's token to its own name and groups.
func admit(ctx context.Context, tx *journal.Tx, hello *clusterv1.Hello) error {
	if err := rpc.PermitNode(ctx, hello.Node); err != nil || rpc.CallingNode(ctx) == "" {
		return err
	}
	// The gateway may have yet to read that the token is no longer good.
	identity := record.Identities.Get(tx, hello.Node)
	if len(identity.GetTokenHashes()) == 0 {
		return status.Errorf(codes.Unauthenticated, "node %s is no longer enrolled", hello.Node)
	}
	for _, group := range hello.Groups {
		if len(identity.Groups) > 0 && !slices.Contains(identity.Groups, group) {
			return status.Errorf(codes.PermissionDenied, "node %s may not join the group %q, as its join token was for %s; give --group",
				hello.Node, group, english.WordSeries(identity.Groups, "and"))
		}
	}
	return nil
}

func (s *nodeServer) RevokeNode(ctx context.Context, request *outlastv1.RevokeNodeRequest) (*outlastv1.RevokeNodeResponse, error) {
	return &outlastv1.RevokeNodeResponse{}, s.view.journal.Update(ctx, func(tx *journal.Tx) error {
		identity, node := record.Identities.Edit(tx, request.Name), record.Nodes.Get(tx, request.Name)
		switch {
		case identity == nil && node == nil:
			return noSuchNode(request.Name)
		case identity == nil:
			return status.Errorf(codes.FailedPrecondition, "node %s has no token of its own to revoke; `outlast node drain %[1]s` keeps jobs off it", request.Name)
		}
		identity.TokenHashes, identity.Revoked = nil, true
		record.Identities.Put(tx, request.Name, identity)
		// This ends its stream.
		cluster.MarkUnreachable(tx, request.Name, node.GetConnectionId())
		return nil
	})
}

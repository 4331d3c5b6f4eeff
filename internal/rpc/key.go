package rpc

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/cluster"
)

const keyHeader = "outlast-replica-key"

// Key shows that a call comes from a replica. Each process makes its own and announces its hash, so
// only those who can reach NATS can call a service directly.
type Key string

// NewKey makes a random key.
func NewKey() Key { return Key(rand.Text()) }

// Hash is what the process announces.
func (k Key) Hash() []byte {
	sum := sha256.Sum256([]byte(k))
	return sum[:]
}

// GetRequestMetadata puts the key on each call.
func (k Key) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{keyHeader: string(k)}, nil
}

// RequireTransportSecurity completes credentials.PerRPCCredentials.
func (Key) RequireTransportSecurity() bool { return false }

// patience is how long a call waits for a replica that has not been heard of: a few heartbeats.
const patience = 3 * time.Second

// waitUntil reports whether the view of the replicas came to satisfy holds in time.
func (n *Network) waitUntil(ctx context.Context, holds func([]cluster.Member) bool) bool {
	var deadline <-chan time.Time
	for {
		members, changed := n.members.All()
		if holds(members) {
			return true
		}
		if deadline == nil {
			deadline = time.After(patience)
		}
		select {
		case <-changed:
		case <-deadline:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func (n *Network) admitCall(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if err := n.admit(ctx, info.FullMethod); err != nil {
		return nil, err
	}
	return handle(ctx, request)
}

func (n *Network) admitStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if err := n.admit(stream.Context(), info.FullMethod); err != nil {
		return err
	}
	return handle(service, stream)
}

func (n *Network) admit(ctx context.Context, method string) error {
	if strings.HasPrefix(method, "/grpc.health.") {
		return nil
	}
	key := Key(header(ctx, keyHeader))
	if key == "" {
		return status.Error(codes.Unauthenticated, "this port serves only Outlast's own services; call a gateway")
	}
	hash := key.Hash()
	announced := func(members []cluster.Member) bool {
		return slices.ContainsFunc(members, func(member cluster.Member) bool { return bytes.Equal(member.KeyHash, hash) })
	}
	if key != n.key && !n.waitUntil(ctx, announced) {
		// Not UNAUTHENTICATED: a gateway that is cut off from NATS would pass that on as a wrong token.
		return status.Error(codes.Unavailable, "the calling replica has not announced itself on NATS")
	}
	return nil
}

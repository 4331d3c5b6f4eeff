package rpc

import (
	"context"

	"google.golang.org/grpc/metadata"
)

const (
	tokenHeader = "outlast-token"
	hopHeader   = "outlast-hop-bin"
)

// WithToken follows WithCaller, and gives the hash of an account's token.
func WithToken(ctx context.Context, hash string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, tokenHeader, hash)
}

// CallingToken returns that hash, or "".
func CallingToken(ctx context.Context) string { return header(ctx, tokenHeader) }

// WithHops follows WithCaller, for a call without a token. It gives the addresses that the call has come by, of which
// the gateway has seen only the last itself.
func WithHops(ctx context.Context, hops []string) context.Context {
	for _, hop := range hops {
		ctx = metadata.AppendToOutgoingContext(ctx, hopHeader, hop)
	}
	return ctx
}

// CallingHops returns those addresses.
func CallingHops(ctx context.Context) []string {
	return metadata.ValueFromIncomingContext(ctx, hopHeader)
}

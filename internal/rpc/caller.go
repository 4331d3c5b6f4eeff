// Package rpc carries gRPC calls between services: in memory under `outlast up`, and otherwise over
// TCP to whichever replicas have announced themselves.
package rpc

import (
	"context"

	"google.golang.org/grpc/metadata"
)

// MaxMessageBytes leaves room for the largest manifest, with the line of each field.
const MaxMessageBytes = 64 << 20

const callerHeader = "outlast-caller-bin"

// WithCaller names whom the gateway makes a call for.
func WithCaller(ctx context.Context, name string) context.Context {
	return metadata.NewOutgoingContext(ctx, metadata.Pairs(callerHeader, name))
}

// Caller returns whom the call being served is made for.
func Caller(ctx context.Context) string { return header(ctx, callerHeader) }

type methodKey struct{}

// Method returns the full name of the unary call being served, or "".
func Method(ctx context.Context) string {
	method, _ := ctx.Value(methodKey{}).(string)
	return method
}

func header(ctx context.Context, name string) string {
	if values := metadata.ValueFromIncomingContext(ctx, name); len(values) > 0 {
		return values[0]
	}
	return ""
}

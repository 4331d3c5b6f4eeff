package rpc

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	nodeHeader = "outlast-node-bin"
	joinHeader = "outlast-join-bin"
)

// WithNode follows WithCaller, for a caller that may act for one node only.
func WithNode(ctx context.Context, node string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, nodeHeader, node)
}

// CallingNode returns the node whose token made the call being served, or "".
func CallingNode(ctx context.Context) string { return header(ctx, nodeHeader) }

// ErrBeyondNode refuses a node what is not its own.
var ErrBeyondNode = status.Error(codes.PermissionDenied, "a node's token is good only for running that node's jobs")

// PermitNode refuses a node that calls about another.
func PermitNode(ctx context.Context, node string) error {
	if calling := CallingNode(ctx); calling != "" && calling != node {
		return ErrBeyondNode
	}
	return nil
}

// WithJoinToken follows WithCaller, for a caller that may only enrol.
func WithJoinToken(ctx context.Context, name string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, joinHeader, name)
}

// CallingJoinToken returns the name of the join token that made the call being served, or "".
func CallingJoinToken(ctx context.Context) string { return header(ctx, joinHeader) }

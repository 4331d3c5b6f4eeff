package rpc

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const podHeader = "outlast-pod"

// Pod is a caller that may act for one attempt only.
type Pod struct {
	Job     int64
	Attempt string
}

// WithPod follows WithCaller.
func WithPod(ctx context.Context, pod Pod) context.Context {
	return metadata.AppendToOutgoingContext(ctx, podHeader, fmt.Sprintf("%d %s", pod.Job, pod.Attempt))
}

// CallingPod reports whether the call being served is a pod's.
func CallingPod(ctx context.Context) (pod Pod, isPod bool) {
	text := header(ctx, podHeader)
	if text != "" {
		_, _ = fmt.Sscan(text, &pod.Job, &pod.Attempt) // What is left empty matches no attempt.
	}
	return pod, text != ""
}

// ErrBeyondPod refuses a pod what is not its own.
var ErrBeyondPod = status.Error(codes.PermissionDenied, "a pod's token is good only for running its own job")

// PermitPod refuses a pod that calls about another attempt.
func PermitPod(ctx context.Context, job int64, attempt string) error {
	if pod, isPod := CallingPod(ctx); isPod && pod != (Pod{job, attempt}) {
		return ErrBeyondPod
	}
	return nil
}

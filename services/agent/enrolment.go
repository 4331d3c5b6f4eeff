//go:build linux

package agent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/tokens"
)

// enrolment is a connection whose calls carry the node's own token. Whenever the server does not know that token, it
// enrols with the one that the agent was given.
type enrolment struct {
	given   grpc.ClientConnInterface
	request *clusterv1.EnrolRequest
	token   string

	mu      sync.Mutex
	unknown bool
}

// newEnrolment makes a token if the one that was kept is not this node's.
func newEnrolment(given grpc.ClientConnInterface, node, kept string, shared bool) *enrolment {
	e := &enrolment{given: given, token: kept, unknown: tokens.NodeOf(kept) != node}
	if e.unknown {
		e.token = tokens.ForNode(node)
	}
	e.request = &clusterv1.EnrolRequest{Node: node, TokenHash: tokens.Hash(e.token), Shared: shared}
	return e
}

func (e *enrolment) authorize(ctx context.Context) (context.Context, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.unknown {
		if _, err := clusterv1.NewAgentServiceClient(e.given).Enrol(ctx, e.request); status.Code(err) == codes.Unauthenticated {
			return nil, status.Errorf(codes.Unauthenticated, "node %s is new to it, or was revoked or forgotten, and cannot enrol: %s", e.request.Node, status.Convert(err).Message())
		} else if err != nil {
			return nil, err
		}
		e.unknown = false
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+e.token), nil
}

// hear turns a refusal of the node's token into a passing failure. The next call enrols, and is refused if that is final.
func (e *enrolment) hear(err error) error {
	if status.Code(err) != codes.Unauthenticated {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unknown = true
	return status.Error(codes.Unavailable, "it does not know this node's token, so the agent enrols again")
}

func (e *enrolment) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	ctx, err := e.authorize(ctx)
	if err != nil {
		return err
	}
	return e.hear(e.given.Invoke(ctx, method, request, response, options...))
}

func (e *enrolment) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	ctx, err := e.authorize(ctx)
	if err != nil {
		return nil, err
	}
	stream, err := e.given.NewStream(ctx, desc, method, options...)
	return enrolledStream{stream, e}, err
}

type enrolledStream struct {
	grpc.ClientStream
	enrolment *enrolment
}

func (s enrolledStream) RecvMsg(message any) error {
	return s.enrolment.hear(s.ClientStream.RecvMsg(message))
}

// enrolOnDemand stores a new token before it is first shown, so that a crash cannot leave the name taken by a lost one.
func (a *agent) enrolOnDemand() error {
	kept, err := os.ReadFile(a.data.tokenFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var own string
	for token := range strings.FieldsSeq(string(kept)) {
		if tokens.NodeOf(token) == a.config.Name {
			own = token
		}
	}
	e := newEnrolment(a.server.gateway, a.config.Name, own, false)
	a.server.callThrough(e)
	if !e.unknown {
		return nil
	}
	// Those of other names stay, or one start with a wrong --name would lock the node out.
	return writeDurably(a.data.tokenFile(), e.token+"\n"+string(kept))
}

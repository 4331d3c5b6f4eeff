package gateway

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// opaque carries any message unread: all its fields are unknown to it, and those survive.
type opaque = emptypb.Empty

func newOpaque() proto.Message { return &opaque{} }

// newGRPCServer passes every method of services through the door. Its endless streams end with life.
func newGRPCServer(life context.Context, d door, checks *health.Server) *grpc.Server {
	server := grpc.NewServer(rpc.ServerOptions()...)
	for _, offered := range services {
		relay := &grpc.ServiceDesc{ServiceName: offered.ServiceName, Metadata: offered.Metadata}
		for _, method := range offered.Methods {
			// As a stream, its request is not read until its token has been checked.
			relay.Streams = append(relay.Streams, grpc.StreamDesc{
				StreamName: method.MethodName,
				Handler:    relayCall(d, "/"+offered.ServiceName+"/"+method.MethodName),
			})
		}
		for _, stream := range offered.Streams {
			stream.Handler = relayStream(life, d, "/"+offered.ServiceName+"/"+stream.StreamName, stream)
			relay.Streams = append(relay.Streams, stream)
		}
		server.RegisterService(relay, nil)
	}
	// These two say nothing that the published protos do not, so they need no token.
	healthv1.RegisterHealthServer(bounded{server}, checks)
	reflection.Register(bounded{server})
	return server
}

func passAuthorization(ctx context.Context) context.Context {
	return withAuthorization(ctx, metadata.ValueFromIncomingContext(ctx, "authorization"))
}

func relayCall(d door, method string) grpc.StreamHandler {
	return func(_ any, caller grpc.ServerStream) (err error) {
		done := d.metrics.begin(method)
		defer func() { done(err) }()
		ctx, owner, err := d.enter(passAuthorization(caller.Context()), method)
		if err != nil {
			return err
		}
		request, response := &opaque{}, &opaque{}
		if err := receiveRequest(caller, method, request); err != nil {
			return err
		}
		if err := owner.Invoke(ctx, method, request, response); err != nil {
			return err
		}
		return caller.SendMsg(response)
	}
}

func relayStream(life context.Context, d door, method string, desc grpc.StreamDesc) grpc.StreamHandler {
	return func(_ any, caller grpc.ServerStream) (err error) {
		defer func() {
			if err != nil && life.Err() != nil {
				err = errStopping
			}
		}()
		ctx, cancel := context.WithCancel(passAuthorization(caller.Context()))
		defer cancel()
		if rpc.Endless(method) {
			defer context.AfterFunc(life, cancel)()
		}
		owner, err := d.NewStream(ctx, &desc, method)
		if err != nil {
			return err
		}
		go func() {
			// If sending fails, the owner's answer says why.
			if sendErr, receiveErr := pump(caller, owner, newOpaque); errors.Is(receiveErr, io.EOF) {
				_ = owner.CloseSend()
			} else if !errors.Is(sendErr, io.EOF) {
				cancel()
			}
		}()
		newAnswer := newOpaque
		if method == outlastv1.JobService_ReadOutput_FullMethodName { // To resume it, its bytes are counted.
			newAnswer = func() proto.Message { return &outlastv1.ReadOutputResponse{} }
		}
		sendErr, receiveErr := pump(owner, caller, newAnswer)
		switch {
		case errors.Is(receiveErr, io.EOF):
			return nil
		case sendErr != nil:
			return sendErr
		default:
			return receiveErr
		}
	}
}

type messageStream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

// pump copies messages until one side fails.
func pump(from, to messageStream, newMessage func() proto.Message) (sendErr, receiveErr error) {
	for {
		message := newMessage()
		if err := from.RecvMsg(message); err != nil {
			return nil, err
		}
		if err := to.SendMsg(message); err != nil {
			return err, nil
		}
	}
}

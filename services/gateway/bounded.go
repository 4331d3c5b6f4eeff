package gateway

import (
	"encoding/binary"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

var errUnreadable = status.Error(codes.InvalidArgument, "the request cannot be read; send one message, uncompressed")

// framed is what gRPC's server reads messages from. Its own limit is one for all methods, so a smaller one has to look at
// a message's length here. A test fails if a release of gRPC no longer has these.
type framed interface {
	ReadMessageHeader(header []byte) error
	Read(length int) (mem.BufferSlice, error)
}

// receiveRequest reads the one request of a gRPC call.
func receiveRequest(caller grpc.ServerStream, method string, request proto.Message) error {
	limit, limited := strangersLimits[method]
	if !limited {
		return caller.RecvMsg(request)
	}
	return receiveWithin(deliveryTimeout, caller, limit, request)
}

// receiveWithin may leave a read under way, which ends with the call.
func receiveWithin(timeout time.Duration, caller grpc.ServerStream, limit int, request proto.Message) error {
	received := make(chan error, 1)
	go func() { received <- receiveUpTo(caller, limit, request) }()
	select {
	case err := <-received:
		if errors.Is(err, io.EOF) {
			return errUnreadable
		}
		return err
	case <-time.After(timeout):
		return lateRequest.Err()
	}
}

// receiveUpTo refuses a request by its length, before it has arrived. At the end of a stream it gives io.EOF.
func receiveUpTo(caller grpc.ServerStream, limit int, request proto.Message) error {
	stream, ok := grpc.ServerTransportStreamFromContext(caller.Context()).(framed)
	if !ok {
		return status.Error(codes.Internal, "this build cannot bound a request without a token; use REST")
	}
	var header [5]byte
	if err := stream.ReadMessageHeader(header[:]); errors.Is(err, io.EOF) {
		return io.EOF
	} else if err != nil || header[0] != 0 {
		return errUnreadable
	}
	length := int64(binary.BigEndian.Uint32(header[1:]))
	if length > int64(limit) {
		return tooLarge(limit).Err()
	}
	data, err := stream.Read(int(length))
	defer data.Free()
	if err != nil || proto.Unmarshal(data.Materialize(), request) != nil {
		return errUnreadable
	}
	return nil
}

// bounded is a server whose services take no token, and so only small requests.
type bounded struct{ *grpc.Server }

// RegisterService makes each method a stream, as gRPC reads any other request whole before a handler sees it.
func (b bounded) RegisterService(desc *grpc.ServiceDesc, service any) {
	own := *desc
	own.Methods, own.Streams = nil, nil
	for _, method := range desc.Methods {
		own.Streams = append(own.Streams, grpc.StreamDesc{StreamName: method.MethodName, Handler: func(service any, caller grpc.ServerStream) error {
			receive := func(request any) error {
				return receiveWithin(deliveryTimeout, caller, maxLoginBytes, request.(proto.Message))
			}
			answer, err := method.Handler(service, caller.Context(), receive, nil)
			if err != nil {
				return err
			}
			return caller.SendMsg(answer)
		}})
	}
	for _, stream := range desc.Streams {
		handle := stream.Handler
		stream.Handler = func(service any, caller grpc.ServerStream) error { return handle(service, boundedStream{caller}) }
		own.Streams = append(own.Streams, stream)
	}
	b.Server.RegisterService(&own, service)
}

type boundedStream struct{ grpc.ServerStream }

func (s boundedStream) RecvMsg(request any) error {
	return receiveUpTo(s.ServerStream, maxLoginBytes, request.(proto.Message))
}

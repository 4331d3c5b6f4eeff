package gateway

import (
	"encoding/binary"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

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
		return err
	case <-time.After(timeout):
		return lateRequest.Err()
	}
}

// receiveUpTo refuses a request by its length, before it has arrived.
func receiveUpTo(caller grpc.ServerStream, limit int, request proto.Message) error {
	stream, ok := grpc.ServerTransportStreamFromContext(caller.Context()).(framed)
	if !ok {
		return status.Error(codes.Internal, "this build cannot bound a request without a token; use REST")
	}
	unreadable := status.Error(codes.InvalidArgument, "the request cannot be read; send one message, uncompressed")
	var header [5]byte
	if stream.ReadMessageHeader(header[:]) != nil || header[0] != 0 {
		return unreadable
	}
	length := int64(binary.BigEndian.Uint32(header[1:]))
	if length > int64(limit) {
		return tooLarge(limit).Err()
	}
	data, err := stream.Read(int(length))
	defer data.Free()
	if err != nil || proto.Unmarshal(data.Materialize(), request) != nil {
		return unreadable
	}
	return nil
}

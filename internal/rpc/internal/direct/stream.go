package direct

import (
	"cmp"
	"context"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// window is how many messages a sender may be ahead of its receiver.
const window = 4

// NewStream runs the handler on a goroutine of its own.
func (s *Server) NewStream(caller context.Context, desc *grpc.StreamDesc, method string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	ctx, leave, err := s.enter(caller)
	if err != nil {
		return nil, err
	}
	h, known := s.streams[method]
	if !known {
		leave()
		return nil, unknown(method)
	}
	served := &serverStream{ctx: ctx, requests: make(chan []byte, window), answers: make(chan []byte, window)}
	client := &clientStream{ctx: caller, served: served, oneAnswer: !desc.ServerStreams, ended: make(chan struct{})}
	info := &grpc.StreamServerInfo{FullMethod: method, IsClientStream: desc.ClientStreams, IsServerStream: desc.ServerStreams}
	go func() {
		defer leave()
		if err := s.interceptStream(h.service, served, info, h.handle); err != nil {
			client.failure = s.failure(caller, err)
		}
		close(client.ended)
	}()
	return client, nil
}

// serverStream leaves out headers and trailers, which no service sends.
type serverStream struct {
	grpc.ServerStream
	ctx               context.Context
	requests, answers chan []byte
}

func (s *serverStream) Context() context.Context { return s.ctx }

func (s *serverStream) SendMsg(message any) error {
	data, err := encode(nil, message)
	if err != nil {
		return err
	}
	select {
	case s.answers <- data:
		return nil
	case <-s.ctx.Done():
		return status.FromContextError(s.ctx.Err()).Err()
	}
}

func (s *serverStream) RecvMsg(message any) error {
	select {
	case data, open := <-s.requests:
		if !open {
			return io.EOF
		}
		return decode(data, message)
	case <-s.ctx.Done():
		return status.FromContextError(s.ctx.Err()).Err()
	}
}

type clientStream struct {
	ctx       context.Context
	served    *serverStream
	oneAnswer bool
	closing   sync.Once
	// failure is set before ended is closed.
	failure error
	ended   chan struct{}
}

func (c *clientStream) Context() context.Context   { return c.ctx }
func (*clientStream) Header() (metadata.MD, error) { return metadata.MD{}, nil }
func (*clientStream) Trailer() metadata.MD         { return metadata.MD{} }

// SendMsg fails with io.EOF once the stream is over. RecvMsg then says why.
func (c *clientStream) SendMsg(message any) error {
	data, err := encode(nil, message)
	if err != nil {
		return err
	}
	select {
	case c.served.requests <- data:
		return nil
	case <-c.served.ctx.Done():
		return io.EOF
	}
}

func (c *clientStream) CloseSend() error {
	c.closing.Do(func() { close(c.served.requests) })
	return nil
}

func (c *clientStream) RecvMsg(message any) error {
	// A single answer counts only if the handler goes on to succeed.
	answers := c.served.answers
	if c.oneAnswer {
		answers = nil
	}
	select {
	case data := <-answers:
		return decode(data, message)
	case <-c.ctx.Done():
		return status.FromContextError(c.ctx.Err()).Err()
	case <-c.ended:
	}
	if len(c.served.answers) == 0 || c.oneAnswer && c.failure != nil {
		return cmp.Or(c.failure, io.EOF)
	}
	return decode(<-c.served.answers, message)
}

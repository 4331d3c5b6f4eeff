// Package direct carries gRPC calls within one process. Handlers get the same metadata and encoded messages
// as over a connection, and share no memory with their callers, but a call pays for no HTTP/2.
package direct

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// ErrStopping is what a caller gets of a call that the server's stop cut short.
var ErrStopping = status.Error(codes.Unavailable, "the service is stopping; try again")

// Server is both where services register, and the connection to them.
type Server struct {
	interceptCall   grpc.UnaryServerInterceptor
	interceptStream grpc.StreamServerInterceptor
	calls           map[string]handler[grpc.MethodHandler]
	streams         map[string]handler[grpc.StreamHandler]

	started chan struct{}
	// life ends the calls that outlast the grace of a stop.
	life context.Context
	end  context.CancelFunc

	mu       sync.Mutex
	stopping bool
	inFlight sync.WaitGroup
}

type handler[H grpc.MethodHandler | grpc.StreamHandler] struct {
	service any
	handle  H
}

// NewServer holds its calls until Start.
func NewServer(interceptCall grpc.UnaryServerInterceptor, interceptStream grpc.StreamServerInterceptor) *Server {
	s := &Server{
		interceptCall: interceptCall, interceptStream: interceptStream, started: make(chan struct{}),
		calls: map[string]handler[grpc.MethodHandler]{}, streams: map[string]handler[grpc.StreamHandler]{},
	}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// RegisterService must come before Start.
func (s *Server) RegisterService(desc *grpc.ServiceDesc, service any) {
	prefix := "/" + desc.ServiceName + "/"
	for _, method := range desc.Methods {
		s.calls[prefix+method.MethodName] = handler[grpc.MethodHandler]{service, method.Handler}
	}
	for _, stream := range desc.Streams {
		s.streams[prefix+stream.StreamName] = handler[grpc.StreamHandler]{service, stream.Handler}
	}
}

// Start begins to serve.
func (s *Server) Start() { close(s.started) }

// Stop takes no new call, and gives those in flight so long to finish.
func (s *Server) Stop(grace time.Duration) {
	s.mu.Lock()
	s.stopping = true
	s.mu.Unlock()
	defer time.AfterFunc(grace, s.end).Stop()
	s.inFlight.Wait()
}

// Invoke runs the handler on the caller's goroutine.
func (s *Server) Invoke(caller context.Context, method string, request, response any, _ ...grpc.CallOption) error {
	ctx, leave, err := s.enter(caller)
	if err != nil {
		return err
	}
	defer leave()
	h, known := s.calls[method]
	if !known {
		return unknown(method)
	}
	answer, err := h.handle(h.service, ctx, func(received any) error { return transfer(request, received) }, s.interceptCall)
	if err != nil {
		return s.failure(caller, err)
	}
	return transfer(answer, response)
}

// enter returns the handler's context, in which the caller's outgoing metadata is the only incoming one.
func (s *Server) enter(caller context.Context) (ctx context.Context, leave func(), err error) {
	select {
	case <-s.started:
	case <-caller.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping || caller.Err() != nil {
		return nil, nil, s.failure(caller, ErrStopping)
	}
	s.inFlight.Add(1)
	sent, _ := metadata.FromOutgoingContext(caller)
	ctx, cancel := context.WithCancel(metadata.NewIncomingContext(metadata.NewOutgoingContext(caller, nil), sent))
	release := context.AfterFunc(s.life, cancel)
	return ctx, func() {
		release()
		cancel()
		s.inFlight.Done()
	}, nil
}

// failure is what the caller would hear over a connection, where it does not wait for the handler's word once either side has left.
func (s *Server) failure(caller context.Context, err error) error {
	switch {
	case caller.Err() != nil:
		return status.FromContextError(caller.Err()).Err()
	case s.life.Err() != nil:
		return ErrStopping
	}
	return err
}

func unknown(method string) error {
	return status.Errorf(codes.Unimplemented, "this service does not know %s", method)
}

// spareBuffers keeps a flood of output from making as much garbage again.
var spareBuffers = sync.Pool{New: func() any { return new([]byte) }}

func transfer(from, to any) (err error) {
	buffer := spareBuffers.Get().(*[]byte)
	defer spareBuffers.Put(buffer)
	if *buffer, err = encode((*buffer)[:0], from); err != nil {
		return err
	}
	return decode(*buffer, to)
}

func encode(buffer []byte, message any) ([]byte, error) {
	data, err := proto.MarshalOptions{}.MarshalAppend(buffer, message.(proto.Message))
	if err != nil {
		return nil, status.Errorf(codes.Internal, "a message cannot be encoded: %v", err)
	}
	return data, nil
}

func decode(data []byte, message any) error {
	if err := proto.Unmarshal(data, message.(proto.Message)); err != nil {
		return status.Errorf(codes.Internal, "a message cannot be read: %v", err)
	}
	return nil
}

package gateway

import (
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// resumable gives the request of each stream that another replica can go on with.
var resumable = map[string]func() proto.Message{
	outlastv1.JobService_WatchJob_FullMethodName:   func() proto.Message { return &outlastv1.WatchJobRequest{} },
	outlastv1.JobService_ReadOutput_FullMethodName: func() proto.Message { return &outlastv1.ReadOutputRequest{} },
}

// A stream is opened again at most so often in so short a time. After that, its caller hears of the trouble.
const maxResumes, resumeWindow = 3, time.Second

// resuming hides from its caller that the replica behind a stream has stopped.
type resuming struct {
	grpc.ClientStream
	open func() (grpc.ClientStream, error)

	// mu guards the request, which is sent from one goroutine and sent again from another.
	mu      sync.Mutex
	request proto.Message
	sent    bool
}

func (r *resuming) SendMsg(message any) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	data, err := proto.Marshal(message.(proto.Message))
	if err == nil {
		err = proto.Unmarshal(data, r.request)
	}
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "the request cannot be read: %v", err)
	}
	r.sent = true
	return r.ClientStream.SendMsg(message)
}

func (r *resuming) CloseSend() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ClientStream.CloseSend()
}

func (r *resuming) RecvMsg(message any) error {
	for resumes := 1; ; resumes++ {
		began := time.Now()
		err := r.ClientStream.RecvMsg(message)
		if err == nil {
			r.advance(message)
		}
		if time.Since(began) > resumeWindow {
			resumes = 1
		}
		if status.Code(err) != codes.Unavailable || resumes > maxResumes || !r.reopen() {
			return err
		}
	}
}

func (r *resuming) advance(message any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if output, ok := message.(*outlastv1.ReadOutputResponse); ok {
		r.request.(*outlastv1.ReadOutputRequest).Offset += int64(len(output.Data))
	}
}

func (r *resuming) reopen() (reopened bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sent {
		return false
	}
	stream, err := r.open()
	if err != nil {
		return false
	}
	// If sending fails, the answer says why.
	_, _ = stream.SendMsg(proto.Clone(r.request)), stream.CloseSend()
	r.ClientStream = stream
	return true
}

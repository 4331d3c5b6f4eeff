package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Launch makes exactly one job, however often it has to ask. It gives a request an id if it has none.
//
// Launch, Wait and Follow try again while Outlast is UNAVAILABLE, until ctx ends.
func (c *Client) Launch(ctx context.Context, request *outlastv1.LaunchJobRequest) (*outlastv1.Job, error) {
	request = proto.CloneOf(request)
	request.RequestId = cmp.Or(request.RequestId, rand.Text())
	var response *outlastv1.LaunchJobResponse
	err := persist(ctx, func() (err error) {
		response, err = c.Jobs.LaunchJob(ctx, request)
		return err
	})
	return response.GetJob(), err
}

// Wait returns a job once it has ended, with whatever status.
func (c *Client) Wait(ctx context.Context, id int64) (last *outlastv1.Job, err error) {
	err = persist(ctx, func() error {
		stream, err := c.Jobs.WatchJob(ctx, &outlastv1.WatchJobRequest{Id: id})
		return receive(stream, err, func(response *outlastv1.WatchJobResponse) error {
			last = response.Job
			return nil
		})
	})
	return last, err
}

// Follow writes a job's output as it comes, each byte once, until the job has ended. A workflow has none.
func (c *Client) Follow(ctx context.Context, id int64, to io.Writer) error {
	var offset int64
	return persist(ctx, func() error {
		ctx, hangUp := context.WithCancel(ctx) // for when the writer fails
		defer hangUp()
		stream, err := c.Jobs.ReadOutput(ctx, &outlastv1.ReadOutputRequest{Id: id, Offset: offset, Follow: true})
		return receive(stream, err, func(response *outlastv1.ReadOutputResponse) error {
			written, err := to.Write(response.Data)
			offset += int64(written)
			return err
		})
	})
}

func receive[T any](stream grpc.ServerStreamingClient[T], err error, take func(*T) error) error {
	for err == nil {
		var response *T
		if response, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = take(response)
		}
	}
	return err
}

func persist(ctx context.Context, call func() error) error {
	var last error
	pauses := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 1.6, RandomizationFactor: 0.2, MaxInterval: time.Second}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		if last = call(); last != nil && status.Code(last) != codes.Unavailable {
			return struct{}{}, backoff.Permanent(last)
		}
		return struct{}{}, last
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if status.Code(last) == codes.Unavailable {
		return fmt.Errorf("%w, and the last try gave: %w", err, last)
	}
	return err
}

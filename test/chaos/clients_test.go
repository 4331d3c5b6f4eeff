package chaos

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// callTimeout is short enough for a client to give up on calls that then take effect.
const callTimeout = 5 * time.Second

// clients call the API as its documentation says to. Their streams have no deadline, so one that the
// server leaves hanging shows as a stuck job.
type clients struct {
	site  *site
	link  *link
	conns []*grpc.ClientConn
	turn  atomic.Int64
}

func newClients(s *site) *clients {
	c := &clients{site: s, link: newLink(s.t, "clients")}
	address := c.link.relay(s.t, s.gateways...)
	for range 4 {
		conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20), grpc.WaitForReady(true)),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff: backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, MaxDelay: 200 * time.Millisecond}, MinConnectTimeout: callTimeout,
			}))
		require.NoError(s.t, err)
		s.t.Cleanup(func() { _ = conn.Close() })
		c.conns = append(c.conns, conn)
	}
	return c
}

// conn takes turns, so that a call which is tried again may reach another gateway.
func (c *clients) conn() *grpc.ClientConn { return c.conns[c.turn.Add(1)%int64(len(c.conns))] }

func (c *clients) jobs() outlastv1.JobServiceClient { return outlastv1.NewJobServiceClient(c.conn()) }

func (c *clients) nodes() outlastv1.NodeServiceClient {
	return outlastv1.NewNodeServiceClient(c.conn())
}

// persist tries until it succeeds or the run ends. No fault excuses an error that says not to try again.
func (c *clients) persist(what string, try func(context.Context) error) (done bool) {
	ctx := metadata.AppendToOutgoingContext(c.site.ctx, "authorization", "Bearer "+c.site.token)
	for pause := 25 * time.Millisecond; ; pause = min(2*pause, 400*time.Millisecond) {
		err := try(ctx)
		switch code := status.Code(err); {
		case err == nil || errors.Is(err, io.EOF):
			return true
		case ctx.Err() != nil:
			return false
		case code != codes.Unavailable && code != codes.DeadlineExceeded:
			c.site.problem("refused call", "%s: %v", what, err)
			return false
		}
		time.Sleep(pause)
	}
}

// call returns nil if there will be no answer.
func call[Client, Request, Response any](
	c *clients, what string, request *Request, client func() Client,
	method func(Client, context.Context, *Request, ...grpc.CallOption) (*Response, error),
) (response *Response) {
	c.persist(what, func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		response, err = method(client(), ctx, request)
		return err
	})
	return response
}

// watch returns once the job has ended.
func (c *clients) watch(what string, id int64, seen func(*outlastv1.Job)) (done bool) {
	return c.persist("watch "+what, func(ctx context.Context) error {
		stream, err := c.jobs().WatchJob(ctx, &outlastv1.WatchJobRequest{Id: id})
		return drain(stream, err, func(response *outlastv1.WatchJobResponse) { seen(response.Job) })
	})
}

// read passes on a job's output, and goes on from the offset reached whenever its stream breaks.
func (c *clients) read(what string, request *outlastv1.ReadOutputRequest, output io.Writer) (done bool) {
	return c.persist("read the output of "+what, func(ctx context.Context) error {
		stream, err := c.jobs().ReadOutput(ctx, request)
		return drain(stream, err, func(response *outlastv1.ReadOutputResponse) {
			request.Offset += int64(len(response.Data))
			_, _ = output.Write(response.Data)
		})
	})
}

func drain[Response any](stream grpc.ServerStreamingClient[Response], err error, each func(*Response)) error {
	for err == nil {
		var response *Response
		if response, err = stream.Recv(); err == nil {
			each(response)
		}
	}
	return err
}

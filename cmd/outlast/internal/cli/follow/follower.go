// Package follow stays with a job until it ends, through any number of lost connections, and shows
// its output and progress meanwhile.
package follow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// launchPatience bounds the retries of a launch: nobody expects one to start an hour after it was typed.
const launchPatience = time.Minute

// ErrUnanswered marks a launch that may or may not have made a job.
var ErrUnanswered = errors.New("the launch got no answer")

// Follower serves one command.
type Follower struct {
	jobs    outlastv1.JobServiceClient
	queue   outlastv1.QueueServiceClient
	console *console
	crowd   crowd
	// Until the server has been reached, its absence is likely a mistake and is not waited out.
	reached atomic.Bool
	// turns counts the server's goings and comings, so it is odd while the server is away.
	turns atomic.Int64
}

// New returns a follower that writes jobs' output to out, and its own words to remarks.
func New(jobs outlastv1.JobServiceClient, queue outlastv1.QueueServiceClient, out, remarks *display.Screen) *Follower {
	return &Follower{jobs: jobs, queue: queue, console: newConsole(out, remarks), crowd: crowd{waiting: map[outlastv1.Wait_Reason]int{}}}
}

// Launch calls send, which must be safe to repeat and use the option, again if its answer is lost.
func (f *Follower) Launch(ctx context.Context, send func(context.Context, grpc.CallOption) error) error {
	ctx, cancel := context.WithTimeout(ctx, launchPatience)
	defer cancel()
	err := f.persist(ctx, func(heard func()) error {
		var server peer.Peer
		err := send(ctx, grpc.Peer(&server))
		if server.Addr != nil {
			f.reached.Store(true)
		}
		if err == nil {
			heard()
		}
		return err
	})
	if err != nil && f.reached.Load() && (ctx.Err() != nil || status.Code(err) == codes.DeadlineExceeded) {
		return ErrUnanswered
	}
	return err
}

// persist calls try until it ends in anything but an outage. try calls heard whenever the server answers.
func (f *Follower) persist(ctx context.Context, try func(heard func()) error) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 1.6, RandomizationFactor: 0.2, MaxInterval: time.Second}
	failing := false
	heard := func() {
		// Only a call that failed can tell that the outage is over: others may not need the missing part.
		if turns := f.turns.Load(); failing && turns%2 == 1 && f.turns.CompareAndSwap(turns, turns+1) {
			f.console.remark(display.Dim.Text("· Reconnected."))
		}
		failing = false
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		turns := f.turns.Load()
		err := try(heard)
		if !isOutage(err) || !f.reached.Load() || ctx.Err() != nil {
			return struct{}{}, backoff.Permanent(err)
		}
		if !failing {
			pauses.Reset()
		}
		// A call that began before the last turn brings old news.
		if turns%2 == 0 && f.turns.CompareAndSwap(turns, turns+1) {
			f.console.remark(display.Yellow.Text("! Outlast is away."), display.Plain.Text(" Running jobs carry on without it. Reconnecting…"))
		}
		failing = true
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	return err
}

// isOutage tells what is worth waiting out. A server that is stopping may cancel its calls, and one
// that was frozen, or whose NATS is, finds that its own deadlines have passed. One whose NATS is
// full cannot serve a read.
func isOutage(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.Canceled || code == codes.DeadlineExceeded ||
		code == codes.ResourceExhausted && !strings.Contains(err.Error(), "message larger than max")
}

// watch shows each state of a job to see, and returns its final one.
func (f *Follower) watch(ctx context.Context, id int64, see func(*outlastv1.Job)) (*outlastv1.Job, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var job *outlastv1.Job
	err := f.persist(ctx, func(heard func()) error {
		stream, err := f.jobs.WatchJob(ctx, &outlastv1.WatchJobRequest{Id: id})
		if err != nil {
			return err
		}
		f.reached.Store(true)
		for !lifecycle.Ended(job.GetStatus()) {
			response, err := stream.Recv()
			if errors.Is(err, io.EOF) {
				return status.Error(codes.Unavailable, "the stream ended before the job")
			}
			if err != nil {
				return err
			}
			heard()
			job = response.Job
			see(job)
		}
		return nil
	})
	return job, err
}

// copyOutput shows a job's output from request's offset, which it moves past each byte shown.
func (f *Follower) copyOutput(ctx context.Context, request *outlastv1.ReadOutputRequest, to *lane, heard func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := f.jobs.ReadOutput(ctx, request)
	if err != nil {
		return err
	}
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			heard()
			return nil
		}
		if err != nil {
			return err
		}
		heard()
		if err := to.write(response.Data); err != nil {
			return fmt.Errorf("write job %d's output: %w", request.Id, err)
		}
		request.Offset += int64(len(response.Data))
	}
}

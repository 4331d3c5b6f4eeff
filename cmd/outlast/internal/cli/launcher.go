package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/follow"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// launcher is what sets one command that makes jobs apart from the others.
type launcher struct {
	// requestID is that field of the request. It is nil if a repeat does no harm.
	requestID *string
	// prepare completes the request from the command's argument. It may read files.
	prepare func(argument string) error
	// ask, if set, completes it further where there is a person to ask.
	ask func(context.Context, *client) error
	// send may be called again if its answer is lost.
	send func(context.Context, outlastv1.JobServiceClient, grpc.CallOption) ([]*outlastv1.Job, error)
	// warning, if set, is where send leaves what the server has warned of.
	warning *string
	// answer is what REST gives for the jobs. If it is nil, that is the one job.
	answer func([]*outlastv1.Job) proto.Message
}

// only returns the one job of an answer.
func only(response interface{ GetJob() *outlastv1.Job }, err error) ([]*outlastv1.Job, error) {
	return []*outlastv1.Job{response.GetJob()}, err
}

// launching completes a command that makes jobs.
func launching(cmd *cobra.Command, l launcher) *cobra.Command {
	cmd.Long += `

Where standard output is not a terminal it gets the job's id, or with --follow the job's output.
With --follow or --wait, ` + exitStatusHelp
	flags := cmd.Flags()
	if l.requestID != nil {
		flags.StringVar(l.requestID, "request-id", "", "make one job however often this is sent with this `ID` (default: a random one)")
	}
	following := flags.BoolP("follow", "f", false, "show its output and progress until it ends")
	waiting := flags.BoolP("wait", "w", false, "wait until it ends")

	return remote(cmd, func(ctx context.Context, c *client, args []string) error {
		if _, err := interruptibly(ctx, func() (struct{}, error) { return struct{}{}, l.prepare(args[0]) }); err != nil {
			return err
		}
		if l.ask != nil && c.canAsk() {
			if err := l.ask(ctx, c); err != nil {
				return err
			}
		}
		follower := c.follower()
		jobs, err := l.launch(ctx, c, follower)
		if err != nil {
			return err
		}
		for _, job := range jobs {
			c.sayLaunched(job, *following, *waiting)
		}
		if warning := orZero(l.warning); warning != "" {
			c.remarks.Line(display.Yellow.Text("! Mind that " + warning))
		}
		switch {
		case *following:
			return c.stayWith(ctx, follower.Follow, jobs, l.answer)
		case *waiting:
			return c.stayWith(ctx, follower.Wait, jobs, l.answer)
		}
		return c.printJobsIfJSON(jobs, l.answer)
	}, asText, asJSON)
}

func (l launcher) launch(ctx context.Context, c *client, follower *follow.Follower) (jobs []*outlastv1.Job, err error) {
	remedy := "it is safe to give the command again"
	if l.requestID != nil {
		if *l.requestID == "" {
			*l.requestID = rand.Text()
		}
		remedy = fmt.Sprintf("to have exactly one, launch again with --request-id %q", *l.requestID)
	}
	err = follower.Launch(ctx, func(ctx context.Context, option grpc.CallOption) (err error) {
		jobs, err = l.send(ctx, c.jobs, option)
		return err
	})
	if errors.Is(err, follow.ErrUnanswered) {
		return nil, unfinished(fmt.Sprintf("%v, so there may be a job; %s", err, remedy))
	}
	return jobs, err
}

func (c *client) sayLaunched(job *outlastv1.Job, following, waiting bool) {
	var hint display.Span
	if !following && !waiting {
		hint = display.Dim.Textf(" To follow it: outlast logs -f %d", job.Id)
	}
	var again string
	if job.RelaunchOf != 0 {
		again = fmt.Sprintf(", a relaunch of job %d", job.RelaunchOf)
	}
	c.remarks.Line(display.Bold.Textf("Launched job %d", job.Id), display.Plain.Textf(" (%s)%s.", display.Name(job), again), hint)
	if !following && c.format == asText && !c.out.Terminal {
		c.out.Line(display.Plain.Text(display.ID(job.Id)))
	}
}

func (c *client) printJobsIfJSON(jobs []*outlastv1.Job, answer func([]*outlastv1.Job) proto.Message) error {
	switch {
	case c.format != asJSON:
		return nil
	case answer == nil:
		return c.printJSON(jobs[0])
	}
	return c.printJSON(answer(jobs))
}

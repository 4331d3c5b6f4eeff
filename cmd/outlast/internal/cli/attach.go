package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/follow"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const exitStatusHelp = `the exit status is 0 if the job succeeded, 1 if it ended otherwise,
and 2 for any other trouble. A lost connection is waited out, and Ctrl-C leaves the job running.`

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs ID",
		Short: "Print a job's output",
		Long: `Print a job's output, or that of a workflow's nodes. A retried job has that of all its attempts.

Colour is kept on a terminal and removed elsewhere; --color always gives a job's exact bytes.
With --follow, ` + exitStatusHelp,
		Example: `  outlast logs -f 42
  outlast logs 42 --attempt 1
  outlast logs 42 --color always > exact.log`,
	}
	live := cmd.Flags().BoolP("follow", "f", false, "go on until the job ends")
	var attempt *int32
	numberFlag(cmd.Flags(), &attempt, "attempt", "print only the output of attempt `N`, from 1")
	return remote(cmd, withJobID(func(ctx context.Context, c *client, id int64) error {
		switch {
		case attempt != nil && *attempt < 1:
			return errors.New("attempts count from 1; leave --attempt out to get all of them")
		case attempt != nil && *live:
			return errors.New("--follow goes through all of a job's attempts; leave it or --attempt out")
		case *live:
			return c.stayWith(ctx, c.follower().Follow, []*outlastv1.Job{{Id: id}}, nil)
		}
		return c.follower().Logs(ctx, id, orZero(attempt))
	}))
}

func waitCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "wait ID",
		Short: "Wait for a job to end",
		Long:  "Wait for a job to end, and say how it did. Meanwhile, say what holds it up.\n\nAs with \"launch --wait\", " + exitStatusHelp,
		Example: `  outlast wait 42 && echo deployed
  outlast wait 42 -o json | jq .artifacts`,
	}, withJobID(func(ctx context.Context, c *client, id int64) error {
		return c.stayWith(ctx, c.follower().Wait, []*outlastv1.Job{{Id: id}}, nil)
	}), asText, asJSON)
}

func (c *client) follower() *follow.Follower {
	if c.format == asJSON {
		// Standard output is the JSON's alone.
		return follow.New(c.jobs, c.queue, c.remarks, c.remarks)
	}
	return follow.New(c.jobs, c.queue, c.out, c.remarks)
}

// untilEnd is a follower's Follow or Wait.
type untilEnd func(context.Context, []*outlastv1.Job) ([]*outlastv1.Job, error)

// stayWith turns the jobs' ends into the command's. answer is as in a launcher.
func (c *client) stayWith(ctx context.Context, stay untilEnd, jobs []*outlastv1.Job, answer func([]*outlastv1.Job) proto.Message) error {
	ended, err := stay(ctx, jobs)
	if err != nil && ctx.Err() != nil {
		var lines []string
		for _, job := range jobs {
			lines = append(lines, fmt.Sprintf("detached, and job %d carries on: `outlast logs -f %[1]d` follows it, `outlast cancel %[1]d` stops it", job.Id))
		}
		return unfinished(strings.Join(lines, "\n"))
	}
	if err == nil {
		err = c.printJobsIfJSON(ended, answer)
	}
	if err == nil && slices.ContainsFunc(ended, func(job *outlastv1.Job) bool { return job.Status != outlastv1.JobStatus_successful }) {
		return errUnsuccessful
	}
	return err
}

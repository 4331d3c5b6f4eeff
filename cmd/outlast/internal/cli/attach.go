package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/follow"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const exitStatusHelp = `the exit status is 0 if the job succeeded, 1 if it ended otherwise,
and 2 for any other trouble. A lost connection is waited out, and Ctrl-C leaves the job running.`

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs ID",
		Short: "Print a job's output",
		Long: `Print a job's output, or that of a workflow's nodes.

Colour is kept on a terminal and removed elsewhere; --color always gives a job's exact bytes.
With --follow, ` + exitStatusHelp,
		Example: `  outlast logs -f 42
  outlast logs 42 --color always > exact.log`,
	}
	live := cmd.Flags().BoolP("follow", "f", false, "go on until the job ends")
	return remote(cmd, withJobID(func(ctx context.Context, c *client, id int64) error {
		if *live {
			return c.stayWith(ctx, id, c.follower().Follow)
		}
		return c.follower().Logs(ctx, id)
	}))
}

func waitCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "wait ID",
		Short: "Wait for a job to end",
		Long:  "Wait for a job to end, and say how it did.\n\nAs with \"launch --wait\", " + exitStatusHelp,
		Example: `  outlast wait 42 && echo deployed
  outlast wait 42 -o json | jq .artifacts`,
	}, withJobID(func(ctx context.Context, c *client, id int64) error {
		return c.stayWith(ctx, id, c.follower().Wait)
	}), asText, asJSON)
}

func (c *client) follower() *follow.Follower {
	if c.format == asJSON {
		// Standard output is the JSON's alone.
		return follow.New(c.jobs, c.remarks, c.remarks)
	}
	return follow.New(c.jobs, c.out, c.remarks)
}

// stayWith calls Follow or Wait, and turns the job's end into the command's.
func (c *client) stayWith(ctx context.Context, id int64, untilEnd func(context.Context, int64) (*outlastv1.Job, error)) error {
	job, err := untilEnd(ctx, id)
	if err != nil && ctx.Err() != nil {
		return unfinished(fmt.Sprintf("detached, and job %d carries on: `outlast logs -f %[1]d` follows it, `outlast cancel %[1]d` stops it", id))
	}
	if err != nil {
		return err
	}
	if c.format == asJSON {
		if err := c.printJSON(job); err != nil {
			return err
		}
	}
	if job.Status != outlastv1.JobStatus_successful {
		return errUnsuccessful
	}
	return nil
}

package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Let no job leave the queue",
		Long: `Pause the whole installation's queue, until "outlast resume".

Launches are still taken, and wait. Jobs that have a node go on, and a running workflow's next jobs wait.`,
		Example: `  outlast pause --reason "database upgrade, until 14:00"`,
	}
	reason := cmd.Flags().String("reason", "", "`TEXT` to show for each job that waits")
	return remote(cmd, func(ctx context.Context, c *client, _ []string) error {
		response, err := c.queue.PauseQueue(ctx, &outlastv1.PauseQueueRequest{Reason: *reason})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response.Queue)
		}
		c.out.Line(pausedLine(response.Queue)...)
		c.out.Line(display.Dim.Text("Running jobs go on, and new ones wait. To let them start: outlast resume"))
		return nil
	}, asText, asJSON)
}

func resumeCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "resume",
		Short:   "Let jobs leave the queue again",
		Long:    `Undo "outlast pause". If the queue is not paused, nothing changes.`,
		Example: "  outlast resume",
	}, func(ctx context.Context, c *client, _ []string) error {
		response, err := c.queue.ResumeQueue(ctx, &outlastv1.ResumeQueueRequest{})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response.Queue)
		}
		c.out.Line(display.Plain.Text("The queue is running."))
		return nil
	}, asText, asJSON)
}

func pausedLine(queue *outlastv1.Queue) []display.Span {
	return []display.Span{
		display.Yellow.Text("The queue is paused"),
		display.Plain.Textf(", by %s since %s", queue.PausedBy, display.Date(queue.PausedSince)),
		display.Because(queue.Reason),
	}
}

// sayIfPaused says nothing if no task-manager answers soon, as jobs can be listed without one.
func (c *client) sayIfPaused(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if response, _ := c.queue.GetQueue(ctx, &outlastv1.GetQueueRequest{}); response.GetQueue().GetPaused() {
		c.remarks.Line(pausedLine(response.Queue)...)
	}
}

package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// hintPatience bounds the search for what holds a cancel up. The cancel is on disk by then.
const hintPatience = 5 * time.Second

func cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a job",
		Long: `Ask a job to stop, without waiting for it. A workflow cancels its nodes' jobs.
A job that has ended stays as it is.

A job is canceled only once its processes are gone, so one whose node is away waits for the node.
--force gives it up instead: it ends now, and other jobs may take its place while its processes run on.`,
		Example: `  outlast cancel 42
  outlast cancel 42 --force`,
	}
	force := cmd.Flags().Bool("force", false, "give the job up: end it now, without word from its node")
	return remote(cmd, withJobID(func(ctx context.Context, c *client, id int64) error {
		response, err := c.jobs.CancelJob(ctx, &outlastv1.CancelJobRequest{Id: id, Force: *force})
		if err != nil {
			return err
		}
		job := response.Job
		name := display.Plain.Textf("Job %d (%s) ", id, display.Name(job))
		switch {
		case c.format == asJSON:
			return c.printJSON(job)
		case job.Status == outlastv1.JobStatus_canceled && job.GivenUp:
			c.out.Line(name, display.Plain.Text("is canceled, and given up: its processes may run on until its node hears of it."))
		case job.Status == outlastv1.JobStatus_canceled:
			c.out.Line(name, display.Plain.Text("is canceled."))
		case lifecycle.Ended(job.Status):
			c.out.Line(name, display.Plain.Text("had already ended: "), display.LookOf(job.Status).Span())
		case !*force && c.sayIfNodeIsAway(ctx, name, job):
		default:
			c.out.Line(name, display.Plain.Text("is stopping."), display.Dim.Textf(" To wait for that: outlast wait %d", id))
		}
		return nil
	}), asText, asJSON)
}

func (c *client) sayIfNodeIsAway(ctx context.Context, name display.Span, job *outlastv1.Job) (said bool) {
	ctx, cancel := context.WithTimeout(ctx, hintPatience)
	defer cancel()
	// Here and below, a call that fails costs only the hint.
	fleet, _ := c.nodes.ListNodes(ctx, &outlastv1.ListNodesRequest{})
	away := map[string]bool{}
	for _, node := range fleet.GetNodes() {
		if node.State == outlastv1.NodeState_unreachable {
			away[node.Name] = true
		}
	}
	if len(away) == 0 {
		return false
	}
	node := c.nodeAmong(ctx, away, job.Id)
	if node != "" {
		c.out.Line(name, display.Plain.Textf("will stop when node %s is back: it is unreachable.", node))
		c.out.Line(display.Dim.Textf("To end it now, though its processes may run on: outlast cancel %d --force", job.Id))
	}
	return node != ""
}

// nodeAmong returns one of the nodes on which the job, or any job of a workflow, runs.
func (c *client) nodeAmong(ctx context.Context, nodes map[string]bool, id int64) string {
	job, _ := c.getJob(ctx, id)
	if nodes[job.GetNode()] && job.Status == outlastv1.JobStatus_running {
		return job.Node
	}
	for _, step := range job.GetNodes() {
		if step.Status != outlastv1.JobStatus_running {
			continue
		}
		if node := c.nodeAmong(ctx, nodes, step.JobId); node != "" {
			return node
		}
	}
	return ""
}

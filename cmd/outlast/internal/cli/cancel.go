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
	// An agent of container groups can be there while a pod's machine is not.
	suspects := map[string]*outlastv1.Node{}
	for _, node := range fleet.GetNodes() {
		if node.State == outlastv1.NodeState_unreachable || node.Kubernetes {
			suspects[node.Name] = node
		}
	}
	if len(suspects) == 0 {
		return false
	}
	absentee := c.absentee(ctx, suspects, job.Id)
	if absentee != "" {
		c.out.Line(name, display.Plain.Textf("will stop when %s is back: it is unreachable.", absentee))
		c.out.Line(display.Dim.Textf("To end it now, though its processes may run on: outlast cancel %d --force", job.Id))
	}
	return absentee != ""
}

// absentee names a machine that is away, and on which the job, or any job of a workflow, runs.
func (c *client) absentee(ctx context.Context, suspects map[string]*outlastv1.Node, id int64) string {
	job, _ := c.getJob(ctx, id)
	switch node := suspects[job.GetNode()]; {
	case node == nil || job.Status != outlastv1.JobStatus_running:
	case node.State == outlastv1.NodeState_unreachable:
		return "node " + node.Name
	case job.Explanation != "": // With its agent there, nothing else is explained of a pod that runs.
		return "the machine of pod " + job.Pod
	}
	for _, step := range job.GetNodes() {
		if step.Status != outlastv1.JobStatus_running {
			continue
		}
		if absentee := c.absentee(ctx, suspects, step.JobId); absentee != "" {
			return absentee
		}
	}
	return ""
}

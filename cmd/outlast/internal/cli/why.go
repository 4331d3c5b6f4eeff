package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/follow"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func whyCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "why ID",
		Short: "Say why a job has not started",
		Long: `Say why a job has not started, which jobs it waits for, and its place in the queue.
For a running workflow, say that of each of its jobs that waits.`,
		Example: `  outlast why 42
  outlast why 42 -o json | jq -r .wait.reason`,
	}, withJobID(func(ctx context.Context, c *client, id int64) error {
		response, err := c.queue.ExplainJob(ctx, &outlastv1.ExplainJobRequest{Id: id})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response)
		}
		job, err := c.getJob(ctx, id)
		if err != nil {
			return err
		}
		name := display.Plain.Textf("Job %d (%s) ", id, display.Name(job))
		switch {
		case lifecycle.Ended(job.Status):
			c.out.Line(name, display.Plain.Text("does not wait, it has ended: "), display.LookOf(job.Status).Span(), display.Because(job.Explanation))
		case job.Status == lifecycle.Running && job.Kind == outlastv1.JobKind_workflow_job:
			return c.explainWorkflow(ctx, name, job)
		case job.Status == lifecycle.Running:
			c.out.Line(name, display.Plain.Textf("does not wait, it has run on node %s for %s", job.Node, display.Took(job.Started, nil, time.Now())),
				display.Because(job.Explanation))
		default:
			return c.explainWait(ctx, name, job, response.Wait)
		}
		return nil
	}), asText, asJSON)
}

func (c *client) explainWait(ctx context.Context, name display.Span, job *outlastv1.Job, wait *outlastv1.Wait) error {
	c.out.Line(name, display.Plain.Textf("is %s", job.Status), display.Because(wait.GetMessage()))
	if place := display.Place(wait); place != "" {
		c.out.Line(display.Plain.Textf("It is %s in the queue.", place))
	}
	if wait.GetReason() == outlastv1.Wait_approval {
		c.out.Line(display.Dim.Text(display.HowToDecide(job.Id)))
	}
	var awaited []*outlastv1.Job
	for _, id := range wait.GetJobIds() {
		other, err := c.getJob(ctx, id)
		if err != nil {
			return err
		}
		awaited = append(awaited, other)
	}
	table := jobsTable(awaited, time.Now())
	table.Indent, table.FitLast = 2, false
	printSection(c.out, "It waits for", table)
	return nil
}

// standstill is what a workflow's jobs are doing, through nesting.
type standstill struct {
	waiting display.Table
	running int
}

func (c *client) explainWorkflow(ctx context.Context, name display.Span, job *outlastv1.Job) error {
	found := standstill{waiting: display.Table{Indent: 2, Header: []string{"NODE", "JOB", "PLACE", "WHY"}}}
	if err := c.survey(ctx, job, "", &found); err != nil {
		return err
	}
	waiting := len(found.waiting.Rows)
	c.out.Line(name, display.Plain.Textf("is running. Of its jobs, %s and %s.", howMany(found.running, "runs", "run"), howMany(waiting, "waits", "wait")))
	if waiting > 0 {
		c.out.Line()
		c.out.Table(found.waiting)
	}
	return nil
}

func howMany(count int, does, do string) string {
	if count == 0 {
		return "none " + does
	}
	return fmt.Sprint(count, " ", english.PluralWord(count, does, do))
}

func (c *client) survey(ctx context.Context, workflow *outlastv1.Job, path string, found *standstill) error {
	for _, node := range workflow.Nodes {
		switch node.Status {
		case lifecycle.Pending, lifecycle.Waiting:
			response, err := c.queue.ExplainJob(ctx, &outlastv1.ExplainJobRequest{Id: node.JobId})
			if status.Code(err) == codes.NotFound {
				found.waiting.Add(display.Plain.Text(path+node.Id), display.Bold.Text(display.ID(node.JobId)), display.Span{}, display.Dim.Text(follow.Hidden(node)))
				continue
			} else if err != nil {
				return err
			}
			if wait := response.Wait; wait != nil {
				found.waiting.Add(display.Plain.Text(path+node.Id), display.Bold.Text(display.ID(node.JobId)),
					display.Plain.Text(display.Place(wait)), display.Plain.Text(wait.Message))
				continue
			}
			fallthrough // It has just started.
		case lifecycle.Running:
			// Only its job tells whether a node is sliced.
			child, err := c.getJob(ctx, node.JobId)
			if status.Code(err) == codes.NotFound {
				found.running++ // The caller may not look inside.
				continue
			} else if err != nil {
				return err
			}
			if child.Status == lifecycle.Running && child.Kind != outlastv1.JobKind_workflow_job {
				found.running++
			}
			if err := c.survey(ctx, child, path+node.Id+"/", found); err != nil {
				return err
			}
		}
	}
	return nil
}

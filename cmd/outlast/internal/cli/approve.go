package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func approveCommand() *cobra.Command {
	return deciding(&cobra.Command{
		Use:     "approve ID",
		Short:   "Let a workflow pass an approval",
		Long:    "Approve what a workflow waits for, so that the nodes that follow on success run.",
		Example: `  outlast approve 43 --comment "staging looks good"`,
	}, func(ctx context.Context, c *client, id int64, comment string) (*outlastv1.Job, error) {
		response, err := c.jobs.ApproveJob(ctx, &outlastv1.ApproveJobRequest{Id: id, Comment: comment})
		return response.GetJob(), err
	})
}

func denyCommand() *cobra.Command {
	return deciding(&cobra.Command{
		Use:     "deny ID",
		Short:   "Fail an approval that a workflow waits for",
		Long:    "Deny what a workflow waits for. The approval fails, and the nodes that follow on failure run.",
		Example: `  outlast deny 43 --comment "not on a Friday"`,
	}, func(ctx context.Context, c *client, id int64, comment string) (*outlastv1.Job, error) {
		response, err := c.jobs.DenyJob(ctx, &outlastv1.DenyJobRequest{Id: id, Comment: comment})
		return response.GetJob(), err
	})
}

// deciding completes a command that decides an approval. It never sends a decision again by itself: given
// a workflow's id, a repeat could decide that workflow's next approval.
func deciding(cmd *cobra.Command, decide func(ctx context.Context, c *client, id int64, comment string) (*outlastv1.Job, error)) *cobra.Command {
	cmd.Long += `

ID is the approval's, or that of a workflow in which just one is pending. The first decision wins.
"outlast jobs --kind approval --status pending" lists those that wait, and "outlast job ID" shows one.`
	comment := cmd.Flags().String("comment", "", "`TEXT` to keep with the decision")
	return remote(cmd, withJobID(func(ctx context.Context, c *client, id int64) error {
		job, err := decide(ctx, c, id, *comment)
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(job)
		}
		c.out.Line(display.Bold.Textf("Job %d", job.Id), display.Plain.Textf(" (%s)  ", display.Name(job)), display.Decision(job).Span())
		decided := newFacts()
		decided.add("Part of", partOf(job))
		decided.addApproval(job)
		decided.addRevisions(job)
		c.out.Table(decided.Table)
		return nil
	}), asText, asJSON)
}

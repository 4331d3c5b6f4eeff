package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	drainPoll = 250 * time.Millisecond
	// mostRemaining bounds the jobs that are named.
	mostRemaining = 10
)

func drainCommand() *cobra.Command {
	request, wait := &outlastv1.DrainNodeRequest{}, false
	cmd := &cobra.Command{
		Use:   "drain NAME",
		Short: "Give a node no new job",
		Long: `Give a node no new job until "outlast node resume", whatever restarts. Its running jobs finish, unless
a deadline comes first: they are then stopped, and tried again elsewhere if they have retries.`,
		Example: `  outlast node drain web7 --reason "new kernel" --wait && ssh web7 reboot
  outlast node drain web7 --deadline 30m`,
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Reason, "reason", "", "`TEXT` to show with the node")
	secondsFlag(flags, &request.Deadline, "deadline", "stop the jobs that remain after this `TIME`, such as 90 or 30m; 0 is now")
	flags.BoolVar(&wait, "wait", false, "stay until the node has no job, and show what remains")
	return remote(cmd, func(ctx context.Context, c *client, args []string) error {
		request.Name = args[0]
		response, err := c.nodes.DrainNode(ctx, request)
		node := response.GetNode()
		if err == nil && wait {
			node, err = c.awaitDrained(ctx, node)
		}
		switch {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(node)
		case len(node.JobIds) == 0:
			c.out.Line(display.Plain.Textf("Node %s is drained. ", node.Name), display.Dim.Textf("To give it jobs again: outlast node resume %s", node.Name))
		default:
			c.out.Line(display.Plain.Text(c.remaining(ctx, node)))
		}
		return nil
	}, asText, asJSON)
}

// awaitDrained waits out a server that is away.
func (c *client) awaitDrained(ctx context.Context, node *outlastv1.Node) (*outlastv1.Node, error) {
	for shown := (*outlastv1.Node)(nil); ; {
		if !slices.ContainsFunc(node.Closures, func(closure *outlastv1.NodeClosure) bool { return lifecycle.IsDrain(closure.Reason) }) {
			return nil, fmt.Errorf("node %s was resumed before it had drained, and takes jobs again", node.Name)
		}
		if len(node.JobIds) == 0 {
			return node, nil
		}
		if shown == nil || !slices.Equal(node.JobIds, shown.JobIds) || node.State != shown.State {
			c.remarks.Line(display.Dim.Text("· " + c.remaining(ctx, node)))
			shown = node
		}
		select {
		case <-ctx.Done():
			return nil, unfinished(fmt.Sprintf("node %s goes on draining; `outlast node resume %[1]s` undoes that", node.Name))
		case <-time.After(drainPoll):
		}
		if response, err := c.nodes.GetNode(ctx, &outlastv1.GetNodeRequest{Name: node.Name}); err == nil {
			node = response.Node
		} else if code := status.Code(err); code != codes.Unavailable && code != codes.Canceled && code != codes.DeadlineExceeded {
			return nil, err
		}
	}
}

func (c *client) remaining(ctx context.Context, node *outlastv1.Node) string {
	var names []string
	for _, id := range node.JobIds[:min(len(node.JobIds), mostRemaining)] {
		name := display.ID(id)
		// Its number will do, if the server is away.
		if job, err := c.getJob(ctx, id); err == nil {
			name += " (" + display.Name(job) + ")"
		}
		names = append(names, name)
	}
	if more := len(node.JobIds) - len(names); more > 0 {
		names = append(names, fmt.Sprint(more, " more"))
	}
	text := fmt.Sprintf("Node %s is draining, and still has %s %s.", node.Name, english.PluralWord(len(node.JobIds), "job", ""), english.WordSeries(names, "and"))
	if deadline := node.Closures[0].Deadline; deadline != nil {
		text += " Its deadline is " + ago(deadline.AsTime(), time.Now()) + "."
	}
	if node.State == outlastv1.NodeState_unreachable {
		text += " It is unreachable, so no job can be seen to end."
	}
	return text
}

func resumeNodeCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "resume NAME",
		Short:   "Give a drained node jobs again",
		Long:    `Undo "outlast node drain". A drain by the node's own hook or metadata stays until that lifts it.`,
		Example: "  outlast node resume web7",
	}, func(ctx context.Context, c *client, args []string) error {
		response, err := c.nodes.ResumeNode(ctx, &outlastv1.ResumeNodeRequest{Name: args[0]})
		switch node := response.GetNode(); {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(node)
		case node.State == outlastv1.NodeState_ready:
			c.out.Line(display.Plain.Textf("Node %s takes jobs again.", node.Name))
		case node.State == outlastv1.NodeState_unreachable:
			c.out.Line(display.Plain.Textf("Node %s is resumed, but its agent is not connected.", node.Name))
		default:
			c.out.Line(display.Plain.Textf("Node %s is resumed, but takes no job yet: ", node.Name), display.Yellow.Text(lifecycle.DescribeClosure(node.Closures[0])))
		}
		return nil
	}, asText, asJSON)
}

package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func nodesCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "nodes",
		Short: "List the machines that run jobs",
		Long:  "List every node that has ever connected, with its state and how much of its capacity is in use.",
		Example: `  outlast nodes
  outlast nodes -o json | jq -r '.nodes[] | select(.state != "ready").name'`,
	}, func(ctx context.Context, c *client, _ []string) error {
		response, err := c.nodes.ListNodes(ctx, &outlastv1.ListNodesRequest{})
		switch {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(response)
		case len(response.Nodes) == 0:
			c.remarks.Line(display.Plain.Text("No node has connected. To add this machine: outlast agent --name NAME --data DIR"))
		default:
			c.out.Table(nodesTable(response.Nodes, time.Now()))
		}
		return nil
	}, asTable, asJSON)
}

func nodesTable(nodes []*outlastv1.Node, now time.Time) display.Table {
	table := display.Table{Header: []string{"NAME", "STATE", "SINCE", "GROUPS", "JOBS", "CAPACITY USED", "VERSION"}}
	for _, node := range nodes {
		state := display.Look{Tone: display.Red, Mark: "○", Word: node.State.String()}
		if node.State == outlastv1.NodeState_ready {
			state.Tone, state.Mark = display.Green, "●"
		}
		table.Add(display.Bold.Text(node.Name), state.Span(), display.Plain.Text(ago(node.Since.AsTime(), now)),
			display.Plain.Text(strings.Join(node.Groups, ", ")), display.Plain.Textf("%d", node.JobsRunning),
			display.Plain.Textf("%d of %d", node.ConsumedCapacity, node.Capacity), display.Dim.Text(node.Version))
	}
	return table
}

package cli

import (
	"context"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func nodesCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "nodes",
		Short: "List the machines that run jobs",
		Long:  "List every node that has connected and was not forgotten, with its state and how much of its capacity is in use.",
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
	table := display.Table{Header: []string{"NAME", "STATE", "SINCE", "GROUPS", "JOBS", "CAPACITY USED", "VERSION", "WHY CLOSED"}}
	for _, node := range nodes {
		state := display.Look{Tone: display.Red, Mark: "○", Word: node.State.String()}
		var reasons []string
		if node.State == outlastv1.NodeState_ready {
			state.Tone, state.Mark = display.Green, "●"
			for _, closure := range node.Closures {
				state.Tone, state.Word, reasons = display.Yellow, "ready, closed", append(reasons, closure.Explanation)
			}
		}
		table.Add(display.Bold.Text(node.Name), state.Span(), display.Plain.Text(ago(node.Since.AsTime(), now)),
			display.Plain.Text(strings.Join(node.Groups, ", ")), display.Plain.Textf("%d", node.JobsRunning),
			display.Plain.Textf("%d of %d", node.ConsumedCapacity, node.Capacity), display.Dim.Text(node.Version),
			display.Yellow.Text(strings.Join(reasons, ". ")))
	}
	return table
}

func nodeCommand() *cobra.Command {
	cmd := parent(&cobra.Command{Use: "node", Short: "Act on one machine", Example: "  outlast node forget web7"})
	cmd.AddCommand(forgetCommand())
	return cmd
}

func forgetCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "forget NAME",
		Short: "Remove a node that is gone for good, and give up its jobs",
		Long: `Remove a node that is gone for good, and give up the jobs that ran on it. Its agent must not be connected.

Should it come back, it kills those jobs, sends their output, and joins as a new node.`,
		Example: "  outlast node forget web7",
	}, func(ctx context.Context, c *client, args []string) error {
		response, err := c.nodes.ForgetNode(ctx, &outlastv1.ForgetNodeRequest{Name: args[0]})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response)
		}
		forgotten := display.Plain.Textf("Node %s is forgotten. ", args[0])
		count := len(response.GivenUp)
		if count == 0 {
			c.out.Line(forgotten, display.Plain.Text("No job was running on it."))
			return nil
		}
		ids := make([]string, count)
		for i, id := range response.GivenUp {
			ids[i] = display.ID(id)
		}
		c.out.Line(forgotten, display.Yellow.Textf("%s %s %s given up.",
			english.PluralWord(count, "Job", "Jobs"), english.WordSeries(ids, "and"), english.PluralWord(count, "was", "were")))
		c.out.Line(display.Dim.Textf("If the machine is still up, %s processes may run on until its agent is back.", english.PluralWord(count, "the job's", "their")))
		return nil
	}, asText, asJSON)
}

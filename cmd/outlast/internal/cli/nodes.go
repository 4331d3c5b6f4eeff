package cli

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func nodesCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "nodes",
		Short: "List the machines that run jobs",
		Long:  "List every node that has connected and was not forgotten, with its state, its load, and who drained it and why.",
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
	table := display.Table{Header: []string{"NAME", "STATE", "SINCE", "GROUPS", "JOBS", "CAPACITY USED", "VERSION", "NOTES"}}
	for _, node := range nodes {
		table.Add(display.Bold.Text(node.Name), stateOf(node), display.Plain.Text(ago(node.Since.AsTime(), now)),
			display.Plain.Text(strings.Join(node.Groups, ", ")), display.Plain.Textf("%d", node.JobsRunning),
			capacityUsed(node), display.Dim.Text(node.Version),
			display.Yellow.Text(strings.Join(notesOn(node, now), ". ")))
	}
	return table
}

func capacityUsed(node *outlastv1.Node) display.Span {
	if node.Capacity == math.MaxInt32 {
		return display.Plain.Textf("%d, no limit", node.ConsumedCapacity)
	}
	return display.Plain.Textf("%d of %d", node.ConsumedCapacity, node.Capacity)
}

func stateOf(node *outlastv1.Node) display.Span {
	look := display.Look{Tone: display.Yellow, Mark: "◐", Word: node.State.String()}
	switch node.State {
	case outlastv1.NodeState_ready:
		look.Tone, look.Mark = display.Green, "●"
	case outlastv1.NodeState_unreachable:
		look.Tone, look.Mark = display.Red, "○"
	}
	return look.Span()
}

// notesOn leaves out what an agent that is gone last said of its own health.
func notesOn(node *outlastv1.Node, now time.Time) (notes []string) {
	connected := node.State != outlastv1.NodeState_unreachable
	if node.Revoked {
		notes = append(notes, "revoked")
	}
	for _, closure := range node.Closures {
		if connected || lifecycle.IsDrain(closure.Reason) {
			notes = append(notes, describeClosure(closure, now))
		}
	}
	for _, probe := range node.Probes {
		closes := func(c *outlastv1.NodeClosure) bool {
			return c.Reason == outlastv1.NodeClosure_unanswered && c.By == probe.Name
		}
		if connected && probe.Failure != "" && !slices.ContainsFunc(node.Closures, closes) {
			notes = append(notes, probe.Name+" is failing")
		}
	}
	if len(node.StrayJobs) > 0 {
		notes = append(notes, "has "+english.Plural(len(node.StrayJobs), "job", "")+" that Outlast does not know")
	}
	if connected && node.ConfigError != "" {
		notes = append(notes, "its config has an error")
	}
	return notes
}

func describeClosure(closure *outlastv1.NodeClosure, now time.Time) string {
	if closure.Deadline == nil {
		return lifecycle.DescribeClosure(closure)
	}
	return fmt.Sprintf("%s (deadline %s)", lifecycle.DescribeClosure(closure), ago(closure.Deadline.AsTime(), now))
}

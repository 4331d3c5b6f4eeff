package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func showNodeCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "show NAME",
		Short: "Show a node's drains, labels, attributes and hooks",
		Example: `  outlast node show web7
  outlast node show web7 -o json | jq .attributes`,
	}, func(ctx context.Context, c *client, args []string) error {
		response, err := c.nodes.GetNode(ctx, &outlastv1.GetNodeRequest{Name: args[0]})
		switch {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(response.Node)
		}
		printNode(c.out, response.Node, time.Now())
		return nil
	}, asText, asJSON)
}

func printNode(out *display.Screen, node *outlastv1.Node, now time.Time) {
	out.Line(display.Bold.Textf("Node %s  ", node.Name), stateOf(node))
	for _, closure := range node.Closures {
		out.Line(display.Plain.Text(describeClosure(closure, now)), display.Dim.Textf(", %s", ago(closure.Since.AsTime(), now)))
	}
	facts := display.Table{Indent: 2}
	add := func(name string, value display.Span, shown bool) {
		if shown {
			facts.Add(display.Dim.Text(name), value)
		}
	}
	add("groups", display.Plain.Text(strings.Join(node.Groups, ", ")), true)
	add("organization", display.Plain.Text(node.Organization), node.Organization != "")
	add("capacity used", capacityUsed(node), true)
	add("runs jobs", display.Plain.Text("as pods"), node.Kubernetes)
	add("runs images with", display.Plain.Text(node.ContainerEngine), node.ContainerEngine != "")
	add("jobs", display.Plain.Text(listIDs(node.JobIds)), len(node.JobIds) > 0)
	add("start", display.Plain.Text(node.Start), node.Start != "")
	add("config", display.Plain.Text(node.ConfigFile), node.ConfigFile != "")
	add("token", display.Red.Text("revoked"), node.Revoked)
	add("version", display.Plain.Text(node.Version), true)
	out.Line()
	out.Table(facts)

	labels, probes, problems := display.Table{Indent: 2}, display.Table{Indent: 2}, display.Table{Indent: 2}
	for _, name := range slices.Sorted(maps.Keys(node.Labels)) {
		labels.Add(display.Dim.Text(name), display.Plain.Text(node.Labels[name]))
	}
	for _, probe := range node.Probes {
		probes.Add(display.Dim.Text(probe.Name), healthOf(probe).Span(), display.Plain.Text(cmp.Or(probe.Failure, probe.Note)))
	}
	for line := range strings.Lines(node.ConfigError) {
		problems.Add(display.Red.Text(strings.TrimSpace(line)))
	}
	strays := display.Table{Indent: 2}
	for _, stray := range node.StrayJobs {
		state := display.Plain.Text("has ended")
		if stray.Running {
			state = display.Yellow.Text("runs")
		}
		strays.Add(display.Plain.Textf("was job %d", stray.Id), state, display.Dim.Text(stray.Directory))
	}
	printSection(out, "Jobs that Outlast does not know. When one has ended, delete its folder and restart the agent", strays)
	printSection(out, "Labels", labels)
	printSection(out, "Attributes", variablesTable(node.Attributes))
	printSection(out, "Hooks and metadata", probes)
	printSection(out, "Its config cannot be used, so it keeps an older one", problems)
}

func healthOf(probe *outlastv1.NodeProbe) display.Look {
	switch {
	case probe.Failure != "":
		return display.Look{Tone: display.Red, Mark: "✗", Word: "failing"}
	case !probe.Answered:
		return display.Look{Tone: display.Yellow, Mark: "○", Word: "no answer yet"}
	}
	return display.Look{Tone: display.Green, Mark: "✓", Word: "well"}
}

func reconfigCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "reconfig NAME",
		Short: "Have a node read its config again, and rerun its hooks",
		Long: `Have a node's agent read its config again and rerun its hooks, as SIGHUP does. Its jobs run on.
If the config has an error, this prints it, and the agent keeps the one that it had.`,
		Example: "  outlast node reconfig web7",
	}, func(ctx context.Context, c *client, args []string) error {
		response, err := c.nodes.ReconfigureNode(ctx, &outlastv1.ReconfigureNodeRequest{Name: args[0]})
		switch {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(response.Node)
		}
		c.out.Line(display.Plain.Textf("Node %s has read its config again.", args[0]))
		return nil
	}, asText, asJSON)
}

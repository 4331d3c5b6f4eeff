package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func nodeCommand() *cobra.Command {
	cmd := parent(&cobra.Command{Use: "node", Short: "Show, drain or resume one machine", Example: `  outlast node drain web7 --reason "new kernel" --wait
  outlast node resume web7`})
	cmd.AddCommand(showNodeCommand(), drainCommand(), resumeNodeCommand(), reconfigCommand(), revokeNodeCommand(), forgetCommand())
	return cmd
}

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
	f := newFacts()
	f.add("groups", strings.Join(node.Groups, ", "))
	f.add("organization", node.Organization)
	f.addSpan("capacity used", capacityUsed(node))
	f.addIf(node.Kubernetes, "runs jobs", "as pods")
	f.add("runs images with", node.ContainerEngine)
	f.add("jobs", listIDs(node.JobIds))
	f.add("start", node.Start)
	f.add("config", node.ConfigFile)
	if node.Revoked {
		f.addSpan("token", display.Red.Text("revoked"))
	}
	f.add("version", node.Version)
	out.Line()
	out.Table(f.Table)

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
		Use:     "reconfig NAME",
		Aliases: []string{"reconfigure"},
		Short:   "Have a node read its config again, and rerun its hooks",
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

func revokeNodeCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "revoke NAME",
		Short: "Take a node's token away, and disconnect it",
		Long: `Take a node's token away, and disconnect it. No agent can enrol under its name until the node is forgotten.

If the machine still has a join token, revoke that too.`,
		Example: "  outlast node revoke web7",
	}, func(ctx context.Context, c *client, args []string) error {
		response, err := c.nodes.RevokeNode(ctx, &outlastv1.RevokeNodeRequest{Name: args[0]})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response)
		}
		c.out.Line(display.Plain.Textf("Node %s is revoked.", args[0]))
		c.out.Line(display.Dim.Textf("Any jobs on it show as running. To give them up, and free its name: outlast node forget %s", args[0]))
		return nil
	}, asText, asJSON)
}

func forgetCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "forget NAME",
		Short: "Remove a node that is gone for good, and give up its jobs",
		Long: `Remove a node that is gone for good, and give up the jobs that ran on it. Its agent must not be connected.

Should it come back and enrol again, it kills those jobs, sends their output, and joins as a new node.`,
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
		count := len(response.JobIds)
		if count == 0 {
			c.out.Line(forgotten, display.Plain.Text("No job was running on it."))
			return nil
		}
		c.out.Line(forgotten, display.Yellow.Textf("%s %s %s given up.",
			english.PluralWord(count, "Job", "Jobs"), listIDs(response.JobIds), english.PluralWord(count, "was", "were")))
		c.out.Line(display.Dim.Textf("If the machine is still up, %s processes may run on until its agent is back.", english.PluralWord(count, "the job's", "their")))
		return nil
	}, asText, asJSON)
}

func listIDs(ids []int64) string {
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = display.ID(id)
	}
	return english.WordSeries(words, "and")
}

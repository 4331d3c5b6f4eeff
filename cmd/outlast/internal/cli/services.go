package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func servicesCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "services",
		Short: "List the replicas of Outlast's services",
		Long:  "List each service's replicas, with their versions, their shares of the work, and which one leads.",
		Example: `  outlast services
  outlast services -o json | jq -r '.replicas[] | select(.canary).name'`,
	}, func(ctx context.Context, c *client, _ []string) error {
		response, err := c.replicas.ListReplicas(ctx, &outlastv1.ListReplicasRequest{})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response)
		}
		table := display.Table{Header: []string{"SERVICE", "REPLICA", "HOST", "VERSION", "STARTED", "WEIGHT", "SHARE", "NOTES"}}
		for _, r := range response.Replicas {
			weight, share := r.Weight, percent(r.Share)
			if r.Service == "gateway" { // A load balancer decides.
				weight, share = "", ""
			}
			table.Add(display.Bold.Text(r.Service), display.Plain.Text(r.Name), display.Plain.Text(r.Host), display.Plain.Text(r.Version),
				display.Dim.Text(ago(r.Started.AsTime(), time.Now())), display.Dim.Text(weight), display.Plain.Text(share), roleOf(r))
		}
		c.out.Table(table)
		return nil
	}, asTable, asJSON)
}

func percent(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) }

func roleOf(r *outlastv1.Replica) display.Span {
	switch {
	case r.Stopping:
		return display.Yellow.Text("stopping")
	case r.CatchingUp:
		return display.Yellow.Text("catching up")
	case r.SetAsideReason != "":
		return display.Red.Text("canary, set aside: " + r.SetAsideReason)
	case r.Canary && r.Leader:
		return display.Yellow.Text("canary, leader")
	case r.Canary:
		return display.Yellow.Text("canary")
	case r.Leader:
		return display.Green.Text("leader")
	}
	return display.Span{}
}

func serviceCommand() *cobra.Command {
	cmd := parent(&cobra.Command{
		Use: "service", Short: "Move work or the lead between replicas",
		Long: "A REPLICA is a name from \"outlast services\", or a host or version that only one has.",
		Example: `  outlast service weigh v1.3.0 25%
  outlast service promote v1.3.0`,
	})
	cmd.AddCommand(weighCommand(), promoteCommand())
	return cmd
}

func weighCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "weigh REPLICA WEIGHT",
		Short: "Change a replica's share of the work",
		Long: `Change a replica's weight, until it is started again. A number counts against the others', which is 100 unless they
were given one. A percentage is a fixed share. With 0, the others take its work at once.`,
		Example: "  outlast service weigh v1.3.0 25%\n  outlast service weigh v1.3.0 0",
	}, func(ctx context.Context, c *client, args []string) error {
		response, err := c.replicas.WeighReplica(ctx, &outlastv1.WeighReplicaRequest{Name: args[0], Weight: args[1]})
		if err != nil {
			return err
		}
		r := response.Replica
		if c.format == asJSON {
			return c.printJSON(r)
		}
		c.out.Line(display.Plain.Textf("Replica %s, version %s, has weight %s, and %s of the work of %s.", r.Name, r.Version, r.Weight, percent(r.Share), r.Service))
		if r.SetAsideReason != "" {
			c.out.Line(display.Yellow.Text("It is set aside for now: " + r.SetAsideReason))
		}
		return nil
	}, asText, asJSON)
}

func promoteCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "promote REPLICA",
		Short: "Make a task-manager the leader",
		Long: `Make a task-manager the leader, which decides what runs next. It stays so until it stops, loses its share,
or another is promoted. No job notices.`,
		Example: "  outlast service promote v1.3.0",
	}, func(ctx context.Context, c *client, args []string) error {
		response, err := c.replicas.PromoteReplica(ctx, &outlastv1.PromoteReplicaRequest{Name: args[0]})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response)
		}
		c.out.Line(display.Plain.Textf("Replica %s, version %s, leads.", response.Replica.Name, response.Replica.Version))
		if former := response.Former; former != nil {
			c.out.Line(display.Dim.Textf("To go back to version %s: outlast service promote %s", former.Version, former.Name))
		}
		return nil
	}, asText, asJSON)
}

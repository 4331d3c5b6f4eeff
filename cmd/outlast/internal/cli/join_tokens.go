package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func joinTokenCommand() *cobra.Command {
	cmd := parent(&cobra.Command{
		Use: "join-token", Short: "Make, list or revoke the tokens with which agents enrol",
		Example: "  outlast join-token create rack7 --group edge",
	})
	cmd.AddCommand(createJoinTokenCommand(), listJoinTokensCommand(), revokeJoinTokenCommand())
	return cmd
}

func createJoinTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token with which agents can enrol",
		Long: `Make a token with which any number of agents can enrol, and print it this once. It is good for nothing else.
Each agent then has a token of its own, and no longer needs this one.`,
		Example: `  outlast join-token create rack7 --group edge
  outlast join-token create autoscaled --group cloud --lifetime 0`,
	}
	request, flags := &outlastv1.CreateJoinTokenRequest{}, cmd.Flags()
	flags.StringSliceVar(&request.Groups, "group", nil, "an instance `GROUP` that its nodes may join; may be repeated (default: any)")
	flagenv.Qualify(flags, "join-token", "group")
	flags.Func("lifetime", "the `TIME` that it is good for, such as 8h or 30d; 0 means until it is revoked (default: 1d)", func(text string) error {
		lifetime, err := parseLifetime(text)
		request.Lifetime = &lifetime
		return err
	})
	return remote(cmd, func(ctx context.Context, c *client, args []string) error {
		request.Name = args[0]
		response, err := c.joinTokens.CreateJoinToken(ctx, request)
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response)
		}
		c.out.Line(display.Plain.Text(response.Secret))
		c.remarks.Line(display.Dim.Textf("Give it to agents as OUTLAST_TOKEN. It is good until %s.", cmp.Or(display.Date(response.JoinToken.Expires), "it is revoked")))
		return nil
	}, asText, asJSON)
}

func listJoinTokensCommand() *cobra.Command {
	return remote(&cobra.Command{Use: "list", Short: "List the join tokens", Example: "  outlast join-token list"}, func(ctx context.Context, c *client, _ []string) error {
		response, err := c.joinTokens.ListJoinTokens(ctx, &outlastv1.ListJoinTokensRequest{})
		switch {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(response)
		case len(response.JoinTokens) == 0:
			c.remarks.Line(display.Plain.Text("There is no join token. To make one: outlast join-token create NAME"))
			return nil
		}
		table, now := display.Table{Header: []string{"NAME", "GROUPS", "EXPIRES", "MADE", "BY"}}, time.Now()
		for _, token := range response.JoinTokens {
			expires := display.Plain.Text("never")
			if token.Revoked {
				expires = display.Red.Text("revoked")
			} else if token.Expires != nil {
				expires = display.Plain.Text(ago(token.Expires.AsTime(), now))
			}
			table.Add(display.Bold.Text(token.Name), display.Plain.Text(cmp.Or(strings.Join(token.Groups, ", "), "any")), expires,
				display.Plain.Text(ago(token.Created.AsTime(), now)), display.Dim.Text(token.CreatedBy))
		}
		c.out.Table(table)
		return nil
	}, asTable, asJSON)
}

func revokeJoinTokenCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use: "revoke NAME", Short: "Let no more agents enrol with a token", Example: "  outlast join-token revoke rack7",
	}, func(ctx context.Context, c *client, args []string) error {
		response, err := c.joinTokens.RevokeJoinToken(ctx, &outlastv1.RevokeJoinTokenRequest{Name: args[0]})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response.JoinToken)
		}
		c.out.Line(display.Plain.Textf("Join token %s is revoked. The nodes that have enrolled with it go on.", args[0]))
		return nil
	}, asText, asJSON)
}

package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func tokenCommand() *cobra.Command {
	cmd := parent(&cobra.Command{
		Use: "token", Short: "Make, list or revoke the tokens of users and service accounts",
		Example: "  outlast token create ops/ci --description 'the release pipeline'",
	})
	cmd.AddCommand(createTokenCommand(), listTokensCommand(), revokeTokenCommand())
	return cmd
}

func createTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create [ACCOUNT]",
		Short: "Make a token, and print it this once",
		Long: `Make a token for yourself, for a service account's ORGANIZATION/NAME or for another user, and print it this once.
It has all the roles of its account.`,
		Example: `  outlast token create --lifetime 7d
  outlast token create ops/ci --description 'the release pipeline'`,
	}
	request := &outlastv1.CreateTokenRequest{}
	cmd.Flags().StringVar(&request.Description, "description", "", "`TEXT` that says what it is for")
	cmd.Flags().Func("lifetime", "the `TIME` that it is good for, such as 8h or 30d; up to 366d (default: 90d)", func(text string) (err error) {
		if request.Lifetime, err = parseLifetime(text); err == nil && request.Lifetime == 0 {
			return errors.New("give a time such as 90m, 8h or 30d; every token ends")
		}
		return err
	})
	return remote(cmd, func(ctx context.Context, c *client, args []string) error {
		request.Account = strings.Join(args, "")
		response, err := c.accounts.CreateToken(ctx, request)
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response)
		}
		c.out.Line(display.Plain.Text(response.Secret))
		c.remarks.Line(display.Dim.Textf("Token %s of %s is good until %s. Use it as OUTLAST_TOKEN.",
			response.Token.Id, response.Token.Account, display.Date(response.Token.Expires)))
		return nil
	}, asText, asJSON)
}

func listTokensCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use: "list [ACCOUNT]", Short: "List the tokens and logins that you manage", Example: "  outlast token list\n  outlast token list ops/ci",
	}, func(ctx context.Context, c *client, args []string) error {
		response, err := c.accounts.ListTokens(ctx, &outlastv1.ListTokensRequest{Account: strings.Join(args, "")})
		switch {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(response)
		case len(response.Tokens) == 0:
			c.remarks.Line(display.Plain.Text("There is no token. To make one: outlast token create [ACCOUNT]"))
			return nil
		}
		table, now := display.Table{Header: []string{"ID", "ACCOUNT", "EXPIRES", "MADE", "BY", "DESCRIPTION"}}, time.Now()
		for _, token := range response.Tokens {
			table.Add(display.Bold.Text(token.Id), display.Plain.Text(token.Account), display.Plain.Text(ago(token.Expires.AsTime(), now)),
				display.Plain.Text(ago(token.Created.AsTime(), now)), display.Dim.Text(token.CreatedBy), display.Plain.Text(token.Description))
		}
		c.out.Table(table)
		return nil
	}, asTable, asJSON)
}

func revokeTokenCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use: "revoke ID", Short: "End a token or a login, and the streams that it has open", Example: "  outlast token revoke k3vq7xw2m5ad",
	}, func(ctx context.Context, c *client, args []string) error {
		response, err := c.accounts.RevokeToken(ctx, &outlastv1.RevokeTokenRequest{Id: args[0]})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response.Token)
		}
		c.out.Line(display.Plain.Textf("Token %s of %s is revoked.", response.Token.Id, response.Token.Account))
		return nil
	}, asText, asJSON)
}

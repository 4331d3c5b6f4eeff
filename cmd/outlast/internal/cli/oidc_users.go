package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func oidcUserCommand() *cobra.Command {
	cmd := parent(&cobra.Command{
		Use: "oidc-user", Short: "List, disable or delete those who have logged in through OIDC", Example: "  outlast oidc-user list",
	})
	cmd.AddCommand(
		listOIDCUsersCommand(),
		changeOIDCUserCommand("disable", "End someone's tokens, and keep them from logging in", "%s is disabled, and has no tokens.",
			func(ctx context.Context, c *client, name string) (proto.Message, error) {
				response, err := c.accounts.DisableOIDCUser(ctx, &outlastv1.DisableOIDCUserRequest{Name: name})
				return response.GetUser(), err
			}),
		changeOIDCUserCommand("enable", "Let someone log in again", "%s can log in.",
			func(ctx context.Context, c *client, name string) (proto.Message, error) {
				response, err := c.accounts.EnableOIDCUser(ctx, &outlastv1.EnableOIDCUserRequest{Name: name})
				return response.GetUser(), err
			}),
		changeOIDCUserCommand("delete", "End someone's tokens, and free their name", "%s is deleted, and can log in anew if the provider lets them.",
			func(ctx context.Context, c *client, name string) (proto.Message, error) {
				return c.accounts.DeleteOIDCUser(ctx, &outlastv1.DeleteOIDCUserRequest{Name: name})
			}),
	)
	return cmd
}

func listOIDCUsersCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use: "list", Short: "List them, with the groups of their last login", Example: "  outlast oidc-user list",
	}, func(ctx context.Context, c *client, _ []string) error {
		response, err := c.accounts.ListOIDCUsers(ctx, &outlastv1.ListOIDCUsersRequest{})
		switch {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(response)
		case len(response.Users) == 0:
			c.remarks.Line(display.Plain.Text("Nobody has logged in through OIDC."))
			return nil
		}
		table, now := display.Table{Header: []string{"NAME", "STATE", "LAST LOGIN", "GROUPS"}}, time.Now()
		for _, user := range response.Users {
			state := display.Plain.Text("enabled")
			if user.Disabled {
				state = display.Red.Text("disabled")
			}
			table.Add(display.Bold.Text(user.Name), state, display.Plain.Text(ago(user.LastLogin.AsTime(), now)), display.Plain.Text(strings.Join(user.Groups, ", ")))
		}
		c.out.Table(table)
		return nil
	}, asTable, asJSON)
}

func changeOIDCUserCommand(verb, short, done string, call func(context.Context, *client, string) (proto.Message, error)) *cobra.Command {
	return remote(&cobra.Command{
		Use: verb + " NAME", Short: short, Example: "  outlast oidc-user " + verb + " oidc:contractor",
	}, func(ctx context.Context, c *client, args []string) error {
		response, err := call(ctx, c, args[0])
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response)
		}
		c.out.Line(display.Plain.Textf(done, args[0]))
		return nil
	}, asText, asJSON)
}

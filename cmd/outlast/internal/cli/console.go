package cli

import (
	"context"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/internal/account"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func consoleCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "console",
		Short: "Print a link to the web console",
		Long: `Print a link to the web console.

With the admin token, the link logs in as admin, once and within 15 minutes. Anyone else logs in on the page.`,
		Example: `  outlast console
  xdg-open "$(outlast console)"`,
	}, func(ctx context.Context, c *client, _ []string) error {
		link, err := c.accounts.CreateLoginLink(ctx, &outlastv1.CreateLoginLinkRequest{})
		switch status.Code(err) {
		case codes.OK:
			c.out.Line(display.Plain.Text(account.LinkURL(c.server, link.Code)))
		case codes.PermissionDenied, codes.FailedPrecondition:
			c.out.Line(display.Plain.Text(c.server))
		default:
			return err
		}
		return nil
	})
}

package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func keyCommand() *cobra.Command {
	cmd := remote(&cobra.Command{
		Use:   "key",
		Short: "Show or change the key under which secrets are stored",
		Long: `Show which key secrets are stored under, and since when. After a key has been lost, it also lists the secrets
that must be applied again. The key itself stays in its file on the server.`,
		Example: "  outlast key\n  outlast key rotate",
	}, func(ctx context.Context, c *client, _ []string) error {
		response, err := c.keys.GetKey(ctx, &outlastv1.GetKeyRequest{})
		if err != nil {
			return err
		}
		return c.printKey(response.Key)
	}, asText, asJSON)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("there is no command %q; use `outlast key`, `outlast key rotate` or `outlast key new FILE`", args[0])
		}
		return nil
	}
	cmd.AddCommand(rotateKeyCommand(), newKeyCommand())
	return cmd
}

func (c *client) printKey(key *outlastv1.Key) error {
	if c.format == asJSON {
		return c.printJSON(key)
	}
	if key.Id == "" {
		c.out.Line(display.Plain.Text("No secret has been stored yet."))
	} else {
		c.out.Line(display.Plain.Text("Secrets are stored under the key "), display.Bold.Text(key.Id), display.Plain.Textf(", since %s.", display.Date(key.Since)))
	}
	if key.NextId != "" {
		c.out.Line(display.Plain.Textf("The key file also has the new key %s. To move to it: outlast key rotate", key.NextId))
	}
	if len(key.LostSecrets) > 0 {
		c.out.Line(display.Red.Text("These were stored under a key that is lost. Apply them again, with their values:"))
		table, organization := display.Table{Indent: 2, Header: []string{"KIND", "NAME", "ORGANIZATION", "FIELD", "KEY"}}, organizationCell(key.LostSecrets)
		for _, lost := range key.LostSecrets {
			table.Add(display.Plain.Text(manifest.KindName(lost.Kind)), display.Bold.Text(lost.Name), organization(lost),
				display.Plain.Text(lost.Field), display.Dim.Text(lost.KeyId))
		}
		c.out.Table(table)
	}
	return nil
}

func rotateKeyCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "rotate",
		Short: "Move every secret under a new key",
		Long: `Move every secret under a new key, in one step. No job notices.

"outlast up" adds that key to its key file by itself. For a cluster, first run "outlast key new", and give the
file to catalog, task-manager, triggers and notifier. Nothing changes while one of their replicas lacks it.

The old key still opens the secrets that were stored before. If it has leaked, change those too.`,
		Example: "  outlast key rotate",
	}, func(ctx context.Context, c *client, _ []string) error {
		response, err := c.keys.RotateKey(ctx, &outlastv1.RotateKeyRequest{})
		if err == nil {
			err = c.printKey(response.Key)
		}
		if err == nil {
			c.remarks.Line(display.Dim.Text("Copy the key file to a safe place again: backups need its new key from now on."))
		}
		return err
	}, asText, asJSON)
}

func newKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "new FILE",
		Short:   "Add a key to a key file, or make the file",
		Long:    `Add a random key to the end of a key file, or make the file. It calls no server: "outlast key rotate" puts the key to use.`,
		Example: "  outlast key new secrets/key/secret.key",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := secret.AddKey(args[0])
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Added the key %s to %s.\n", id, args[0])
			}
			return err
		},
	}
}

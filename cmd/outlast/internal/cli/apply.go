package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/manifest"
)

var changeTones = map[outlastv1.Applied_Change]display.Tone{
	outlastv1.Applied_created:   display.Green,
	outlastv1.Applied_updated:   display.Yellow,
	outlastv1.Applied_unchanged: display.Dim,
}

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Create or replace the definitions in manifests",
		Long: `Create or replace the definitions in manifests, and upload the folders that they name.

All of them are stored, or none is: each problem is reported with its file and line.
Jobs that are already launched keep what they had.`,
		Example: `  outlast apply -f site.yaml
  outlast apply -f manifests/ -f staging.yaml
  render-manifests | outlast apply -f -`,
	}
	paths := cmd.Flags().StringArrayP("file", "f", nil, "the `PATH` of a manifest or a folder of them, or - for standard input; repeatable")
	remote(cmd, func(ctx context.Context, c *client, _ []string) error {
		bundle, err := interruptibly(ctx, func() (*manifest.Bundle, error) { return manifest.Read(*paths, cmd.InOrStdin()) })
		if err != nil {
			return err
		}
		response, err := bundle.Apply(ctx, c.catalog)
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response)
		}
		var table display.Table
		for _, result := range response.Results {
			table.Add(changeTones[result.Change].Text(result.Change.String()), display.Plain.Text(manifest.KindName(result.Kind)),
				display.Bold.Text(result.Name), display.Dim.Text(unlessDefault(result.Organization)))
		}
		c.out.Table(table)
		return nil
	}, asTable, asJSON)
	// This runs once OUTLAST_FILE has been read.
	cmd.Args = cobra.ArbitraryArgs
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if len(*paths) == 0 || len(args) > 0 {
			return errors.New("give each manifest with an -f of its own: write `outlast apply -f FILE|DIR|-`")
		}
		return nil
	}
	return cmd
}

// interruptibly lets Ctrl-C end the wait for read, which may be stuck on a terminal or a pipe.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var (
		value, none T
		done        = make(chan error, 1)
	)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

package cli

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var changeTones = map[outlastv1.Applied_Change]display.Tone{
	outlastv1.Applied_created:   display.Green,
	outlastv1.Applied_updated:   display.Yellow,
	outlastv1.Applied_unchanged: display.Dim,
	outlastv1.Applied_deleted:   display.Red,
}

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Create or replace the definitions in manifests",
		Long: `Create or replace the definitions in manifests, and upload the folders that they name.

All of them are stored, or none is: each problem is reported with its file and line.
Jobs that are already launched keep what they had, except for credentials and notification templates, which are
read when they are needed.

--prune also deletes the organization's definitions that are not in these files, so give it all of them, and try it
with --dry-run first. It never deletes an Installation, Organization, InstanceGroup, CredentialType or User.`,
		Example: `  outlast apply -f site.yaml
  outlast apply -f manifests/ -f staging.yaml
  outlast apply -f manifests/ --prune --dry-run
  render-manifests | outlast apply -f -`,
	}
	paths := cmd.Flags().StringArrayP("file", "f", nil, "the `PATH` of a manifest or a folder of them, or - for standard input; repeatable")
	dryRun := cmd.Flags().Bool("dry-run", false, "show what would change, and change nothing")
	prune := cmd.Flags().Bool("prune", false, "also delete the organization's definitions that have left the files")
	organizations := cmd.Flags().StringArray("organization", nil, "with --prune: the `NAME` of an organization to prune; repeatable (default: the only one in the files)")
	// OUTLAST_ORGANIZATION is set for other commands, and must not confirm a prune.
	flagenv.Qualify(cmd.Flags(), "apply", "organization")
	remote(cmd, func(ctx context.Context, c *client, _ []string) error {
		bundle, err := interruptibly(ctx, func() (*manifest.Bundle, error) { return manifest.Read(*paths, cmd.InOrStdin()) })
		if err != nil {
			return err
		}
		bundle.DryRun, bundle.Prune, bundle.PruneOrganizations = *dryRun, *prune, *organizations
		response, err := bundle.Apply(ctx, c.catalog)
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response)
		}
		if *dryRun {
			c.printRehearsal(response.Results)
		} else {
			c.printApplied(response.Results)
		}
		c.remarkSpared(response.Spared)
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

func appliedCells(result *outlastv1.Applied) []display.Span {
	var removed string
	if len(result.RemovedFields) > 0 {
		removed = "(removed: " + strings.Join(result.RemovedFields, ", ") + ")"
	}
	return []display.Span{
		changeTones[result.Change].Text(result.Change.String()), display.Plain.Text(manifest.KindName(result.Kind)),
		display.Bold.Text(result.Name), display.Dim.Text(unlessDefault(result.Organization)), display.Red.Text(removed),
	}
}

func (c *client) printApplied(results []*outlastv1.Applied) {
	var table display.Table
	for _, result := range results {
		table.Add(appliedCells(result)...)
	}
	c.out.Table(table)
}

var (
	diffTones = map[byte]display.Tone{'+': display.Green, '-': display.Red, '@': display.Cyan}
	// diffHeader is the same for every definition.
	diffHeader = regexp.MustCompile(`^--- .*\n\+\+\+ .*\n`)
)

func (c *client) printRehearsal(results []*outlastv1.Applied) {
	counts := map[outlastv1.Applied_Change]int{}
	for _, result := range results {
		if counts[result.Change]++; result.Change == outlastv1.Applied_unchanged {
			continue
		}
		c.printApplied([]*outlastv1.Applied{result})
		for line := range strings.Lines(diffHeader.ReplaceAllString(result.Diff, "")) {
			c.out.Line(diffTones[line[0]].Text("  " + strings.TrimSuffix(line, "\n")))
		}
		files := display.Table{Indent: 2}
		for _, file := range result.Files {
			files.Add(changeTones[file.Change].Text(file.Change.String()), display.Plain.Text(file.Path))
		}
		c.out.Table(files)
		if result.MoreFiles > 0 {
			c.out.Line(display.Dim.Textf("  and %d more", result.MoreFiles))
		}
		c.out.Line()
	}
	c.out.Line(display.Plain.Textf("Dry run, so nothing has changed: %d to create, %d to update, %d to delete, %d unchanged.",
		counts[outlastv1.Applied_created], counts[outlastv1.Applied_updated], counts[outlastv1.Applied_deleted], counts[outlastv1.Applied_unchanged]))
}

func (c *client) remarkSpared(spared []*outlastv1.Applied) {
	if len(spared) == 0 {
		return
	}
	c.remarks.Line(display.Plain.Text("These are not in the files either. They stay, as all organizations share them; `outlast delete` removes one."))
	table := display.Table{Indent: 2}
	for _, result := range spared {
		table.Add(appliedCells(result)[1:]...)
	}
	c.remarks.Table(table)
}

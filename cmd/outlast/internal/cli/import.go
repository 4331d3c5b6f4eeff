package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/awximport"
	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
)

func importCommand() *cobra.Command {
	cmd := parent(&cobra.Command{
		Use:     "import",
		Short:   "Turn another scheduler's definitions into manifests",
		Example: "  outlast import awx export.json",
	})
	cmd.AddCommand(importAWXCommand())
	return cmd
}

func importAWXCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "awx FILE",
		Short: "Turn the output of \"awx export\" into manifests",
		Long: `Turn the JSON or YAML of "awx export" into manifests, in a new or empty folder. FILE may be - for standard input.

It needs no server, and applies nothing. The folder's report.txt says what to do first, what is left out, and where
Outlast will behave differently. Exports have no secrets, so each gets an empty file to fill in. Schedules arrive disabled.`,
		Example: `  awx export >export.json
  outlast import awx export.json --into manifests
  outlast apply -f manifests --dry-run`,
		Args: arguments,
	}
	folder := cmd.Flags().String("into", "imported", "the new or empty folder `DIR` to write to")
	shown := registerLooks(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := awximport.CheckFolder(*folder); err != nil {
			return fmt.Errorf("%w; name a new or empty folder with --into", err)
		}
		result, err := interruptibly(cmd.Context(), func() (*awximport.Result, error) { return convertExport(args[0], cmd.InOrStdin()) })
		if err != nil {
			return err
		}
		if err := result.Write(*folder); err != nil {
			return err
		}
		out := display.NewScreen(cmd.OutOrStdout(), shown.color)
		printImport(out, result, *folder)
		return out.Err()
	}
	return cmd
}

func convertExport(path string, in io.Reader) (*awximport.Result, error) {
	name := "standard input"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("%w; give the file that `awx export >FILE` wrote", err)
		}
		defer file.Close()
		name, in = path, file
	}
	result, err := awximport.Convert(in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return result, nil
}

func printImport(out *display.Screen, result *awximport.Result, folder string) {
	table := display.Table{Header: []string{"KIND", "EXPORTED", "CARRIED", "LEFT OUT"}}
	for _, count := range result.Counts {
		leftOut := display.Plain.Text("")
		if count.Carried < count.Exported {
			leftOut = display.Yellow.Textf("%d", count.Exported-count.Carried)
		}
		table.Add(display.Plain.Text(count.Kind), display.Plain.Textf("%d", count.Exported), display.Plain.Textf("%d", count.Carried), leftOut)
	}
	out.Table(table)
	out.Line()
	report := filepath.Join(folder, awximport.ReportFile)
	if result.Definitions == 0 {
		out.Line(display.Yellow.Textf("Nothing could be carried. %s says why.", report))
		return
	}
	out.Line(display.Plain.Textf("Wrote %s to %s, and applied nothing. Next:", english.Plural(result.Definitions, "definition", ""), folder))
	out.Line(display.Plain.Textf("  Read %s: what to do first, what is left out, and what will differ.", report))
	if result.MissingSecrets > 0 {
		out.Line(display.Plain.Textf("  Fill in %s in %s.", english.Plural(result.MissingSecrets, "empty file", ""), filepath.Join(folder, awximport.SecretsFolder)))
	}
	if !plainPath.MatchString(folder) {
		folder = "'" + strings.ReplaceAll(folder, "'", `'\''`) + "'"
	}
	out.Line(display.Bold.Textf("  outlast apply -f %s --dry-run", folder))
}

// plainPath matches what a shell takes without quotes.
var plainPath = regexp.MustCompile(`^[\w./-]+$`)

package cli

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func doctorCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and say what to do about what is wrong",
		Long: `Check NATS and its settings, the services, their certificates and clocks, the nodes and the queue.

The exit status is 1 if there is a problem or a warning, 2 if no gateway answered, and otherwise 0.`,
		Example: `  outlast doctor
  outlast doctor -o json | jq -r '.findings[] | select(.severity == "problem").cause'`,
	}, func(ctx context.Context, c *client, _ []string) error {
		response, err := c.doctor.Examine(ctx, &outlastv1.ExamineRequest{})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			err = c.printJSON(response)
		} else {
			printFindings(c.out, response)
		}
		if err == nil && !response.Healthy {
			return errUnsuccessful
		}
		return err
	}, asText, asJSON)
}

func printFindings(out *display.Screen, response *outlastv1.ExamineResponse) {
	tones := map[outlastv1.Finding_Severity]display.Tone{outlastv1.Finding_problem: display.Red, outlastv1.Finding_warning: display.Yellow}
	counts := map[outlastv1.Finding_Severity]int{}
	for _, finding := range response.Findings {
		counts[finding.Severity]++
		out.Line(tones[finding.Severity].Text(finding.Severity.String()), display.Bold.Text("  "+finding.Check))
		out.Line(display.Plain.Text("  " + finding.Cause))
		out.Line(display.Dim.Text("  Remedy: "), display.Plain.Text(finding.Remedy))
		out.Line()
	}
	if len(response.Passed) > 0 {
		out.Line(display.Dim.Text("Passed: " + strings.Join(response.Passed, ", ")))
	}
	var found []string
	for _, severity := range []outlastv1.Finding_Severity{outlastv1.Finding_problem, outlastv1.Finding_warning} {
		if counts[severity] > 0 {
			found = append(found, english.Plural(counts[severity], severity.String(), ""))
		}
	}
	if len(found) == 0 {
		out.Line(display.Green.Text("Found nothing wrong."))
	} else {
		out.Line(display.Bold.Textf("Found %s.", english.WordSeries(found, "and")))
	}
}

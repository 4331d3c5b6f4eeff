package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	lifecycle "github.com/outlast-run/outlast/pkg/job"
)

const dateLayout = "2006-01-02 15:04:05 MST"

func jobCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "job ID",
		Short: "Show a job, its receipt and timeline, and a workflow's nodes",
		Example: `  outlast job 42
  outlast job 42 -o json | jq -r .status`,
	}, withJobID(func(ctx context.Context, c *client, id int64) error {
		response, err := c.jobs.GetJob(ctx, &outlastv1.GetJobRequest{Id: id})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response.Job)
		}
		printJob(c.out, response.Job, time.Now())
		return nil
	}), asText, asJSON)
}

func printJob(out *display.Screen, job *outlastv1.Job, now time.Time) {
	section := func(title string, table display.Table) {
		if len(table.Rows) > 0 {
			out.Line()
			out.Line(display.Bold.Text(title))
			out.Table(table)
		}
	}
	out.Line(display.Bold.Textf("Job %d", job.Id), display.Plain.Textf(" (%s)  ", job.Template), display.LookOf(job.Status).Span())
	for line := range strings.Lines(job.Explanation) {
		out.Line(display.Plain.Text(strings.TrimSuffix(line, "\n")))
	}
	out.Line()
	out.Table(jobFacts(job, now))
	section("Nodes", display.WorkflowNodes(job.Nodes, now))
	section("Variables", variablesTable(job.ExtraVars))
	section("Artifacts", variablesTable(job.Artifacts))
	section("Timeline", timelineTable(job))
	printReceipt(out, job)
}

func printReceipt(out *display.Screen, job *outlastv1.Job) {
	look, expected := display.ReceiptOf(job)
	if !expected {
		return
	}
	out.Line()
	out.Line(display.Bold.Text("Receipt"))
	out.Line(display.Plain.Text("  "), look.Span())
	table := display.Table{Indent: 4}
	add := func(name string, size int64, checksum string) {
		table.Add(display.Dim.Text(name), display.Plain.Textf("%s %s", humanize.Comma(size), english.PluralWord(int(size), "byte", "")),
			display.Dim.Text("SHA-256 "+cmp.Or(shortChecksum(checksum), "unknown")))
	}
	if receipt := job.Receipt; receipt != nil {
		add("written", receipt.WrittenBytes, receipt.WrittenSha256)
		add("stored", receipt.StoredBytes, receipt.StoredSha256)
	}
	out.Table(table)
}

// shortChecksum keeps a row within 80 columns. The JSON has all of it.
func shortChecksum(hex string) string {
	const shown = 32
	if len(hex) <= shown {
		return hex
	}
	return hex[:shown] + "…"
}

func variablesTable(text string) display.Table {
	table := display.Table{Indent: 2}
	members, isObject := membersOf(text)
	for _, m := range members {
		table.Add(display.Dim.Text(m.name), display.Plain.Text(string(m.value)))
	}
	if !isObject {
		// Variables that JSON cannot express come as YAML.
		for line := range strings.Lines(text) {
			table.Add(display.Plain.Text(strings.TrimSuffix(line, "\n")))
		}
	}
	return table
}

func timelineTable(job *outlastv1.Job) display.Table {
	table := display.Table{Indent: 2}
	for _, entry := range job.Timeline {
		at := entry.Time.AsTime()
		tone := display.Plain
		if lifecycle.Event(entry.Event) == lifecycle.EventResumed {
			tone = display.Cyan
		}
		table.Add(display.Dim.Text(at.Local().Format(time.TimeOnly)), display.Dim.Text("+"+display.Duration(at.Sub(job.Created.AsTime()))),
			tone.Text(entry.Message))
	}
	return table
}

func jobFacts(job *outlastv1.Job, now time.Time) display.Table {
	facts := display.Table{Indent: 2}
	add := func(name, value string) {
		if value != "" {
			facts.Add(display.Dim.Text(name), display.Plain.Text(value))
		}
	}
	add("Kind", jobKindWords[job.Kind])
	add("Organization", unlessDefault(job.Organization))
	if job.WorkflowJobId != 0 {
		add("Part of", fmt.Sprintf("job %d, as its node %s", job.WorkflowJobId, job.WorkflowNode))
	}
	add("Launched", date(job.Created))
	add("Launched by", job.LaunchedBy)
	add("Finished", date(job.Finished))
	if lifecycle.Ended(job.Status) {
		add("Took", display.Took(job.Started, job.Finished, now))
	} else {
		add("Running for", display.Took(job.Started, nil, now))
		if job.CancelRequested {
			add("Cancel", "requested")
		}
	}
	if job.GivenUp {
		add("Given up", "it was ended without word from its node")
	}
	add("Node", job.Node)
	add("Group", job.Group)
	if job.ExitCode != nil {
		add("Exit code", fmt.Sprint(*job.ExitCode))
	}
	add("Revision", job.ScmRevision)
	for _, id := range job.Dependencies {
		add("Update", fmt.Sprint("job ", id))
	}
	add("Limit", job.Limit)
	add("Tags", job.JobTags)
	if job.JobType == outlastv1.JobType_check {
		add("Mode", "check: it changes nothing")
	}
	return facts
}

func date(at *timestamppb.Timestamp) string {
	if at == nil {
		return ""
	}
	return at.AsTime().Local().Format(dateLayout)
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func jobCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "job ID",
		Short: "Show a job, its receipt and timeline, and a workflow's nodes",
		Example: `  outlast job 42
  outlast job 42 -o json | jq -r .status`,
	}, withJobID(func(ctx context.Context, c *client, id int64) error {
		job, err := c.getJob(ctx, id)
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(job)
		}
		var hosts []*outlastv1.HostResult
		if lifecycle.Ended(job.Status) && mayHaveHosts(job) {
			hosts, err = c.listHosts(ctx, id, false)
		}
		var parents []*outlastv1.WorkflowNode
		if job.Approval != nil {
			parents = c.parentsOf(ctx, job)
		}
		// The rest is worth having even if the hosts could not be read.
		printJob(c.out, job, parents, hosts, time.Now())
		return err
	}), asText, asJSON)
}

// parentsOf returns the nodes that lead to a job's own, or none if its workflow cannot be read.
func (c *client) parentsOf(ctx context.Context, job *outlastv1.Job) []*outlastv1.WorkflowNode {
	workflow, _ := c.getJob(ctx, job.WorkflowJobId)
	return slices.DeleteFunc(workflow.GetNodes(), func(node *outlastv1.WorkflowNode) bool {
		return !slices.Contains(slices.Concat(node.SuccessNodes, node.FailureNodes, node.AlwaysNodes), job.WorkflowNode)
	})
}

func printJob(out *display.Screen, job *outlastv1.Job, parents []*outlastv1.WorkflowNode, hosts []*outlastv1.HostResult, now time.Time) {
	out.Line(display.Bold.Textf("Job %d", job.Id), display.Plain.Textf(" (%s)  ", display.Name(job)), display.Decision(job).Span())
	for line := range strings.Lines(job.Explanation) {
		out.Line(display.Plain.Text(strings.TrimSuffix(line, "\n")))
	}
	if job.Wait != nil && job.Wait.Message != job.Explanation {
		out.Line(display.Plain.Text(job.Wait.Message))
	}
	if job.Approval != nil && !lifecycle.Ended(job.Status) {
		out.Line(display.Dim.Text(display.HowToDecide(job.Id)))
	}
	if gate := slices.IndexFunc(job.Nodes, awaitsDecision); gate >= 0 {
		out.Line(display.Dim.Textf("To see what %s asks, and what the nodes before it found: outlast job %d", job.Nodes[gate].Id, job.Nodes[gate].JobId))
	}
	out.Line()
	out.Table(jobFacts(job, now))
	printSection(out, "Nodes", display.WorkflowNodes(job.Nodes, now))
	printSection(out, "Hosts", hostsSummary(hosts))
	printSection(out, "Follows", display.WorkflowNodes(parents, now))
	if job.Approval != nil {
		printSection(out, "Inherited artifacts", variablesTable(job.ExtraVars))
	} else {
		printSection(out, "Variables", variablesTable(job.ExtraVars))
	}
	printSection(out, "Artifacts", variablesTable(job.Artifacts))
	printSection(out, "Earlier attempts", attemptsTable(job.EarlierAttempts, now))
	title := "Timeline"
	if versions := versionsOf(job); len(versions) == 1 {
		title += ", all by version " + versions[0]
	}
	printSection(out, title, timelineTable(job))
	printReceipt(out, job)
}

func awaitsDecision(node *outlastv1.WorkflowNode) bool {
	return node.Kind == outlastv1.JobKind_workflow_approval && node.Status == lifecycle.Pending
}

// printSection prints nothing for an empty table.
func printSection(out *display.Screen, title string, table display.Table) {
	if len(table.Rows) > 0 {
		out.Line()
		out.Line(display.Bold.Text(title))
		out.Table(table)
	}
}

func attemptsTable(attempts []*outlastv1.Attempt, now time.Time) display.Table {
	table := display.Table{Indent: 2, Header: []string{"ATTEMPT", "STATUS", "NODE", "TOOK", "RECEIPT", ""}}
	for _, attempt := range attempts {
		receipt, _ := display.ReceiptOf(attempt)
		table.Add(display.Plain.Textf("%d", attempt.Number), display.LookOf(attempt.Status).Span(), display.Plain.Text(attempt.Node),
			display.Plain.Text(display.Took(attempt.Started, attempt.Finished, now)), receipt.Tone.Text(receipt.Mark), display.Dim.Text(attempt.Explanation))
	}
	return table
}

func printReceipt(out *display.Screen, job *outlastv1.Job) {
	look, expected := display.ReceiptOf(job)
	if !expected {
		return
	}
	title := "Receipt"
	if job.Attempt > 1 {
		title = fmt.Sprint("Receipt of attempt ", job.Attempt)
	}
	out.Line()
	out.Line(display.Bold.Text(title))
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
	if object, isObject := parseObject(text); isObject {
		for name, value := range object.ForEach {
			table.Add(display.Dim.Text(name.Str), display.Plain.Text(value.Raw))
		}
	} else {
		// Variables that JSON cannot express come as YAML.
		for line := range strings.Lines(text) {
			table.Add(display.Plain.Text(strings.TrimSuffix(line, "\n")))
		}
	}
	return table
}

// parseObject keeps a JSON object's order, and its numbers as they are written.
func parseObject(text string) (object gjson.Result, isObject bool) {
	if !gjson.Valid(text) {
		return object, false
	}
	object = gjson.Get(text, "@ugly")
	return object, object.IsObject()
}

func timelineTable(job *outlastv1.Job) display.Table {
	table, several := display.Table{Indent: 2}, len(versionsOf(job)) > 1
	for _, entry := range job.Timeline {
		var handlers []string
		for _, handler := range entry.Handlers {
			if several {
				handlers = append(handlers, handler.Service+" "+handler.Version)
			}
		}
		at := entry.Time.AsTime()
		tone := display.Plain
		if lifecycle.Event(entry.Event) == lifecycle.EventResumed {
			tone = display.Cyan
		}
		table.Add(display.Dim.Text(at.Local().Format(time.TimeOnly)), display.Dim.Text("+"+display.Duration(at.Sub(job.Created.AsTime()))),
			display.Dim.Text(entry.Event), display.Dim.Text(strings.Join(handlers, ", ")), tone.Text(entry.Message))
	}
	return table
}

func versionsOf(job *outlastv1.Job) (versions []string) {
	for _, entry := range job.Timeline {
		for _, handler := range entry.Handlers {
			if !slices.Contains(versions, handler.Version) {
				versions = append(versions, handler.Version)
			}
		}
	}
	return versions
}

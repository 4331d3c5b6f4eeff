package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const largestPageOfHosts = 10_000

var (
	hostOK          = display.Look{Tone: display.Green, Mark: "✓", Word: "ok"}
	hostChanged     = display.Look{Tone: display.Yellow, Mark: "✓", Word: "changed"}
	hostFailed      = display.Look{Tone: display.Red, Mark: "✗", Word: "failed"}
	hostUnreachable = display.Look{Tone: display.Red, Mark: "✗", Word: "unreachable"}
	hostUnfinished  = display.Look{Tone: display.Yellow, Mark: "⊘", Word: "unfinished"}
)

func hostsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hosts ID",
		Short: "Show what a job did on each host",
		Long: `Show what a playbook or an ad hoc command did on each host that it was aimed at, once it has ended.

A host is unfinished if it failed, was unreachable, or its turn was cut short or never came.
Those are the hosts that "outlast relaunch ID --failed-hosts" runs on.`,
		Example: `  outlast hosts 42
  outlast hosts 42 --unfinished -o json | jq -r '.hosts[].host_name'`,
	}
	onlyUnfinished := cmd.Flags().Bool("unfinished", false, "only the hosts on which it did not run to its end")
	return remote(cmd, withJobID(func(ctx context.Context, c *client, id int64) error {
		// Asked first, since a job that ends between the two calls has hosts after all.
		job, err := c.getJob(ctx, id)
		if err != nil {
			return err
		}
		hosts, err := c.listHosts(ctx, id, *onlyUnfinished)
		switch {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(&outlastv1.ListHostResultsResponse{Hosts: hosts})
		case len(hosts) > 0:
			c.out.Table(hostsTable(hosts))
			if !lifecycle.Ended(job.Status) {
				c.remarks.Line(display.Dim.Textf("Job %d is still %s, so there may be more.", id, job.Status))
			}
		case !mayHaveHosts(job):
			c.remarks.Line(display.Plain.Textf("Job %d is of the kind %s, which has no hosts of its own.%s", id, jobKindWords[job.Kind], nodeToTry(job)))
		case !lifecycle.Ended(job.Status):
			c.remarks.Line(display.Plain.Textf("Job %d is still %s. Its hosts are known once it has ended.", id, job.Status))
		case *onlyUnfinished:
			c.remarks.Line(display.Plain.Textf("Job %d has no unfinished hosts.", id))
		default:
			c.remarks.Line(display.Plain.Textf("Job %d has no hosts: it ran a command, matched none, or did not get that far.", id))
		}
		return nil
	}), asTable, asJSON)
}

// nodeToTry points to one of a workflow's jobs: the first that did not succeed, or else the first.
func nodeToTry(workflow *outlastv1.Job) string {
	var best *outlastv1.WorkflowNode
	for _, node := range workflow.Nodes {
		ran := node.JobId != 0 && (node.Kind == outlastv1.JobKind_job || node.Kind == outlastv1.JobKind_workflow_job)
		if ran && (best == nil || best.Status == lifecycle.Successful && node.Status != lifecycle.Successful) {
			best = node
		}
	}
	if best == nil {
		return ""
	}
	return fmt.Sprintf(" For those of %s: outlast hosts %d", best.Id, best.JobId)
}

func mayHaveHosts(job *outlastv1.Job) bool {
	return job.Kind == outlastv1.JobKind_job || job.Kind == outlastv1.JobKind_ad_hoc_command || job.JobSliceCount > 0
}

func (c *client) listHosts(ctx context.Context, id int64, onlyUnfinished bool) (hosts []*outlastv1.HostResult, err error) {
	request := &outlastv1.ListHostResultsRequest{Id: id, Unfinished: onlyUnfinished, PageSize: largestPageOfHosts}
	for more := true; more; more = request.PageToken != "" {
		page, err := c.jobs.ListHostResults(ctx, request)
		if err != nil {
			return nil, err
		}
		hosts, request.PageToken = append(hosts, page.Hosts...), page.NextPageToken
	}
	return hosts, nil
}

func lookOfHost(host *outlastv1.HostResult) display.Look {
	switch {
	case host.Failed && host.Dark > 0:
		return hostUnreachable
	case host.Failed:
		return hostFailed
	case host.Unfinished:
		return hostUnfinished
	case host.Changed > 0:
		return hostChanged
	}
	return hostOK
}

func hostsTable(hosts []*outlastv1.HostResult) display.Table {
	table := display.Table{Header: []string{"HOST", "RESULT", "OK", "CHANGED", "UNREACHABLE", "FAILED", "SKIPPED", "RESCUED", "IGNORED"}}
	for _, host := range hosts {
		row := []display.Span{display.Bold.Text(host.HostName), lookOfHost(host).Span()}
		for _, count := range []int32{host.Ok, host.Changed, host.Dark, host.Failures, host.Skipped, host.Rescued, host.Ignored} {
			tone := display.Plain
			if count == 0 {
				tone = display.Dim
			}
			row = append(row, tone.Textf("%d", count))
		}
		table.Add(row...)
	}
	return table
}

// hostsSummary has a row for each result, with how many hosts have it and the first few of them.
func hostsSummary(hosts []*outlastv1.HostResult) display.Table {
	const named = 3
	names := map[display.Look][]string{}
	for _, host := range hosts {
		look := lookOfHost(host)
		names[look] = append(names[look], host.HostName)
	}
	table := display.Table{Indent: 2}
	for _, look := range []display.Look{hostOK, hostChanged, hostFailed, hostUnreachable, hostUnfinished} {
		count := len(names[look])
		if count == 0 {
			continue
		}
		some := strings.Join(names[look][:min(count, named)], ", ")
		if count > named {
			some += fmt.Sprintf(" and %s more", humanize.Comma(int64(count-named)))
		}
		table.Add(look.Span(), display.Plain.Text(humanize.Comma(int64(count))), display.Dim.Text(some))
	}
	return table
}

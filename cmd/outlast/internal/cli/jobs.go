package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var jobKindWords = map[outlastv1.JobKind]string{
	outlastv1.JobKind_job:               "job",
	outlastv1.JobKind_workflow_job:      "workflow",
	outlastv1.JobKind_project_update:    "project-update",
	outlastv1.JobKind_inventory_update:  "inventory-update",
	outlastv1.JobKind_ad_hoc_command:    "adhoc",
	outlastv1.JobKind_workflow_approval: "approval",
}

func jobsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "List jobs, newest first",
		Long:  `List jobs, newest first. WHY tells why a job waits, or ended as it did; "outlast why ID" says more.`,
		Example: `  outlast jobs
  outlast jobs --kind approval --status pending
  outlast jobs --status failed --template deploy
  outlast jobs --all -o json | jq '.jobs[].id'`,
	}
	request := &outlastv1.ListJobsRequest{}
	flags := cmd.Flags()
	enumFlag(flags, "status", "only those whose `STATUS` is "+oneOf(enumWords[outlastv1.JobStatus]())+"; may be repeated", func(status outlastv1.JobStatus) {
		request.Status = append(request.Status, status)
	})
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(jobKindWords)) {
		kinds = append(kinds, jobKindWords[kind])
	}
	wordFlag(flags, "kind", "only those of the `KIND` "+oneOf(kinds), kinds, func(word string) bool {
		request.Kind = parseJobKind(word)
		return request.Kind != 0
	})
	flags.StringVar(&request.Label, "label", "", "only those with the `LABEL`")
	flagenv.Qualify(flags, "jobs", "kind", "label")
	flags.StringVar(&request.Template, "template", "", "only those of the template `NAME`")
	flags.StringVar(&request.Organization, "organization", "", "only those of the organization `NAME`")
	flags.Int32VarP(&request.PageSize, "page-size", "n", 0, "list `N` jobs, at most 1000 (default 50)")
	flags.StringVar(&request.PageToken, "page-token", "", "go on from the page that ended with this `TOKEN`")
	all := flags.Bool("all", false, "list every page")
	return remote(cmd, func(ctx context.Context, c *client, _ []string) error {
		if *all && request.PageSize == 0 {
			request.PageSize = largestPage
		}
		var jobs []*outlastv1.Job
		for more := true; more; more = *all && request.PageToken != "" {
			page, err := c.jobs.ListJobs(ctx, request)
			if err != nil {
				return err
			}
			jobs, request.PageToken = append(jobs, page.Jobs...), page.NextPageToken
		}
		if c.format == asJSON {
			return c.printJSON(&outlastv1.ListJobsResponse{Jobs: jobs, NextPageToken: request.PageToken})
		}
		if len(jobs) == 0 {
			c.remarks.Line(display.Plain.Text("No jobs found."))
		} else {
			c.out.Table(jobsTable(jobs, time.Now()))
		}
		if request.PageToken != "" {
			c.remarks.Line(display.Dim.Textf("There are more: add --all, or --page-token %s", request.PageToken))
		}
		c.sayIfPaused(ctx)
		return nil
	}, asTable, asJSON)
}

func jobsTable(jobs []*outlastv1.Job, now time.Time) display.Table {
	table := display.Table{Header: []string{"ID", "TEMPLATE", "ORGANIZATION", "KIND", "STATUS", "NODE", "LAUNCHED", "TOOK", "WHY"}, FitLast: true}
	organization := organizationCell(jobs)
	for _, job := range jobs {
		why := display.Dim.Text(job.Explanation).Clip()
		if job.Wait != nil {
			why = display.Plain.Text(job.Wait.Message)
		}
		table.Add(display.Bold.Text(display.ID(job.Id)), display.Plain.Text(job.Template), organization(job),
			display.Plain.Text(jobKindWords[job.Kind]), display.LookOf(job.Status).Span(), display.Plain.Text(job.Node),
			display.Plain.Text(ago(job.Created.AsTime(), now)), display.Plain.Text(display.Took(job.Started, job.Finished, now)), why)
	}
	return table
}

// parseJobKind takes the word that a list shows, or the API's. It returns 0 for any other.
func parseJobKind(word string) outlastv1.JobKind {
	fold := strings.NewReplacer("-", "", "_", "", " ", "").Replace
	for kind, shown := range jobKindWords {
		if strings.EqualFold(fold(word), fold(shown)) || strings.EqualFold(fold(word), fold(kind.String())) {
			return kind
		}
	}
	return 0
}

func ago(then, now time.Time) string {
	return humanize.RelTime(then, now, "ago", "from now")
}

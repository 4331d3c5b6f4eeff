package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/completion"
	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
	"github.com/outlast-run/outlast/internal/audit"
	"github.com/outlast-run/outlast/internal/seconds"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List who did what, newest first",
		Long: `List who applied, launched, canceled, approved, drained or otherwise changed what, and when.

A superuser or a system auditor sees everything, and the admin of an organization what was done in that.`,
		Example: `  outlast audit --since 24h
  outlast audit --name deploy --action applied
  outlast audit --job 42
  outlast audit --since 2026-03-01 --until 2026-04-01 --all -o json`,
	}
	request := &outlastv1.ListAuditEntriesRequest{}
	flags := cmd.Flags()
	flags.StringVar(&request.Actor, "actor", "", "only what `WHO` did")
	enumFlag(flags, "action", "only this `ACTION`, such as applied, launched, canceled, approved or drained", func(action outlastv1.AuditEntry_Action) {
		request.Action = action
	})
	flags.StringVar(&request.Kind, "kind", "", "only to this `KIND`, such as job-template, node or token")
	flags.StringVar(&request.Name, "name", "", "only to what has this `NAME`")
	var kinds []string
	for _, kind := range audit.Kinds() {
		kinds = append(kinds, dashed(kind))
	}
	completion.Offer(flags, "kind", kinds...)
	flagenv.Qualify(flags, "audit", "kind", "name")
	flags.StringVar(&request.Organization, "organization", "", "only in the organization `NAME`")
	flags.Func("job", "only to the job `ID`, or to its nodes", func(id string) (err error) {
		request.JobId, err = parseJobID(id)
		return err
	})
	pastFlag := func(into **timestamppb.Timestamp, name, usage string) {
		flags.Func(name, usage, func(text string) error {
			at, err := parsePast(text, time.Now())
			*into = timestamppb.New(at)
			return err
		})
	}
	pastFlag(&request.Since, "since", "only from this `TIME` on: a date, a date and time, or so long ago, as in 90m or 7d")
	pastFlag(&request.Until, "until", "only before this `TIME`")
	flags.Int32VarP(&request.PageSize, "page-size", "n", 0, "list `N` entries, at most 1000 (default 50)")
	flags.StringVar(&request.PageToken, "page-token", "", "go on from the page that ended with this `TOKEN`")
	all := flags.Bool("all", false, "list every page")
	return remote(cmd, func(ctx context.Context, c *client, _ []string) error {
		if *all && request.PageSize == 0 {
			request.PageSize = largestPage
		}
		listed := &outlastv1.ListAuditEntriesResponse{}
		for more := true; more; more = *all && request.PageToken != "" {
			page, err := c.audit.ListAuditEntries(ctx, request)
			if err != nil {
				return err
			}
			listed.Entries, listed.NextPageToken, request.PageToken = append(listed.Entries, page.Entries...), page.NextPageToken, page.NextPageToken
		}
		return c.printAudit(listed)
	}, asTable, asJSON)
}

func (c *client) printAudit(listed *outlastv1.ListAuditEntriesResponse) error {
	switch {
	case c.format == asJSON:
		return c.printJSON(listed)
	case len(listed.Entries) == 0:
		c.remarks.Line(display.Plain.Text("No entries found."))
		return nil
	}
	table := display.Table{Header: []string{"TIME", "ACTOR", "ACTION", "KIND", "NAME", "ORGANIZATION", "JOB", "DETAIL"}, FitLast: true}
	organization := organizationCell(listed.Entries)
	for _, e := range listed.Entries {
		var job string
		if e.JobId != 0 {
			job = display.ID(e.JobId)
		}
		table.Add(display.Dim.Text(e.Time.AsTime().Local().Format(time.DateTime)), display.Bold.Text(e.Actor), auditTones[e.Action].Text(dashed(e.Action.String())),
			display.Plain.Text(dashed(e.Kind)), display.Plain.Text(e.Name), organization(e), display.Plain.Text(job), display.Dim.Text(e.Detail))
	}
	c.out.Table(table)
	if listed.NextPageToken != "" {
		c.remarks.Line(display.Dim.Textf("There are more: add --all, or --page-token %s", listed.NextPageToken))
	}
	return nil
}

// auditTones set off what ends or stops something.
var auditTones = map[outlastv1.AuditEntry_Action]display.Tone{
	outlastv1.AuditEntry_deleted: display.Red, outlastv1.AuditEntry_denied: display.Red, outlastv1.AuditEntry_revoked: display.Red,
	outlastv1.AuditEntry_forgot: display.Red, outlastv1.AuditEntry_canceled: display.Yellow, outlastv1.AuditEntry_paused: display.Yellow,
	outlastv1.AuditEntry_drained: display.Yellow, outlastv1.AuditEntry_disabled: display.Yellow,
}

// parsePast takes a time with no zone to be in that of now.
func parsePast(text string, now time.Time) (time.Time, error) {
	// A bare number could be a year.
	if ago, err := seconds.Parse(text); err == nil && seconds.HasUnit(text) {
		return now.Add(-time.Duration(ago) * time.Second), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return at, nil
		}
	}
	return now, errors.New("give a date such as 2026-03-01, a time such as 2026-03-01T14:00, or how long ago, such as 90m or 7d")
}

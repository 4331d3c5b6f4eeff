package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/internal/definition"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func auditCommands() []*cobra.Command {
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
	flags.Func("action", "only this `ACTION`, such as applied, launched, canceled, approved or drained", func(word string) (err error) {
		request.Action, err = parseAuditAction(word)
		return err
	})
	flags.StringVar(&request.Kind, "kind", "", "only to this `KIND`, such as job-template, node or token")
	flags.StringVar(&request.Name, "name", "", "only to what has this `NAME`")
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
	return []*cobra.Command{remote(cmd, func(ctx context.Context, c *client, _ []string) error {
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
	}, asTable, asJSON)}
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
	several := slices.ContainsFunc(listed.Entries, func(e *outlastv1.AuditEntry) bool {
		return e.Organization != "" && e.Organization != definition.DefaultOrganization
	})
	for _, e := range listed.Entries {
		var organization, job string
		if several {
			organization = e.Organization
		}
		if e.JobId != 0 {
			job = display.ID(e.JobId)
		}
		table.Add(display.Dim.Text(e.Time.AsTime().Local().Format(time.DateTime)), display.Bold.Text(e.Actor), auditTones[e.Action].Text(dashed(e.Action.String())),
			display.Plain.Text(dashed(e.Kind)), display.Plain.Text(e.Name), display.Plain.Text(organization), display.Plain.Text(job), display.Dim.Text(e.Detail))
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

func dashed(word string) string { return strings.ReplaceAll(word, "_", "-") }

func parseAuditAction(word string) (outlastv1.AuditEntry_Action, error) {
	var words []string
	for number := 1; number < len(outlastv1.AuditEntry_Action_name); number++ {
		action := outlastv1.AuditEntry_Action(number)
		if words = append(words, dashed(action.String())); strings.EqualFold(dashed(word), words[number-1]) {
			return action, nil
		}
	}
	return 0, fmt.Errorf("use one of %s", strings.Join(words, ", "))
}

// parsePast takes a time with no zone to be in that of now.
func parsePast(text string, now time.Time) (time.Time, error) {
	if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(digits, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return at, nil
		}
	}
	return now, errors.New("give a date such as 2026-03-01, a time such as 2026-03-01T14:00, or how long ago, such as 90m or 7d")
}

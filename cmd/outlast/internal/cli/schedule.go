package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const scheduleOrganization = "the organization's `NAME`, if several have such a schedule"

func scheduleCommand() *cobra.Command {
	cmd := parent(&cobra.Command{
		Use:   "schedule",
		Short: "Show, preview, disable or enable a schedule",
		Example: `  outlast schedule show nightly
  outlast schedule disable nightly --reason "the mirror is down"`,
	})
	cmd.AddCommand(showScheduleCommand(), previewScheduleCommand(), disableScheduleCommand(), enableScheduleCommand())
	return cmd
}

func showScheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Show a schedule's next runs, and what came of its latest",
		Long:  "Show a schedule's next runs, and what came of its latest, in its own time zone.",
		Example: `  outlast schedule show nightly
  outlast schedule show nightly --count 30`,
	}
	request := &outlastv1.GetScheduleRequest{}
	var count *int32
	cmd.Flags().StringVar(&request.Organization, "organization", "", scheduleOrganization)
	numberFlag(cmd.Flags(), &count, "count", "show the next `N` runs (default 5)")
	return remote(cmd, func(ctx context.Context, c *client, args []string) error {
		request.Name, request.Count = args[0], orZero(count)
		response, err := c.schedules.GetSchedule(ctx, request)
		switch {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(response.Schedule)
		}
		printSchedule(c.out, response.Schedule, time.Now())
		return nil
	}, asText, asJSON)
}

func printSchedule(out *display.Screen, s *outlastv1.ScheduleState, now time.Time) {
	why, stopped := whyStopped(s)
	if !stopped {
		why = display.Green.Text("enabled")
	}
	out.Line(display.Bold.Textf("Schedule %s  ", s.Name), why)
	out.Line()
	f := newFacts()
	if s.Disablement != nil {
		f.add("disabled since", inZone(s.Disablement.Since, s.Timezone))
	}
	f.add("launches", targetOf(s))
	f.add("rrule", strings.Join(strings.Fields(s.Rrule), " "))
	f.add("cron", strings.TrimSpace(s.Cron))
	f.add("time zone", s.Timezone)
	f.add("max lateness", display.Duration(time.Duration(s.MaxLateness)*time.Second))
	f.add("overlap", s.Overlap.String())
	out.Table(f.Table)

	title := "Next runs"
	if stopped {
		title += ", if it is enabled"
	}
	printSection(out, title, runsTable(s.NextRuns, s.Timezone, now, 2))
	latest := display.Table{Indent: 2}
	for _, o := range s.Occurrences {
		var until display.Span
		if o.Count > 1 {
			until = display.Dim.Textf("(to %s)", inZone(o.LastTime, s.Timezone))
		}
		latest.Add(display.Plain.Text(inZone(o.Time, s.Timezone)), outcomeOf(o), until)
	}
	printSection(out, "Latest", latest)
}

func runsTable(runs []*timestamppb.Timestamp, zone string, now time.Time, indent int) display.Table {
	table := display.Table{Indent: indent}
	for _, at := range runs {
		var wait display.Span
		if left := at.AsTime().Sub(now); left > 0 {
			wait = display.Dim.Text("in " + display.Duration(left))
		}
		table.Add(display.Plain.Text(inZone(at, zone)), wait)
	}
	return table
}

func previewScheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preview",
		Short: "Show when a rule would run, without storing it",
		Example: `  outlast schedule preview --cron '30 2 * * mon-fri' --timezone Europe/Berlin
  outlast schedule preview --rrule 'DTSTART;TZID=Europe/Berlin:20270104T023000 RRULE:FREQ=DAILY' --after 2027-03-26`,
	}
	request, flags := &outlastv1.PreviewScheduleRequest{}, cmd.Flags()
	var count *int32
	flags.StringVar(&request.Rrule, "rrule", "", "a DTSTART and its `RULES`, as in a manifest")
	flags.StringVar(&request.Cron, "cron", "", "a cron `EXPRESSION`")
	flags.StringVar(&request.Timezone, "timezone", "", "the `ZONE` of --cron (default UTC)")
	numberFlag(flags, &count, "count", "show `N` runs (default 5)")
	flags.Func("after", "begin after this `TIME`, or midnight in UTC of a date (default now)", func(text string) error {
		for _, layout := range []string{time.RFC3339, time.DateOnly} {
			if after, err := time.Parse(layout, text); err == nil {
				request.After = timestamppb.New(after)
				return nil
			}
		}
		return errors.New("give a date such as 2027-03-26, or a time such as 2027-03-26T12:00:00+01:00")
	})
	return remote(cmd, func(ctx context.Context, c *client, _ []string) error {
		if request.Count = orZero(count); request.Rrule+request.Cron == "" {
			return errors.New("give --cron or --rrule; `outlast schedule show NAME` shows the runs of one that is stored")
		}
		response, err := c.schedules.PreviewSchedule(ctx, request)
		switch {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(response)
		case len(response.NextRuns) == 0:
			c.remarks.Line(display.Plain.Text("The rule has no more runs."))
		}
		c.out.Table(runsTable(response.NextRuns, response.Timezone, time.Now(), 0))
		return nil
	}, asText, asJSON)
}

func disableScheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "disable NAME",
		Short: "Stop a schedule from launching",
		Long: `Stop a schedule from launching, until "outlast schedule enable". An apply does not undo this.

Jobs that it has launched go on, also those that are still queued.`,
		Example: `  outlast schedule disable nightly --reason "the mirror is down"`,
	}
	request := &outlastv1.DisableScheduleRequest{}
	cmd.Flags().StringVar(&request.Reason, "reason", "", "`TEXT` to show with the schedule")
	cmd.Flags().StringVar(&request.Organization, "organization", "", scheduleOrganization)
	return remote(cmd, func(ctx context.Context, c *client, args []string) error {
		request.Name = args[0]
		response, err := c.schedules.DisableSchedule(ctx, request)
		switch {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(response.Schedule)
		}
		c.out.Line(display.Plain.Textf("Schedule %s is disabled, and launches nothing until it is enabled.", request.Name))
		for _, o := range response.Schedule.Occurrences {
			if s := o.JobStatus; s == outlastv1.JobStatus_pending || s == outlastv1.JobStatus_waiting || s == outlastv1.JobStatus_running {
				c.out.Line(display.Yellow.Textf("Its job %d is %s. To stop that too: outlast cancel %[1]d", o.JobId, s))
			}
		}
		return nil
	}, asText, asJSON)
}

func enableScheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "enable NAME",
		Short:   "Let a schedule launch again",
		Long:    `Undo "outlast schedule disable". The runs that it has left out are recorded as skipped, and are not made up for.`,
		Example: "  outlast schedule enable nightly",
	}
	request := &outlastv1.EnableScheduleRequest{}
	cmd.Flags().StringVar(&request.Organization, "organization", "", scheduleOrganization)
	return remote(cmd, func(ctx context.Context, c *client, args []string) error {
		request.Name = args[0]
		response, err := c.schedules.EnableSchedule(ctx, request)
		if err != nil {
			return err
		}
		s := response.Schedule
		switch why, stopped := whyStopped(s); {
		case c.format == asJSON:
			return c.printJSON(s)
		case stopped:
			c.out.Line(display.Plain.Textf("Schedule %s still launches nothing: ", s.Name), why)
		default:
			c.out.Line(display.Plain.Textf("Schedule %s is enabled. Its next run is on %s.", s.Name, inZone(s.NextRuns[0], s.Timezone)))
		}
		return nil
	}, asText, asJSON)
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func schedulesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "schedules",
		Short:   "List schedules, with their next and last runs",
		Example: "  outlast schedules",
	}
	request := &outlastv1.ListSchedulesRequest{}
	cmd.Flags().StringVar(&request.Organization, "organization", "", "only those of the organization `NAME`")
	return remote(cmd, func(ctx context.Context, c *client, _ []string) error {
		response, err := c.schedules.ListSchedules(ctx, request)
		switch {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(response)
		case len(response.Schedules) == 0:
			c.remarks.Line(display.Plain.Text("There are no schedules. Define one with `kind: Schedule`, and apply it."))
			return nil
		}
		c.out.Table(schedulesTable(response.Schedules))
		return nil
	}, asTable, asJSON)
}

func schedulesTable(schedules []*outlastv1.ScheduleState) display.Table {
	table := display.Table{Header: []string{"NAME", "ORGANIZATION", "LAUNCHES", "NEXT", "LAST", "OUTCOME"}, FitLast: true}
	organization := organizationCell(schedules)
	for _, s := range schedules {
		var last, outcome display.Span
		next, stopped := whyStopped(s)
		if !stopped {
			next = display.Plain.Text(inZone(s.NextRuns[0], s.Timezone))
		}
		if len(s.Occurrences) > 0 {
			last, outcome = display.Plain.Text(inZone(s.Occurrences[0].LastTime, s.Timezone)), outcomeOf(s.Occurrences[0])
		}
		table.Add(display.Plain.Text(s.Name).Clip(), organization(s), display.Plain.Text(targetOf(s)).Clip(), next.Clip(), last, outcome)
	}
	return table
}

// whyStopped says why a schedule will launch nothing, if so.
func whyStopped(s *outlastv1.ScheduleState) (why display.Span, stopped bool) {
	switch {
	case s.Disablement != nil:
		return display.Yellow.Text(strings.TrimSuffix("disabled by "+s.Disablement.By+": "+s.Disablement.Reason, ": ")), true
	case !s.Enabled:
		return display.Yellow.Text("disabled in its manifest"), true
	case len(s.NextRuns) == 0:
		return display.Dim.Text("no more runs"), true
	}
	return display.Span{}, false
}

func targetOf(s *outlastv1.ScheduleState) string {
	if s.TargetKind == outlastv1.DefinitionKind_project || s.TargetKind == outlastv1.DefinitionKind_inventory {
		return fmt.Sprintf("update of %s %s", s.TargetKind, s.Target)
	}
	return s.Target
}

func outcomeOf(o *outlastv1.Occurrence) display.Span {
	if o.Outcome == outlastv1.Occurrence_launched && o.JobStatus != 0 {
		look := display.LookOf(o.JobStatus)
		look.Word = fmt.Sprintf("job %d, %s", o.JobId, look.Word)
		if o.Explanation != "" {
			look.Word += ": " + o.Explanation
		}
		return look.Span()
	} else if o.Outcome == outlastv1.Occurrence_launched {
		return display.Plain.Textf("  job %d", o.JobId)
	}
	look := display.Look{Tone: display.Red, Mark: "✗", Word: o.Outcome.String()}
	if o.Outcome == outlastv1.Occurrence_skipped {
		look.Tone, look.Mark = display.Yellow, "–"
	}
	if o.Count > 1 {
		look.Word += fmt.Sprintf(" %d runs", o.Count)
	} else if o.JobId != 0 {
		look.Word += fmt.Sprintf(", job %d", o.JobId)
	}
	look.Word += ": " + o.Explanation
	return look.Span()
}

// inZone falls back on UTC for a zone that only the server knows.
func inZone(at *timestamppb.Timestamp, name string) string {
	zone, _ := time.LoadLocation(name)
	return at.AsTime().In(cmp.Or(zone, time.UTC)).Format("Mon 2006-01-02 15:04:05 MST")
}

package cli

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var notificationLooks = map[outlastv1.Notification_Status]display.Span{
	outlastv1.Notification_waiting:  display.Yellow.Text("waiting"),
	outlastv1.Notification_sent:     display.Green.Text("sent"),
	outlastv1.Notification_given_up: display.Red.Text("given up"),
}

func notificationCommand() *cobra.Command {
	cmd := parent(&cobra.Command{Use: "notification", Short: "Try a notification template", Example: "  outlast notification test ops-chat"})
	cmd.AddCommand(testNotificationCommand())
	return cmd
}

func notificationsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "notifications",
		Short: "List the notifications that wait, were sent or were given up",
		Long: `List the notifications that wait, and for each notification template the latest 20 that were sent and the latest 20
that were given up, newest first.`,
		Example: `  outlast notifications
  outlast notifications --status given-up --to ops-chat
  outlast notifications --job 42 -o json`,
	}
	request, flags := &outlastv1.ListNotificationsRequest{}, cmd.Flags()
	enumFlag(flags, "status", "only those with the `STATUS` waiting, sent or given-up", func(status outlastv1.Notification_Status) { request.Status = status })
	flagenv.Qualify(flags, "notifications", "status")
	flags.Func("job", "only those about the job `ID`", func(text string) (err error) {
		request.JobId, err = parseJobID(text)
		return err
	})
	flags.StringVar(&request.NotificationTemplate, "to", "", "only those to the notification template `NAME`")
	flags.StringVar(&request.Organization, "organization", "", "only those of the organization `NAME`")
	flags.Int32VarP(&request.PageSize, "page-size", "n", 0, "list `N` of them, at most 1000 (default 50)")
	return remote(cmd, func(ctx context.Context, c *client, _ []string) error {
		response, err := c.notifications.ListNotifications(ctx, request)
		switch {
		case err != nil:
			return err
		case c.format == asJSON:
			return c.printJSON(response)
		case response.Total == 0:
			c.remarks.Line(display.Plain.Text("No notifications found."))
			return nil
		}
		c.out.Table(notificationsTable(response.Notifications, time.Now()))
		if more := int(response.Total) - len(response.Notifications); more > 0 {
			c.remarks.Line(display.Dim.Textf("There are %d more: add a filter, or raise --page-size", more))
		}
		return nil
	}, asTable, asJSON)
}

func notificationsTable(notifications []*outlastv1.Notification, now time.Time) display.Table {
	table := display.Table{Header: []string{"JOB", "TEMPLATE", "EVENT", "WHEN", "TO", "ORGANIZATION", "STATUS", "TRIES", "NEXT TRY", "WHY"}}
	organization := organizationCell(notifications)
	for _, n := range notifications {
		var next string
		if n.NextTry != nil {
			next = "in " + display.Duration(max(n.NextTry.AsTime().Sub(now), 0))
		}
		table.Add(display.Bold.Text(display.ID(n.JobId)), display.Plain.Text(n.Template), display.Plain.Text(strings.ReplaceAll(n.Event.String(), "_", " ")),
			display.Plain.Text(ago(n.Created.AsTime(), now)), display.Plain.Text(n.NotificationTemplate), organization(n),
			notificationLooks[n.Status], display.Plain.Text(strconv.Itoa(int(n.Tries))), display.Plain.Text(next), display.Plain.Text(n.Explanation))
	}
	return table
}

func testNotificationCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test NAME",
		Short: "Send a message about a made-up job, and say how it went",
		Long:  "Send one message about a made-up job to a notification template's target, and say how it went. It takes the admin role on the organization.",
		Example: `  outlast notification test ops-chat
  outlast notification test ops-chat --event error`,
	}
	request := &outlastv1.TestNotificationRequest{}
	enumFlag(cmd.Flags(), "event", "send the words for the `EVENT` "+oneOf(enumWords[outlastv1.Notification_Event]())+" (default success)",
		func(event outlastv1.Notification_Event) { request.Event = event })
	cmd.Flags().StringVar(&request.Organization, "organization", "", "the organization `NAME`, if several have such a template")
	return remote(cmd, func(ctx context.Context, c *client, args []string) error {
		request.Name = args[0]
		response, err := c.notifications.TestNotification(ctx, request)
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response.Notification)
		}
		c.out.Line(display.Plain.Textf("The target of %s took the test message.", args[0]))
		if refused := response.Notification.GetExplanation(); refused != "" {
			c.out.Line(display.Yellow.Textf("Not everyone gets it: %s", refused))
		}
		return nil
	}, asText, asJSON)
}

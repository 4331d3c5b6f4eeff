package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
	"github.com/outlast-run/outlast/internal/apijson"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// client is what a command has to work with.
type client struct {
	catalog       outlastv1.CatalogServiceClient
	jobs          outlastv1.JobServiceClient
	queue         outlastv1.QueueServiceClient
	nodes         outlastv1.NodeServiceClient
	journal       outlastv1.JournalServiceClient
	joinTokens    outlastv1.JoinTokenServiceClient
	backups       outlastv1.BackupServiceClient
	replicas      outlastv1.ReplicaServiceClient
	doctor        outlastv1.DoctorServiceClient
	accounts      outlastv1.AccountServiceClient
	access        outlastv1.AccessServiceClient
	keys          outlastv1.KeyServiceClient
	audit         outlastv1.AuditServiceClient
	schedules     outlastv1.ScheduleServiceClient
	notifications outlastv1.NotificationServiceClient
	webhooks      outlastv1.WebhookServiceClient
	// server is the URL that it calls.
	server string
	// out gets what was asked for, and remarks what Outlast has to say about it.
	out, remarks *display.Screen
	format       format
}

// remote completes a command that calls the server. With formats, it gets -o, and the first is the default.
func remote(cmd *cobra.Command, run func(context.Context, *client, []string) error, formats ...format) *cobra.Command {
	var (
		server connect.Flags
		color  display.ColorMode
		output = formatFlag{allowed: formats}
	)
	flags := cmd.Flags()
	flags.SortFlags = false
	if len(formats) > 0 {
		output.chosen = formats[0]
		flags.VarP(&output, "output", "o", "print as "+output.choices())
	}
	flags.Var(&color, "color", "colour: auto, always or never")
	server.Register(flags)
	flags.StringVar(&server.Data, "data", "", "find server and token in the data folder `DIR` of an \"outlast up\"")

	cmd.Args = arguments
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target, err := server.Resolve()
		if err != nil {
			return err
		}
		conn, err := target.Dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		c := &client{
			catalog:       outlastv1.NewCatalogServiceClient(conn),
			jobs:          outlastv1.NewJobServiceClient(conn),
			queue:         outlastv1.NewQueueServiceClient(conn),
			nodes:         outlastv1.NewNodeServiceClient(conn),
			journal:       outlastv1.NewJournalServiceClient(conn),
			joinTokens:    outlastv1.NewJoinTokenServiceClient(conn),
			backups:       outlastv1.NewBackupServiceClient(conn),
			replicas:      outlastv1.NewReplicaServiceClient(conn),
			doctor:        outlastv1.NewDoctorServiceClient(conn),
			accounts:      outlastv1.NewAccountServiceClient(conn),
			access:        outlastv1.NewAccessServiceClient(conn),
			keys:          outlastv1.NewKeyServiceClient(conn),
			audit:         outlastv1.NewAuditServiceClient(conn),
			schedules:     outlastv1.NewScheduleServiceClient(conn),
			notifications: outlastv1.NewNotificationServiceClient(conn),
			webhooks:      outlastv1.NewWebhookServiceClient(conn),
			server:        target.URL(),
			out:           display.NewScreen(cmd.OutOrStdout(), color),
			remarks:       display.NewScreen(cmd.ErrOrStderr(), color),
			format:        output.chosen,
		}
		err = run(cmd.Context(), c, args)
		if c.out.Err() != nil {
			return c.out.Err()
		}
		if err != nil && cmd.Context().Err() != nil {
			if c.remarks.Terminal {
				c.remarks.Line() // to get past the ^C
			}
			if _, told := errors.AsType[unfinished](err); !told {
				return errors.New("interrupted")
			}
		}
		return target.Explain(err)
	}
	return cmd
}

// unfinished tells how to go on with what the command had to leave.
type unfinished string

func (u unfinished) Error() string { return string(u) }

func (c *client) printJSON(message proto.Message) error {
	text, err := apijson.Marshal(message)
	if err != nil {
		return err
	}
	_, err = c.out.Write(append(text, '\n'))
	return err
}

type format string

const (
	asTable format = "table"
	asText  format = "text"
	asJSON  format = "json"
	asYAML  format = "yaml"
)

// formatFlag is the value of -o.
type formatFlag struct {
	chosen  format
	allowed []format
}

func (f *formatFlag) String() string { return string(f.chosen) }
func (f *formatFlag) Type() string   { return "FORMAT" }

func (f *formatFlag) Set(word string) error {
	f.chosen = format(strings.ToLower(word))
	if !slices.Contains(f.allowed, f.chosen) {
		return errors.New("use " + f.choices())
	}
	return nil
}

func (f *formatFlag) choices() string {
	words := make([]string, len(f.allowed))
	for i, allowed := range f.allowed {
		words[i] = string(allowed)
	}
	return english.WordSeries(words, "or")
}

// withJobID gives run the command's one argument as a job's id.
func withJobID(run func(context.Context, *client, int64) error) func(context.Context, *client, []string) error {
	return func(ctx context.Context, c *client, args []string) error {
		id, err := parseJobID(args[0])
		if err != nil {
			return err
		}
		return run(ctx, c, id)
	}
}

func parseJobID(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id <= 0 {
		return 0, fmt.Errorf("%q is not a job's id: give its number, as `outlast jobs` shows it", text)
	}
	return id, nil
}

func (c *client) getJob(ctx context.Context, id int64) (*outlastv1.Job, error) {
	response, err := c.jobs.GetJob(ctx, &outlastv1.GetJobRequest{Id: id})
	return response.GetJob(), err
}

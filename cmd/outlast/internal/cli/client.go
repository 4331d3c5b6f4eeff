package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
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
// The flags that it has so far say what it is to do.
func remote(cmd *cobra.Command, run func(context.Context, *client, []string) error, formats ...format) *cobra.Command {
	var (
		server  connect.Flags
		shaping []*pflag.Flag
	)
	flags := cmd.Flags()
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "follow" && flag.Name != "wait" {
			shaping = append(shaping, flag)
		}
	})
	common := new(pflag.FlagSet)
	shown := registerLooks(common, formats...)
	server.Register(common)
	common.StringVar(&server.Data, "data", "", "find server and token in the data folder `DIR` of an \"outlast up\"")
	addCommon(flags, common)

	cmd.Args = arguments
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target, err := server.Resolve()
		if err != nil {
			return err
		}
		return withClient(cmd, target, shown, func(c *client) error {
			c.sayVariables(shaping)
			return run(cmd.Context(), c, args)
		})
	}
	return cmd
}

// withClient calls run with a client of target, and words what went wrong.
func withClient(cmd *cobra.Command, target connect.Target, shown *looks, run func(*client) error) error {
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
		out:           display.NewScreen(cmd.OutOrStdout(), shown.color),
		remarks:       display.NewScreen(cmd.ErrOrStderr(), shown.color),
		format:        shown.output.chosen,
	}
	err = run(c)
	if c.out.Err() != nil {
		return c.out.Err()
	}
	if err != nil && cmd.Context().Err() != nil {
		if c.remarks.Terminal {
			c.remarks.Line() // to get past the ^C
		}
		if _, told := errors.AsType[unfinished](err); !told {
			return errInterrupted
		}
	}
	return target.Explain(err)
}

// sayVariables keeps a variable that was forgotten, or inherited from a job, from changing a command unseen.
func (c *client) sayVariables(flags []*pflag.Flag) {
	for _, flag := range flags {
		if notice := flagenv.Notice(flag); notice != "" {
			c.remarks.Line(display.Yellow.Text("! "), display.Plain.Text(notice))
		}
	}
}

func (c *client) printJSON(message proto.Message) error {
	text, err := apijson.Marshal(message)
	if err != nil {
		return err
	}
	_, err = c.out.Write(append(text, '\n'))
	return err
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

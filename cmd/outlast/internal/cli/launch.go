package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc"

	"github.com/outlast-run/outlast/cmd/outlast/internal/completion"
	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	limitUsage = "run only on the hosts that match `PATTERN`"
	checkUsage = "change nothing, and report what would change"
	diffUsage  = "show the changes to files"
	forksUsage = "work on up to `N` hosts at once"
)

func launchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "launch TEMPLATE",
		Short: "Launch a job or a workflow",
		Long: `Launch a job template or a workflow template. What the template does not ask for is refused.

Answer its survey with -e. On a terminal, the questions that are left are asked.`,
		Example: `  outlast launch deploy --follow
  outlast launch deploy -e version=1.4.2 -e @prod.yaml --limit web --check --diff
  outlast launch deploy --branch hotfix --priority 10 --label incident-81
  id=$(outlast launch backup --request-id "backup-$(date +%F)")`,
	}
	request, variables := &outlastv1.LaunchJobRequest{}, extraVars{}
	flags := cmd.Flags()
	variables.register(flags)
	promptFlags(flags, request)
	flags.StringVar(&request.Organization, "organization", "", "the organization's `NAME`, if several have such a template")
	kind := flags.String("kind", "", "the `KIND`, job-template or workflow-template, if both have the name")
	completion.Offer(flags, "kind", "job-template", "workflow-template")
	noInput := flags.Bool("no-input", false, "ask no question of a survey, even on a terminal")
	return launching(cmd, launcher{
		requestID: &request.RequestId,
		ask: func(ctx context.Context, c *client) error {
			if *noInput {
				return nil
			}
			return c.askSurvey(ctx, request)
		},
		prepare: func(template string) (err error) {
			request.Template = template
			if *kind != "" {
				if request.Kind, err = manifest.ParseKind(*kind); err != nil {
					return fmt.Errorf("--kind: %w", err)
				}
			}
			request.ExtraVars, err = variables.read()
			return err
		},
		send: func(ctx context.Context, jobs outlastv1.JobServiceClient, option grpc.CallOption) ([]*outlastv1.Job, error) {
			return only(jobs.LaunchJob(ctx, request, option))
		},
	})
}

func promptFlags(flags *pflag.FlagSet, request *outlastv1.LaunchJobRequest) {
	textFlag(flags, &request.Limit, "limit", limitUsage)
	textFlag(flags, &request.JobTags, "tags", "run only the tasks with these `TAGS`, separated by commas")
	textFlag(flags, &request.SkipTags, "skip-tags", "skip the tasks with these `TAGS`")
	checkFlag(flags, &request.JobType)
	switchFlag(flags, "diff", "", diffUsage, func(on bool) error {
		request.DiffMode = &on
		return nil
	})
	verbosityFlags(flags, &request.Verbosity)
	numberFlag(flags, &request.Forks, "forks", forksUsage)
	textFlag(flags, &request.ScmBranch, "scm-branch", "run the project at this `BRANCH`, tag or commit; also --branch")
	alias(flags, "branch", "scm-branch")
	textFlag(flags, &request.Inventory, "inventory", "run on the inventory `NAME`")
	flags.StringArrayVar(&request.Credentials, "credential", nil, "use the credential `NAME`, in place of the template's of its type; repeatable")
	flags.StringArrayVar(&request.Labels, "label", nil, "add a `LABEL` to find the job by; repeatable")
	flagenv.Qualify(flags, "launch", "label")
	timeoutFlag(flags, &request.Timeout)
	numberFlag(flags, &request.JobSliceCount, "slices", "share the hosts among `N` jobs")
	flags.StringArrayVar(&request.InstanceGroups, "instance-group", nil, "run in this `GROUP`; repeatable, most wanted first")
	numberFlag(flags, &request.Priority, "priority", "go before jobs whose priority is below `N`")
}

func checkFlag(flags *pflag.FlagSet, into *outlastv1.JobType) {
	switchFlag(flags, "check", "", checkUsage, func(on bool) error {
		if *into = outlastv1.JobType_run; on {
			*into = outlastv1.JobType_check
		}
		return nil
	})
}

func relaunchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "relaunch ID",
		Short: "Launch a job again, or what failed in it",
		Long: `Launch a new job with what an earlier one was given.

With no option, it starts afresh from its template as that is now. With --from-failed or --failed-hosts it
runs the same revision of each project, and a workflow keeps its graph and the nodes that succeeded.
After a rollback use --from-failed, as --failed-hosts leaves out the hosts that were rolled back.`,
		Example: `  outlast relaunch 42 --follow
  outlast relaunch 42 --failed-hosts
  outlast relaunch 42 --from-failed --latest   # after pushing a fix`,
	}
	request := &outlastv1.RelaunchJobRequest{}
	var warning string
	flags := cmd.Flags()
	flags.BoolVar(&request.FromFailed, "from-failed", false, "run only the nodes that did not succeed, and those that follow them")
	flags.BoolVar(&request.FailedHosts, "failed-hosts", false, "as --from-failed, and only on the hosts that did not finish")
	flags.BoolVar(&request.Latest, "latest", false, "with either of those: fetch each project again, and ask for approvals again")
	return launching(cmd, launcher{
		requestID: &request.RequestId,
		prepare: func(id string) (err error) {
			request.Id, err = parseJobID(id)
			return err
		},
		send: func(ctx context.Context, jobs outlastv1.JobServiceClient, option grpc.CallOption) ([]*outlastv1.Job, error) {
			response, err := jobs.RelaunchJob(ctx, request, option)
			warning = response.GetWarning()
			return only(response, err)
		},
		warning: &warning,
	})
}

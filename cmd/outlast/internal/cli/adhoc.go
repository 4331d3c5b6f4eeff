package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func adHocCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adhoc INVENTORY",
		Short: "Run one Ansible module on an inventory",
		Long:  "Run one Ansible module on the hosts of an inventory, as the ansible command does.",
		Example: `  outlast adhoc lab -m ping --follow
  outlast adhoc lab -a uptime --limit web --follow
  outlast adhoc lab -m service -a 'name=nginx state=restarted' --become`,
	}
	var (
		request                   = &outlastv1.LaunchAdHocCommandRequest{}
		variables                 extraVars
		limit                     *string
		verbosity, forks, timeout *int32
	)
	flags := cmd.Flags()
	flags.StringVarP(&request.ModuleName, "module", "m", "", "the `MODULE` to run (default: command)")
	alias(flags, "module-name", "module")
	flags.StringVarP(&request.ModuleArgs, "args", "a", "", "the module's `ARGUMENTS`; Jinja in them is not evaluated")
	flagenv.Hide(flags, "args")
	variables.register(flags)
	textFlag(flags, &limit, "limit", limitUsage)
	flags.StringArrayVar(&request.Credentials, "credential", nil, "use the credential `NAME`; repeatable")
	flags.BoolVarP(&request.BecomeEnabled, "become", "b", false, "run with privilege escalation")
	checkFlag(flags, &request.JobType)
	flags.BoolVar(&request.DiffMode, "diff", false, diffUsage)
	verbosityFlags(flags, &verbosity)
	numberFlag(flags, &forks, "forks", forksUsage)
	timeoutFlag(flags, &timeout)
	flags.StringVar(&request.Organization, "organization", "", "the organization's `NAME`, if several have such an inventory")
	return launching(cmd, launcher{
		requestID: &request.RequestId,
		prepare: func(inventory string) (err error) {
			// The server cannot tell this from no limit, and it is what an unset shell variable gives.
			if limit != nil && *limit == "" {
				return errors.New("--limit is empty, which would mean every host; name some, or leave it out")
			}
			request.Inventory, request.Limit = inventory, orZero(limit)
			request.Verbosity, request.Forks, request.Timeout = orZero(verbosity), orZero(forks), orZero(timeout)
			request.ExtraVars, err = variables.read()
			return err
		},
		send: func(ctx context.Context, jobs outlastv1.JobServiceClient, option grpc.CallOption) ([]*outlastv1.Job, error) {
			return only(jobs.LaunchAdHocCommand(ctx, request, option))
		},
	})
}

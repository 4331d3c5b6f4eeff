package cli

import (
	"context"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func updateCommand() *cobra.Command {
	cmd := parent(&cobra.Command{
		Use:   "update",
		Short: "Fetch a project, or refresh an inventory",
		Example: `  outlast update project site --follow
  outlast update inventory cloud --wait`,
	})
	cmd.AddCommand(updateProjectCommand(), updateInventoryCommand())
	return cmd
}

func updateProjectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "project NAME",
		Short: "Fetch a project from git",
		Long: `Fetch a project from git, for the jobs that are launched from now on.
If an update of it is still in the queue, no second one is made.`,
		Example: `  outlast update project site --follow
  outlast update project site --branch hotfix`,
	}
	request := &outlastv1.UpdateProjectRequest{}
	flags := cmd.Flags()
	flags.StringVar(&request.ScmBranch, "scm-branch", "", "fetch this `BRANCH`, tag or commit in place of the project's; also --branch")
	alias(flags, "branch", "scm-branch")
	flags.StringVar(&request.Organization, "organization", "", "the organization's `NAME`, if several have such a project")
	return launching(cmd, launcher{
		prepare: func(name string) error {
			request.Name = name
			return nil
		},
		send: func(ctx context.Context, jobs outlastv1.JobServiceClient, option grpc.CallOption) ([]*outlastv1.Job, error) {
			return only(jobs.UpdateProject(ctx, request, option))
		},
	})
}

func updateInventoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inventory NAME",
		Short: "Refresh an inventory from its sources",
		Long: `Update each of an inventory's sources, or construct it, or else list its hosts.
Each source gets a job of its own, and all of them must succeed for the exit status to be 0.`,
		Example: `  outlast update inventory cloud --follow
  outlast update inventory cloud --source eu-west`,
	}
	request := &outlastv1.UpdateInventoryRequest{}
	flags := cmd.Flags()
	flags.StringVar(&request.Source, "source", "", "update only the source `NAME`")
	flags.StringVar(&request.Organization, "organization", "", "the organization's `NAME`, if several have such an inventory")
	return launching(cmd, launcher{
		prepare: func(name string) error {
			request.Name = name
			return nil
		},
		send: func(ctx context.Context, jobs outlastv1.JobServiceClient, option grpc.CallOption) ([]*outlastv1.Job, error) {
			response, err := jobs.UpdateInventory(ctx, request, option)
			return response.GetJobs(), err
		},
		answer: func(jobs []*outlastv1.Job) proto.Message { return &outlastv1.UpdateInventoryResponse{Jobs: jobs} },
	})
}

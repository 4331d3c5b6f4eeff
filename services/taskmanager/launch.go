package taskmanager

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type jobServer struct {
	outlastv1.UnimplementedJobServiceServer
	journal     *journal.Journal
	launcher    *launch.Launcher
	definitions *definition.Store
	history     clusterv1.HistoryServiceClient
}

func newJobServer(j *journal.Journal, launcher *launch.Launcher, definitions *definition.Store, history clusterv1.HistoryServiceClient) *jobServer {
	return &jobServer{journal: j, launcher: launcher, definitions: definitions, history: history}
}

func (s *jobServer) LaunchJob(ctx context.Context, request *outlastv1.LaunchJobRequest) (*outlastv1.LaunchJobResponse, error) {
	kinds := []outlastv1.DefinitionKind{outlastv1.DefinitionKind_job_template, outlastv1.DefinitionKind_workflow_template}
	if slices.Contains(kinds, request.Kind) {
		kinds = []outlastv1.DefinitionKind{request.Kind}
	} else if request.Kind != outlastv1.DefinitionKind_definition_kind_unspecified {
		return nil, status.Errorf(codes.InvalidArgument, "the kind %s cannot be launched; give job_template or workflow_template", request.Kind)
	}
	variables, err := readVariables("extra_vars", request.ExtraVars)
	if err != nil {
		return nil, err
	}
	if request.SurveyAnswers != "" {
		answers, err := readVariables("survey_answers", request.SurveyAnswers)
		if err != nil {
			return nil, err
		}
		variables = variables.Merge(answers)
	}
	launched, err := s.once(ctx, request, variables, func(tx *journal.Tx, origin launch.Origin) (*storev1.Job, error) {
		ref, err := s.find(ctx, tx, "template", request.Template, request.Organization, kinds...)
		if err == nil {
			err = s.permitLaunch(ctx, tx, ref, request)
		}
		if err != nil {
			return nil, err
		}
		return s.launcher.Create(ctx, tx, launch.Request{Origin: origin, Of: ref, Prompts: prompt.Of(request), ExtraVars: variables})
	})
	return &outlastv1.LaunchJobResponse{Job: launched}, err
}

func (s *jobServer) LaunchAdHocCommand(ctx context.Context, request *outlastv1.LaunchAdHocCommandRequest) (*outlastv1.LaunchAdHocCommandResponse, error) {
	variables, err := readVariables("extra_vars", request.ExtraVars)
	if err != nil {
		return nil, err
	}
	settings := &outlastv1.JobTemplate{
		Inventory: request.Inventory, Limit: request.Limit, JobType: request.JobType, DiffMode: request.DiffMode,
		Verbosity: request.Verbosity, Forks: request.Forks, BecomeEnabled: request.BecomeEnabled, Timeout: request.Timeout,
		Credentials: request.Credentials,
	}
	launched, err := s.once(ctx, request, variables, func(tx *journal.Tx, origin launch.Origin) (*storev1.Job, error) {
		ref, err := s.find(ctx, tx, "inventory", request.Inventory, request.Organization, outlastv1.DefinitionKind_inventory)
		if err == nil {
			err = s.permitLaunch(ctx, tx, access.Whole(ref.Organization), settings)
		}
		if err != nil {
			return nil, err
		}
		return s.launcher.AdHoc(ctx, tx, launch.AdHoc{
			Origin: origin, Organization: ref.Organization, Settings: settings, ExtraVars: variables,
			Module: cmp.Or(request.ModuleName, "command"), Args: request.ModuleArgs,
		})
	})
	return &outlastv1.LaunchAdHocCommandResponse{Job: launched}, err
}

// find looks up the definition that a request's field names, among those that the caller may see.
func (s *jobServer) find(ctx context.Context, tx *journal.Tx, field, name, organization string, kinds ...outlastv1.DefinitionKind) (record.Ref, error) {
	if name == "" {
		return record.Ref{}, status.Errorf(codes.InvalidArgument, "%s is missing; give the name of one that `outlast get all` lists", field)
	}
	return access.Of(ctx).Find(tx, s.journal, name, organization, kinds...)
}

func (s *jobServer) CancelJob(ctx context.Context, request *outlastv1.CancelJobRequest) (*outlastv1.CancelJobResponse, error) {
	cancel := job.Cancel
	if request.Force {
		cancel = job.ForceCancel
	}
	var canceled *storev1.Job
	err := s.journal.Update(ctx, func(tx *journal.Tx) error {
		if canceled = record.Jobs.Edit(tx, request.Id); canceled == nil {
			return nil
		}
		err := permitCancel(ctx, canceled, request.Force)
		if err == nil && cancel(canceled, rpc.Caller(ctx), time.Now()) {
			record.Jobs.Put(tx, canceled.Id, canceled)
		}
		return err
	})
	if err == nil && canceled == nil {
		if canceled, err = s.recall(ctx, request.Id); err == nil {
			err = permitCancel(ctx, canceled, request.Force)
		}
	}
	if err != nil {
		return nil, err
	}
	return &outlastv1.CancelJobResponse{Job: job.Summary(canceled)}, nil
}

func (s *jobServer) recall(ctx context.Context, id int64) (*storev1.Job, error) {
	recalled, err := s.history.Recall(ctx, &clusterv1.RecallRequest{JobId: id})
	return recalled.GetJob(), err
}

// summarize asks history for a job that has no live record. One who repeats a launch may have lost sight of its job.
func (s *jobServer) summarize(ctx context.Context, id int64, j *storev1.Job) (_ *outlastv1.Job, err error) {
	if j == nil {
		j, err = s.recall(ctx, id)
	}
	if err == nil {
		err = access.Of(ctx).RequireOnJob(access.Read, j)
	}
	if err != nil {
		return nil, err
	}
	return job.Summary(j), nil
}

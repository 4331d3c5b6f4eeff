package taskmanager

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A permit holds one launch against its caller's roles, and the definitions as its transaction reads them.
type permit struct {
	*access.Rights
	tx      *journal.Tx
	history clusterv1.HistoryServiceClient
	read    *access.Reader
}

func (s *jobServer) newPermit(ctx context.Context, tx *journal.Tx, rights *access.Rights) *permit {
	return &permit{rights, tx, s.history, access.NewReader(ctx, tx, s.definitions)}
}

func (p *permit) requireUse(prefix string, resources []access.Resource) error {
	for _, needed := range resources {
		if !p.Has(access.Use, needed.Ref) {
			return status.Error(codes.PermissionDenied, prefix+p.LackOfUse(needed))
		}
	}
	return p.read.Err()
}

// permitLaunch needs execute on a template, or on the whole organization for an ad hoc command, and use on what is given to it.
func (s *jobServer) permitLaunch(ctx context.Context, tx *journal.Tx, of record.Ref, given access.Equipper) error {
	rights := access.Of(ctx)
	if err := rights.Require(access.Execute, of); err != nil || rights.IsSuperuser() {
		return err
	}
	p := s.newPermit(ctx, tx, rights)
	resources := p.read.Catalog().Equipment(of, given)
	for _, needed := range resources {
		if needed.NamedBy == of {
			if err := rights.Require(access.Use, needed.Ref); err != nil {
				return err
			}
		}
	}
	return p.requireUse("the inventory brings instance groups, so ", resources)
}

// permitRelaunch needs what a launch with the same prompts would.
func (s *jobServer) permitRelaunch(ctx context.Context, tx *journal.Tx, earlier *clusterv1.RecallResponse, resumes bool) error {
	rights, old := access.Of(ctx), earlier.Job
	if err := rights.RequireOnJob(access.Execute, old); err != nil || rights.IsSuperuser() {
		return err
	}
	p, of := s.newPermit(ctx, tx, rights), access.Subject(old)
	switch old.Kind {
	case outlastv1.JobKind_project_update, outlastv1.JobKind_inventory_update:
		return nil
	case outlastv1.JobKind_ad_hoc_command:
		return cmp.Or(s.permitLaunch(ctx, tx, access.Whole(old.Organization), p.read.Frozen(old, earlier.Spec).Definition.GetJobTemplate()), p.read.Err())
	}
	if err := s.permitLaunch(ctx, tx, of, earlier.Spec.GetPrompts()); err != nil {
		return err
	}
	return p.permitRevival(ctx, of, earlier, resumes && of.Kind == outlastv1.DefinitionKind_workflow_template)
}

// permitCancel needs what a launch does. An update serves others' jobs too, and giving a job up waives limits and locks.
func permitCancel(ctx context.Context, j *storev1.Job, force bool) error {
	_, isUpdate := job.Updates(j)
	if force || isUpdate && (j.LaunchedBy != rpc.Caller(ctx) || j.LaunchType == outlastv1.LaunchType_dependency) {
		return access.Of(ctx).RequireOnJob(access.Admin, j)
	}
	return access.Of(ctx).RequireOnJob(access.Execute, j)
}

package taskmanager

import (
	"context"
	"time"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (s *jobServer) UpdateProject(ctx context.Context, request *outlastv1.UpdateProjectRequest) (*outlastv1.UpdateProjectResponse, error) {
	response := &outlastv1.UpdateProjectResponse{}
	return response, s.journal.Update(ctx, func(tx *journal.Tx) error {
		ref, err := s.findToUpdate(ctx, tx, outlastv1.DefinitionKind_project, request.Organization, request.Name)
		if err == nil {
			response.Job, err = s.update(ctx, tx, record.InputKey{Ref: ref, Part: request.ScmBranch})
		}
		return err
	})
}

func (s *jobServer) UpdateInventory(ctx context.Context, request *outlastv1.UpdateInventoryRequest) (*outlastv1.UpdateInventoryResponse, error) {
	response := &outlastv1.UpdateInventoryResponse{}
	return response, s.journal.Update(ctx, func(tx *journal.Tx) error {
		ref, err := s.findToUpdate(ctx, tx, outlastv1.DefinitionKind_inventory, request.Organization, request.Name)
		keys := []record.InputKey{{Ref: ref, Part: request.Source}}
		if err == nil && request.Source == "" {
			keys, err = s.launcher.UpdatesOf(ctx, tx, ref)
		}
		response.Jobs = make([]*outlastv1.Job, len(keys))
		for i := 0; err == nil && i < len(keys); i++ {
			response.Jobs[i], err = s.update(ctx, tx, keys[i])
		}
		return err
	})
}

func (s *jobServer) findToUpdate(ctx context.Context, tx *journal.Tx, kind outlastv1.DefinitionKind, organization, name string) (record.Ref, error) {
	ref, err := s.find(ctx, tx, "name", name, organization, kind)
	if err == nil {
		err = access.Of(ctx).Require(access.Use, ref)
	}
	return ref, err
}

func (s *jobServer) update(ctx context.Context, tx *journal.Tx, key record.InputKey) (*outlastv1.Job, error) {
	update, err := s.launcher.QueuedUpdate(ctx, tx, key)
	if err == nil && update == nil {
		if err = s.launcher.CheckRoom(ctx); err == nil {
			update, err = s.launcher.Update(ctx, tx, key, launch.Origin{Now: time.Now(), By: rpc.Caller(ctx)}, launch.Retry{})
		}
	}
	if err != nil {
		return nil, err
	}
	return job.Summary(update), nil
}

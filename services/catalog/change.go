package catalog

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/archive"
	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/disk"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/readerror"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/rules"
)

// errDryRun ends a dry run's transaction, so that nothing is committed.
var errDryRun = errors.New("this was a dry run")

func (s *server) Apply(ctx context.Context, request *outlastv1.ApplyRequest) (*outlastv1.ApplyResponse, error) {
	if err := s.checkRequest(ctx, request); err != nil {
		return nil, err
	}
	pruning, err := pruneScope(ctx, request)
	if err != nil {
		return nil, err
	}
	response := &outlastv1.ApplyResponse{}
	err = s.journal.Update(ctx, func(tx *journal.Tx) error {
		stored, err := s.readCatalog(ctx, tx)
		if err != nil {
			return err
		}
		plan := rules.CheckApply(request, pruning, stored)
		defs, err := s.review(ctx, tx, request, plan)
		if err != nil {
			return err
		}
		if err := checkPrune(ctx, tx, request, plan, pruning); err != nil {
			return err
		}
		response.Spared = plan.Spared(pruning)
		if request.DryRun {
			response.Results, err = s.preview(ctx, tx, request, defs, plan.Pruned())
			return cmp.Or(err, errDryRun)
		}
		response.Results, err = s.write(ctx, tx, defs, plan.Pruned())
		return err
	})
	if errors.Is(err, errDryRun) {
		return response, nil
	}
	return response, err
}

func (s *server) checkRequest(ctx context.Context, request *outlastv1.ApplyRequest) error {
	switch docs := request.GetDocuments(); {
	case len(docs) == 0:
		return status.Error(codes.InvalidArgument, "there is nothing to apply; give at least one of `documents`")
	case len(request.ProtoReflect().GetUnknown()) > 0:
		return status.Error(codes.InvalidArgument, "this apply has an option that the server does not know, and would ignore; upgrade the server")
	case len(request.Listings) > 0 && !request.DryRun:
		return status.Error(codes.InvalidArgument, "`listings` are only for a dry run; upload the archives")
	case request.DryRun:
		return nil
	case len(docs) == 1 && docs[0].GetDefinition().GetKind() == outlastv1.DefinitionKind_installation:
		return nil // Setting a retention is how an operator makes room.
	}
	return s.bus.CheckRoom(ctx, disk.NewWork)
}

// review finishes a plan, and returns its definitions in their stored form.
func (s *server) review(ctx context.Context, tx *journal.Tx, request *outlastv1.ApplyRequest, plan *rules.Plan) ([]*outlastv1.Definition, error) {
	if err := s.permitChange(ctx, tx, plan, plan.Pruned()); err != nil {
		return nil, err
	}
	for _, digest := range plan.Archives() {
		if plan.IsListed(digest) {
			checkListing(plan, digest, request.Listings[digest])
		} else if err := s.checkArchive(ctx, tx, plan, digest); err != nil {
			return nil, err
		}
	}
	if err := s.seal(ctx, tx, plan); err != nil {
		return nil, err
	}
	defs, err := plan.Result()
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return defs, nil
}

func (s *server) write(ctx context.Context, tx *journal.Tx, defs []*outlastv1.Definition, pruned []rules.Key) (results []*outlastv1.Applied, err error) {
	kept := map[record.Ref]*outlastv1.Inventory{}
	for _, def := range defs {
		ref := definition.RefTo(def.Kind, def.Organization, def.Name)
		old, err := s.definitions.Get(ctx, tx, ref)
		if err != nil {
			return nil, err
		}
		change, err := s.store(ctx, tx, ref, old, def)
		switch {
		case err != nil:
			return nil, err
		case change == outlastv1.Applied_created:
			kept[ref] = nil // A job may have outlived an earlier definition of this name, and left something.
		case change == outlastv1.Applied_updated && def.GetInventory() != nil:
			kept[ref] = def.GetInventory()
		}
		result := applied(def, change)
		result.RemovedFields = removedFields(old, def)
		results = append(results, result)
	}
	s.forget(tx, kept)
	for _, key := range pruned {
		s.remove(tx, record.Ref(key))
		results = append(results, &outlastv1.Applied{Kind: key.Kind, Name: key.Name, Organization: key.Organization, Change: outlastv1.Applied_deleted})
	}
	return results, nil
}

func applied(def *outlastv1.Definition, change outlastv1.Applied_Change) *outlastv1.Applied {
	return &outlastv1.Applied{Kind: def.Kind, Name: def.Name, Organization: def.Organization, Change: change}
}

// checkListing takes the caller's word for an archive, and so must leave nothing in the cache of listings.
func checkListing(plan *rules.Plan, digest string, described *outlastv1.ArchiveListing) {
	if files, err := archive.ListDescribed(described); err != nil {
		plan.RefuseArchive(digest, err)
	} else {
		plan.CheckArchive(digest, files)
	}
}

// checkArchive shows the plan an archive, which tx then keeps. It fails only if it cannot read one
// that is there, which is no fault of the apply.
func (s *server) checkArchive(ctx context.Context, tx *journal.Tx, plan *rules.Plan, digest string) error {
	if err := blob.Keep(tx, digest); err != nil {
		plan.RefuseArchive(digest, errors.New(status.Convert(err).Message()))
		return nil
	}
	files, ok := s.listings.Get(digest)
	if !ok {
		object, err := s.blobs.Open(ctx, digest)
		if err != nil {
			return err
		}
		defer object.Close()
		source := &readerror.Watcher{Reader: object}
		if files, err = archive.List(source); source.Err != nil {
			return source.Err
		} else if err != nil {
			plan.RefuseArchive(digest, err)
			return nil
		}
		s.listings.Add(digest, files)
	}
	plan.CheckArchive(digest, files)
	return nil
}

func (s *server) DeleteDefinition(ctx context.Context, request *outlastv1.DeleteDefinitionRequest) (*outlastv1.DeleteDefinitionResponse, error) {
	return &outlastv1.DeleteDefinitionResponse{}, s.journal.Update(ctx, func(tx *journal.Tx) error {
		ref, err := s.resolve(ctx, tx, request.GetKind(), request.GetOrganization(), request.GetName())
		if err != nil {
			return err
		}
		stored, err := s.readCatalog(ctx, tx)
		if err != nil {
			return err
		}
		if err := s.permitChange(ctx, tx, rules.Check(nil, stored), []rules.Key{rules.Key(ref)}); err != nil {
			return err
		}
		if err := stored.CheckDelete(rules.Key(ref)); err != nil {
			return status.Error(codes.FailedPrecondition, err.Error())
		}
		s.remove(tx, ref)
		return nil
	})
}

package catalog

import (
	"bytes"
	"context"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/archive"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/rules"
)

const (
	// maxDiffBytes keeps an answer within what gRPC clients take by default.
	maxDiffBytes    = 2 << 20
	maxChangedFiles = 100
)

// A dryRun says what an apply would do.
type dryRun struct {
	*server
	listings map[string]*outlastv1.ArchiveListing
	room     int
}

func (s *server) preview(ctx context.Context, tx *journal.Tx, request *outlastv1.ApplyRequest, defs []*outlastv1.Definition, pruned []rules.Key,
) (results []*outlastv1.Applied, err error) {
	r := dryRun{server: s, listings: request.Listings, room: maxDiffBytes}
	add := func(ref record.Ref, def *outlastv1.Definition) error {
		old, err := s.definitions.Get(ctx, tx, ref)
		if err != nil {
			return err
		}
		result, err := r.compare(ctx, old, def)
		results = append(results, result)
		return err
	}
	for _, def := range defs {
		if err := add(definition.RefTo(def.Kind, def.Organization, def.Name), def); err != nil {
			return nil, err
		}
	}
	for _, key := range pruned {
		if err := add(record.Ref(key), &outlastv1.Definition{}); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// compare takes an empty definition for one that is not there.
func (r *dryRun) compare(ctx context.Context, old, def *outlastv1.Definition) (result *outlastv1.Applied, err error) {
	switch {
	case proto.Equal(old, def):
		return applied(def, outlastv1.Applied_unchanged), nil
	case old.Spec == nil:
		result = applied(def, outlastv1.Applied_created)
	case def.Spec == nil:
		result = applied(old, outlastv1.Applied_deleted)
	default:
		result = applied(def, outlastv1.Applied_updated)
		result.RemovedFields = removedFields(old, def)
	}
	before, after := secret.Shown(old), markNewSecrets(def, old)
	if had, has := archiveOf(before), archiveOf(after); *has != "" && *has != *had {
		changes, err := r.changedFiles(ctx, *had, *has)
		if err != nil {
			return nil, err
		}
		result.Files = changes[:min(len(changes), maxChangedFiles)]
		result.MoreFiles = int32(len(changes) - len(result.Files))
		if len(changes) > 0 { // They say more than two digests.
			*had, *has = "", ""
		}
	}
	if result.Diff, err = diff(before, after); len(result.Diff) > r.room {
		result.Diff = "(the difference is too large to show)\n"
	}
	r.room -= len(result.Diff)
	return result, err
}

// markNewSecrets is secret.Shown, with a difference for each secret that is not the stored one.
func markNewSecrets(def, old *outlastv1.Definition) *outlastv1.Definition {
	marked, stored := proto.CloneOf(def), secret.Counterparts(def, old)
	for path, value := range secret.Values(marked) {
		if value.Sealed != nil && !bytes.Equal(value.Sealed, stored[path].GetSealed()) {
			value.Value, value.Sealed = new(secret.Hidden+" (new)"), nil
		}
	}
	return secret.Shown(marked)
}

func archiveOf(def *outlastv1.Definition) *string {
	switch {
	case def.GetProject() != nil:
		return &def.GetProject().Archive
	case def.GetInventory() != nil:
		return &def.GetInventory().Archive
	}
	return new("")
}

func (r *dryRun) changedFiles(ctx context.Context, from, to string) ([]*outlastv1.FileChange, error) {
	before, err := r.describeArchive(ctx, from)
	if err != nil {
		return nil, err
	}
	after, err := r.describeArchive(ctx, to)
	return archive.Compare(before, after), err
}

func (r *dryRun) describeArchive(ctx context.Context, digest string) (*outlastv1.ArchiveListing, error) {
	if listing := r.listings[digest]; listing != nil || digest == "" {
		return listing, nil
	}
	object, err := r.blobs.Open(ctx, digest)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return archive.Describe(object)
}

func diff(before, after *outlastv1.Definition) (string, error) {
	var texts [2]strings.Builder
	for i, def := range []*outlastv1.Definition{before, after} {
		if def.Spec == nil {
			continue
		}
		if err := manifest.Format(&texts[i], []*outlastv1.Definition{def}); err != nil {
			return "", err
		}
	}
	return udiff.Unified("stored", "applied", texts[0].String(), texts[1].String()), nil
}

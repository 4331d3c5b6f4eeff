package catalog

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/accounts"
	"github.com/outlast-run/outlast/services/catalog/internal/rules"
)

const guard = definition.Guard

// outlined is the catalog as it was last read, and the records that it was read from. It never changes.
type outlined struct {
	catalog rules.Catalog
	records map[record.Ref]*storev1.Definition
}

// readCatalog outlines every definition, with a mark on those that are hidden from the caller, and makes
// tx depend on all of them. It decodes only those that have changed since it last ran.
func (s *server) readCatalog(ctx context.Context, tx *journal.Tx) (rules.Catalog, error) {
	record.Guards.Get(tx, guard)
	before := s.outlined.Load()
	now := &outlined{make(rules.Catalog, len(before.records)), make(map[record.Ref]*storev1.Definition, len(before.records))}
	for ref, stored := range record.Definitions.All(s.journal) {
		outline := before.catalog[rules.Key(ref)]
		if before.records[ref] != stored {
			def, err := s.definitions.Decode(ctx, stored.GetBody())
			if err != nil {
				return nil, err
			}
			outline = rules.OutlineOf(def).By(stored.AppliedBy)
		}
		now.catalog[rules.Key(ref)], now.records[ref] = outline, stored
	}
	s.outlined.Store(now)
	return now.catalog.SeenBy(access.Of(ctx)), nil
}

// store writes a definition, unless it is stored as it is.
func (s *server) store(ctx context.Context, tx *journal.Tx, ref record.Ref, old, def *outlastv1.Definition) (outlastv1.Applied_Change, error) {
	if proto.Equal(old, def) {
		return outlastv1.Applied_unchanged, nil
	}
	stored := record.Definitions.Get(tx, ref)
	change := outlastv1.Applied_updated
	if stored == nil {
		change = outlastv1.Applied_created
		uses := slices.Clone(record.Names.Get(tx, ref.Name).GetUses())
		record.Names.Put(tx, ref.Name, &storev1.Name{Uses: append(uses, &storev1.NameUse{Kind: ref.Kind, Organization: ref.Organization})})
	} else {
		accounts.FollowChange(s.journal, tx, ref, old, def)
	}
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(def)
	if err != nil {
		return 0, err
	}
	body, err := s.blobs.Put(ctx, tx, data)
	if err != nil {
		return 0, err
	}
	written := &storev1.Definition{Body: body, AppliedBy: rpc.Caller(ctx), Applied: timestamppb.Now(), Widened: stored.GetWidened()}
	if rules.Widens(old, def) {
		written.Widened = &storev1.Widening{Time: written.Applied, After: uint64(s.journal.Position())}
	}
	record.Definitions.Put(tx, ref, written)
	record.Guards.Put(tx, guard, &storev1.Guard{})
	return change, nil
}

func (s *server) remove(tx *journal.Tx, ref record.Ref) {
	uses := slices.DeleteFunc(slices.Clone(record.Names.Get(tx, ref.Name).GetUses()), func(use *storev1.NameUse) bool {
		return use.GetKind() == ref.Kind && use.GetOrganization() == ref.Organization
	})
	if len(uses) == 0 {
		record.Names.Delete(tx, ref.Name)
	} else {
		record.Names.Put(tx, ref.Name, &storev1.Name{Uses: uses})
	}
	record.Definitions.Delete(tx, ref)
	if ref.Kind == outlastv1.DefinitionKind_schedule {
		record.Timetables.Delete(tx, ref)
	}
	s.forget(tx, map[record.Ref]*outlastv1.Inventory{ref: nil})
	accounts.FollowChange(s.journal, tx, ref, nil, nil)
	record.Guards.Put(tx, guard, &storev1.Guard{})
}

// forget deletes what updates and jobs have left for some definitions: all of it where the value is nil,
// and otherwise what came from the sources that an inventory no longer has.
func (s *server) forget(tx *journal.Tx, kept map[record.Ref]*outlastv1.Inventory) {
	if len(kept) == 0 {
		return
	}
	for key := range record.Checkouts.All(s.journal) {
		if inv, ok := kept[key.Ref]; ok && (inv == nil || key.Part != "" && launch.SourceOf(inv, key.Part) == nil) {
			record.Checkouts.Delete(tx, key)
		}
	}
	for ref, inv := range kept {
		if inv == nil && ref.Kind == outlastv1.DefinitionKind_inventory && record.Facts.Version(tx, ref) != 0 {
			record.Facts.Delete(tx, ref)
		}
	}
}

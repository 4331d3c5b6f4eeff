package workflowmanager

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// checkChanges keeps a template that has changed since the outermost launch from giving anyone a credential. The catalog
// holds a change against the stored templates, but a run keeps the graphs, variables and artifacts that it began with.
func (t *turn) checkChanges(ctx context.Context, template record.Ref) error {
	launched := record.Specs.Version(t.journal, launch.Root(t.workflow))
	if record.Definitions.Version(t.tx, template) < launched {
		return nil
	}
	read := access.NewReader(ctx, t.tx, t.planner.definitions)
	catalog := read.Catalog()

	if widened := record.Definitions.Get(t.tx, template).GetWidened(); widened != nil && widened.After >= uint64(launched) {
		if _, resources := catalog.Reach(template); read.Err() == nil && slices.ContainsFunc(resources, isCredential) {
			return status.Errorf(codes.InvalidArgument,
				"%s has gained a credential or a template since this run was launched, and may not have this run's variables; launch the workflow anew", definition.Describe(template))
		}
	}

	var around []access.Frozen
	replaced := false
	for run := t.workflow; run != nil; run = record.Jobs.Get(t.journal, run.WorkflowId) {
		spec := record.Specs.Get(t.journal, run.Id)
		frozen := read.Frozen(run, spec)
		around = append(around, frozen)
		replaced = replaced || !proto.Equal(spec.GetTemplate(), record.Definitions.Get(t.tx, frozen.Ref).GetBody())
	}
	if replaced && reachesMoreThanStored(catalog, around, template) && read.Err() == nil {
		return status.Errorf(codes.InvalidArgument,
			"%s has changed since this run was launched, and the run would bring it within reach of a credential that the stored workflow does not; launch the workflow anew", definition.Describe(template))
	}
	return read.Err()
}

// checkRevival is for an earlier run's graph, or slices, that are about to get new artifacts. Those may come from a template
// that has been edited since the outermost launch, and the catalog held that edit only against what it stores.
func (t *turn) checkRevival(ctx context.Context, earlier *clusterv1.RecallResponse) error {
	if record.Guards.Version(t.tx, definition.Guard) < record.Specs.Version(t.journal, launch.Root(t.workflow)) {
		return nil // Nothing has been applied since, and the relaunch was held against all that came before.
	}
	read := access.NewReader(ctx, t.tx, t.planner.definitions)
	catalog, old := read.Catalog(), read.Frozen(earlier.Job, earlier.Spec)
	_, resources := catalog.Reach(old.Ref)
	stored := map[record.Ref]bool{}
	for _, r := range resources {
		stored[r.Ref] = true
	}
	if reachesOtherCredential(catalog, []access.Frozen{old}, stored) && read.Err() == nil {
		return status.Errorf(codes.InvalidArgument,
			"%s had a credential in job %d that it no longer has, and definitions have changed since this run was launched; relaunch the earlier run again",
			definition.Describe(old.Ref), earlier.Job.Id)
	}
	return read.Err()
}

// reachesMoreThanStored reports whether the runs around a template have a credential that its author was not asked for use on.
func reachesMoreThanStored(catalog access.Catalog, around []access.Frozen, template record.Ref) bool {
	asked := map[record.Ref]bool{}
	for _, stored := range append([]access.Frozen{{Ref: template}}, around...) {
		if templates, resources := catalog.Reach(stored.Ref); slices.Contains(templates, template) {
			for _, r := range resources {
				asked[r.Ref] = true
			}
		}
	}
	return reachesOtherCredential(catalog, around, asked)
}

func reachesOtherCredential(catalog access.Catalog, runs []access.Frozen, known map[record.Ref]bool) bool {
	return slices.ContainsFunc(catalog.ReachOfRuns(runs), func(r access.Resource) bool { return isCredential(r) && !known[r.Ref] })
}

func isCredential(r access.Resource) bool { return r.Kind == outlastv1.DefinitionKind_credential }

package workflowmanager

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// checkChanges keeps a template that has changed since the outermost launch from giving anyone a credential. The catalog
// holds a change against the stored templates, but a run keeps the graphs, variables and artifacts that it began with.
func (t *turn) checkChanges(ctx context.Context, template record.Ref) (err error) {
	launched := record.Specs.Version(t.journal, launch.Root(t.workflow))
	if record.Definitions.Version(t.tx, template) < launched {
		return nil
	}
	decode := func(body *storev1.Content) *outlastv1.Definition {
		def, trouble := t.planner.definitions.Decode(ctx, body)
		err = cmp.Or(err, trouble)
		return def
	}
	catalog := access.Catalog(func(ref record.Ref) *outlastv1.Definition { return decode(record.Definitions.Get(t.tx, ref).GetBody()) })

	if widened := record.Definitions.Get(t.tx, template).GetWidened(); widened != nil && widened.After >= uint64(launched) {
		if _, resources := catalog.Reach(template); err == nil && slices.ContainsFunc(resources, isCredential) {
			return status.Errorf(codes.InvalidArgument,
				"%s has gained a credential or a template since this run was launched, and may not have this run's variables; launch the workflow anew", definition.Describe(template))
		}
	}

	var around []access.Frozen
	replaced := false
	for run := t.workflow; run != nil; run = record.Jobs.Get(t.journal, run.WorkflowId) {
		ref, body := access.Subject(run), record.Specs.Get(t.journal, run.Id).GetTemplate()
		around = append(around, access.Frozen{Ref: ref, Definition: decode(body)})
		replaced = replaced || !proto.Equal(body, record.Definitions.Get(t.tx, ref).GetBody())
	}
	if replaced && reachesMoreThanStored(catalog, around, template) && err == nil {
		return status.Errorf(codes.InvalidArgument,
			"%s has changed since this run was launched, and the run would bring it within reach of a credential that the stored workflow does not; launch the workflow anew", definition.Describe(template))
	}
	return err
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
	return slices.ContainsFunc(catalog.ReachOfRuns(around), func(r access.Resource) bool { return isCredential(r) && !asked[r.Ref] })
}

func isCredential(r access.Resource) bool { return r.Kind == outlastv1.DefinitionKind_credential }

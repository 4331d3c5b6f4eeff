package history

import (
	"context"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/services/history/internal/store"
)

type recallServer struct {
	clusterv1.UnimplementedHistoryServiceServer
	projection *projection
}

func (r *recallServer) Recall(ctx context.Context, request *clusterv1.RecallRequest) (*clusterv1.RecallResponse, error) {
	if err := r.projection.journal.Sync(ctx); err != nil {
		return nil, err
	}
	return r.projection.recall(ctx, request.JobId, request.Whole)
}

// recall finds any job, live or retired, in the store. With whole, it adds the spec, the steps and the outermost run's pins.
func (p *projection) recall(ctx context.Context, id int64, whole bool) (*clusterv1.RecallResponse, error) {
	s, err := p.currentFor(ctx, id)
	if err != nil {
		return nil, err
	}
	recalled := &clusterv1.RecallResponse{}
	if recalled.Job, err = s.Job(ctx, id); err != nil {
		return nil, blameRetention(p.journal, err)
	}
	if recalled.Outputs, err = store.Parts[storev1.Output](ctx, s, id, record.Outputs.Kind()); err != nil || !whole {
		return recalled, err
	}
	if recalled.Spec, err = store.Part[storev1.JobSpec](ctx, s, id, record.Specs.Kind()); err != nil {
		return nil, err
	}
	if recalled.Pins, err = store.Part[storev1.Pins](ctx, s, launch.Root(recalled.Job), record.Pins.Kind()); err != nil {
		return nil, err
	}
	recalled.Steps, err = store.Parts[storev1.WorkflowStep](ctx, s, id, record.Steps.Kind())
	return recalled, err
}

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
	s, err := r.projection.currentFor(ctx, request.JobId)
	if err != nil {
		return nil, err
	}
	recalled := &clusterv1.RecallResponse{}
	if recalled.Job, err = s.Job(ctx, request.JobId); err != nil {
		return nil, blameRetention(r.projection.journal, err)
	}
	if recalled.Outputs, err = store.Parts[storev1.Output](ctx, s, request.JobId, record.Outputs.Kind()); err != nil || !request.Whole {
		return recalled, err
	}
	if recalled.Spec, err = store.Part[storev1.JobSpec](ctx, s, request.JobId, record.Specs.Kind()); err != nil {
		return nil, err
	}
	if recalled.Pins, err = store.Part[storev1.Pins](ctx, s, launch.Root(recalled.Job), record.Pins.Kind()); err != nil {
		return nil, err
	}
	recalled.Steps, err = store.Parts[storev1.WorkflowStep](ctx, s, request.JobId, record.Steps.Kind())
	return recalled, err
}

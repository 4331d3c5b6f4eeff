package taskmanager

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (s *jobServer) RelaunchJob(ctx context.Context, request *outlastv1.RelaunchJobRequest) (*outlastv1.RelaunchJobResponse, error) {
	var resume *storev1.Resume
	if request.FromFailed || request.FailedHosts {
		resume = &storev1.Resume{JobId: request.Id, FailedHosts: request.FailedHosts, Latest: request.Latest}
	} else if request.Latest {
		return nil, status.Error(codes.InvalidArgument, "latest goes with from_failed or failed_hosts; without those, a relaunch is a new launch anyway")
	}
	earlier, err := s.history.Recall(ctx, &clusterv1.RecallRequest{JobId: request.Id, Whole: true})
	if err != nil {
		return nil, err
	}
	var warning string
	launched, err := s.once(ctx, request, vars.Set{}, func(tx *journal.Tx, origin launch.Origin) (*storev1.Job, error) {
		if err := s.permitRelaunch(ctx, tx, earlier, resume != nil); err != nil {
			return nil, err
		}
		var err error
		if warning, err = s.launcher.WarnOfUndone(ctx, s.history, earlier, resume); err != nil {
			return nil, err
		}
		created, err := s.launcher.Relaunch(ctx, tx, earlier, resume, origin)
		if err == nil && warning != "" {
			job.Note(created, job.EventNote, warning, origin.Now)
			record.Jobs.Put(tx, created.Id, created)
		}
		return created, err
	})
	return &outlastv1.RelaunchJobResponse{Job: launched, Warning: warning}, err
}

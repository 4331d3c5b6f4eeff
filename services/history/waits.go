package history

import (
	"cmp"
	"context"
	"time"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/record"
)

// leaderPatience is how long a job is held back for the reason of its wait.
const leaderPatience = 500 * time.Millisecond

func unstarted(status job.Status) bool { return status == job.Pending || status == job.Waiting }

// addWaits says why jobs have not started. They are worth showing without that, if no leader answers.
func (s *jobServer) addWaits(ctx context.Context, jobs ...*outlastv1.Job) {
	request := &clusterv1.ExplainRequest{Position: uint64(s.journal.Position())}
	for _, j := range jobs {
		if unstarted(j.Status) {
			request.JobIds = append(request.JobIds, j.Id)
		}
	}
	if len(request.JobIds) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	response, _ := s.leader.Explain(ctx, request)
	for _, j := range jobs {
		j.Wait = response.GetWaits()[j.Id]
		j.Explanation = cmp.Or(j.Explanation, j.Wait.GetMessage())
	}
}

type queueServer struct {
	outlastv1.UnimplementedQueueServiceServer
	jobs *jobServer
}

func (q *queueServer) ExplainJob(ctx context.Context, request *outlastv1.ExplainJobRequest) (*outlastv1.ExplainJobResponse, error) {
	s := q.jobs
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	j := record.Jobs.Get(s.journal, request.Id)
	if j == nil {
		_, err := s.stored(ctx, request.Id)
		return &outlastv1.ExplainJobResponse{}, err
	}
	if !unstarted(j.Status) {
		return &outlastv1.ExplainJobResponse{}, nil
	}
	response, err := s.leader.Explain(ctx, &clusterv1.ExplainRequest{JobIds: []int64{j.Id}, Position: uint64(s.journal.Position())})
	return &outlastv1.ExplainJobResponse{Wait: response.GetWaits()[j.Id]}, err
}

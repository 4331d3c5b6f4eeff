package history

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/outlast-run/outlast/internal/access"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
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
	rights := access.Of(ctx)
	for _, j := range jobs {
		j.Wait = s.shown(rights, response.GetWaits()[j.Id])
		j.Explanation = cmp.Or(j.Explanation, j.Wait.GetMessage())
	}
}

// namedJobs matches each of the queue's lists of jobs, such as "sliced jobs 3, 4 and 7 more".
var namedJobs = regexp.MustCompile(`\b(?:(by|for) (?:workflow |sliced )?|(in) |(and) )jobs? \d+(?:(?:, | and )\d+)*(?: more)?`)

// shown takes the jobs that a caller may not see out of a wait. The updates of its own job are no secret.
func (s *jobServer) shown(rights *access.Rights, wait *outlastv1.Wait) *outlastv1.Wait {
	if wait == nil || rights.SeesAll() {
		return wait
	}
	all := len(wait.JobIds)
	wait.JobIds = slices.DeleteFunc(wait.JobIds, func(id int64) bool { return !rights.SeesJob(record.Jobs.Get(s.journal, id)) })
	if len(wait.JobIds) < all && wait.Reason != outlastv1.Wait_update {
		wait.Message = namedJobs.ReplaceAllString(wait.Message, "$1$2$3 other work")
	}
	return wait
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
	j, rights := record.Jobs.Get(s.journal, request.Id), access.Of(ctx)
	if j == nil || !rights.SeesJob(j) {
		_, err := s.stored(ctx, request.Id)
		return &outlastv1.ExplainJobResponse{}, err
	}
	if !unstarted(j.Status) {
		return &outlastv1.ExplainJobResponse{}, nil
	}
	response, err := s.leader.Explain(ctx, &clusterv1.ExplainRequest{JobIds: []int64{j.Id}, Position: uint64(s.journal.Position())})
	return &outlastv1.ExplainJobResponse{Wait: s.shown(rights, response.GetWaits()[j.Id])}, err
}

package taskmanager

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/access"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/taskmanager/internal/queue"
)

// diagnosisPatience is shorter than the caller's, so that it still gets its counts while placement is away.
const diagnosisPatience = time.Second

func (s *leaderServer) CountWaits(ctx context.Context, request *clusterv1.CountWaitsRequest) (*clusterv1.CountWaitsResponse, error) {
	if other, err := s.otherLeader(ctx, &request.Position); err != nil {
		return nil, err
	} else if other != nil {
		return other.CountWaits(ctx, request)
	}
	crowds, err := ask(ctx, s.candidate, (*leader).unstarted)
	diagnosing, cancel := context.WithTimeout(ctx, diagnosisPatience)
	defer cancel()
	s.diagnoseCrowds(diagnosing, crowds)
	response := &clusterv1.CountWaitsResponse{}
	for _, crowd := range crowds {
		subject := access.Subject(crowd.First)
		response.Counts = append(response.Counts, &clusterv1.SubjectWaits{
			Kind: subject.Kind, Organization: subject.Organization, Name: subject.Name,
			Count: &outlastv1.WaitCount{Jobs: int64(crowd.Size), Since: timestamppb.New(crowd.Since), JobId: crowd.First.Id, Wait: crowd.Wait},
		})
	}
	return response, err
}

// unstarted adds to the queue's crowds the jobs that wait outside it: approvals, and those that a node has yet to claim.
func (l *leader) unstarted() []*queue.Crowd {
	now := time.Now()
	crowds := l.books.queue.Census(now)
	for _, booked := range l.books.jobs {
		if j := booked.counted(); j.Status == job.Waiting || j.Status == job.Pending && j.Approval != nil {
			crowds = append(crowds, &queue.Crowd{Explanation: l.books.queue.Explain(j, now), First: j, Size: 1, Since: job.QueuedSince(j)})
		}
	}
	return crowds
}

func (c *candidate) diagnoseCrowds(ctx context.Context, crowds []*queue.Crowd) {
	explained := make([]queue.Explanation, len(crowds))
	for i, crowd := range crowds {
		explained[i] = crowd.Explanation
	}
	c.addDiagnoses(ctx, explained)
}

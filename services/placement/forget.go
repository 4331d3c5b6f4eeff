package placement

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (s *nodeServer) ForgetNode(ctx context.Context, request *outlastv1.ForgetNodeRequest) (*outlastv1.ForgetNodeResponse, error) {
	response := &outlastv1.ForgetNodeResponse{}
	return response, s.view.journal.Update(ctx, func(tx *journal.Tx) (err error) {
		response.JobIds, err = s.forget(ctx, tx, request.Name, rpc.Caller(ctx))
		return err
	})
}

func (s *nodeServer) forget(ctx context.Context, tx *journal.Tx, name, by string) (givenUp []int64, err error) {
	switch node := record.Nodes.Get(tx, name); {
	case node == nil && record.Identities.Get(tx, name) == nil:
		return nil, noSuchNode(name)
	case node.GetState() == outlastv1.NodeState_ready:
		return nil, status.Errorf(codes.FailedPrecondition, "node %s is connected, and would join again at once; stop its agent first", name)
	}
	record.Nodes.Delete(tx, name)
	record.Identities.Delete(tx, name)

	// No job can join these while the record stays as it was read: assignments expect it to be ready.
	ids, err := s.view.jobsOn(ctx, name)
	reason := fmt.Sprintf("%s had node %s forgotten", by, name)
	for i := 0; err == nil && i < len(ids); i++ {
		switch j := record.Jobs.Edit(tx, ids[i]); {
		case !job.Active(j) || j.Attempt.GetNode() != name:
		case j.Status == job.Waiting:
			err = job.Withdraw(j, reason, time.Now())
			record.Jobs.Put(tx, j.Id, j)
		default:
			err, givenUp = job.GiveUp(j, reason, time.Now()), append(givenUp, j.Id)
			record.Jobs.Put(tx, j.Id, j)
		}
	}
	return givenUp, err
}

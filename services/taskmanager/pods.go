package taskmanager

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/tokens"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (s *claimServer) OrderPod(ctx context.Context, request *clusterv1.OrderPodRequest) (order *clusterv1.OrderPodResponse, err error) {
	var j *storev1.Job
	var spec *storev1.JobSpec
	err = s.journal.Update(ctx, func(tx *journal.Tx) error {
		j, spec = record.Jobs.Get(tx, request.JobId), record.Specs.Get(tx, request.JobId)
		if !job.AwaitsPod(j) || j.Attempt.Id != request.AttemptId {
			return status.Errorf(codes.FailedPrecondition, "job %d no longer waits for this pod", request.JobId)
		}
		if err := rpc.PermitNode(ctx, j.Attempt.Node); err != nil {
			return err
		}
		stored := record.Definitions.Get(tx, definition.RefTo(outlastv1.DefinitionKind_instance_group, j.Organization, j.Attempt.Group))
		group, err := s.definitions.Decode(ctx, stored.GetBody())
		if err != nil {
			return err
		}
		pass := record.Passes.Edit(tx, j.Id)
		if pass.GetAttemptId() != j.Attempt.Id {
			pass = &storev1.Pass{AttemptId: j.Attempt.Id}
		}
		order = &clusterv1.OrderPodResponse{Token: tokens.ForPod(pass, j.Id), Image: j.Attempt.Image, Group: group.GetInstanceGroup(), Resources: j.PodResources}
		record.Passes.Put(tx, j.Id, pass)
		return nil
	})
	if err != nil {
		return nil, err
	}
	o := s.newOpener()
	if err := o.giveRegistries(ctx, j, spec); err != nil {
		return nil, s.refusePod(ctx, request, err)
	}
	order.Registries = o.secrets.Registries
	return order, nil
}

// refusePod is for an image whose login cannot be had. The job goes to its next group, or ends as error.
func (s *claimServer) refusePod(ctx context.Context, request *clusterv1.OrderPodRequest, cause error) error {
	explanation, err := blame(ctx, cause)
	if err == nil {
		_, err = s.ReportPod(ctx, &clusterv1.ReportPodRequest{
			JobId: request.JobId, AttemptId: request.AttemptId, News: &clusterv1.ReportPodRequest_Refusal{Refusal: explanation},
		})
	}
	return cmp.Or(err, status.Errorf(codes.FailedPrecondition, "job %d cannot have this pod: %s", request.JobId, explanation))
}

func (s *claimServer) ReportPod(ctx context.Context, request *clusterv1.ReportPodRequest) (*clusterv1.ReportPodResponse, error) {
	return &clusterv1.ReportPodResponse{}, s.journal.Update(ctx, func(tx *journal.Tx) (err error) {
		j, now := record.Jobs.Edit(tx, request.JobId), time.Now()
		switch {
		case j.GetAttempt().GetId() != request.AttemptId:
			return nil
		case rpc.PermitNode(ctx, j.GetAttempt().GetNode()) != nil:
			return rpc.ErrBeyondNode
		case request.GetEviction() != "":
			if !job.Evict(j, request.GetEviction(), now) {
				return nil
			}
		case request.GetAbsentMachine() != "":
			if !job.MissMachine(j, request.GetAbsentMachine(), now) {
				return nil
			}
		case !job.AwaitsPod(j):
			return nil
		case request.GetLost() != "":
			err = job.Withdraw(j, request.GetLost(), now)
		case request.GetRefusal() != "":
			err = job.Refuse(j, request.GetRefusal(), now)
		default:
			job.Stall(j, request.GetStall(), now)
		}
		record.Jobs.Put(tx, j.Id, j)
		return err
	})
}

func (s *claimServer) CheckAttempt(ctx context.Context, request *clusterv1.CheckAttemptRequest) (*clusterv1.CheckAttemptResponse, error) {
	err := s.journal.Sync(ctx)
	j := record.Jobs.Get(s.journal, request.JobId)
	return &clusterv1.CheckAttemptResponse{Active: job.Active(j) && j.Attempt.GetId() == request.AttemptId, Journal: s.journal.ID()}, err
}

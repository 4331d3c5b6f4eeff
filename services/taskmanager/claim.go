package taskmanager

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/match"
)

type claimServer struct {
	clusterv1.UnimplementedAgentServiceServer
	journal     *journal.Journal
	definitions *definition.Store
	blobs       *blob.Store
	keeper      *secret.Keeper
}

func newClaimServer(j *journal.Journal, definitions *definition.Store, blobs *blob.Store, keeper *secret.Keeper) *claimServer {
	return &claimServer{journal: j, definitions: definitions, blobs: blobs, keeper: keeper}
}

// claimed is a job that is a node's, with its work order but for the secrets.
type claimed struct {
	job   *storev1.Job
	spec  *storev1.JobSpec
	order *clusterv1.WorkOrder
}

// Claim is the point of no return: until it commits, the assignment can be taken back.
func (s *claimServer) Claim(ctx context.Context, request *clusterv1.ClaimRequest) (*clusterv1.ClaimResponse, error) {
	if request.Claim.GetNonce() == "" {
		return nil, status.Error(codes.InvalidArgument, "a claim needs a nonce")
	}
	if err := cmp.Or(rpc.PermitPod(ctx, request.JobId, request.AttemptId), rpc.PermitNode(ctx, request.Node)); err != nil {
		return nil, err
	}
	var c claimed
	err := s.journal.Update(ctx, func(tx *journal.Tx) (err error) {
		c.job, c.spec = record.Jobs.Edit(tx, request.JobId), record.Specs.Get(tx, request.JobId)
		if c.order, err = s.claim(ctx, tx, request, c.job, c.spec); err == nil && c.order != nil {
			admitTo(ctx, tx, request, c.order)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if c.order == nil {
		return nil, status.Errorf(codes.FailedPrecondition, "job %d has ended, or has gone back to the queue", request.JobId)
	}
	order, err := s.withSecrets(ctx, c)
	return &clusterv1.ClaimResponse{Order: order}, err
}

// withSecrets follows the commit, so that only a job's own node causes a lookup, and a slow one holds up no transaction.
// If they cannot be had, the node ends the attempt, and the job's retries apply.
func (s *claimServer) withSecrets(ctx context.Context, c claimed) (*clusterv1.WorkOrder, error) {
	err := s.addCredentials(ctx, c.order, c.job, c.spec)
	if err == nil {
		err = lasting(s.addPasswords(ctx, c.order, c.job, c.spec))
	}
	if err == nil {
		err = checkSize(c.order)
	}
	if err == nil {
		return c.order, nil
	}
	explanation, err := blame(ctx, err)
	return &clusterv1.WorkOrder{JobId: c.job.Id, Failure: explanation}, err
}

// checkSize refuses an order that no answer could carry, for which the node would ask for ever.
func checkSize(order *clusterv1.WorkOrder) error {
	const envelope = 1 << 10
	if size := proto.Size(order); size > rpc.MaxMessageBytes-envelope {
		return fmt.Errorf("its inventories' content, variables and secrets take %d bytes together, and a node can be sent %d MiB; give a large inventory as `path`, not as `content`",
			size, rpc.MaxMessageBytes>>20)
	}
	return nil
}

// admitTo lets the pod or the node that has claimed download what a work order names.
func admitTo(ctx context.Context, tx *journal.Tx, claim *clusterv1.ClaimRequest, order *clusterv1.WorkOrder) {
	blobs := []string{order.ProjectArchive, order.GetPlaybook().GetFacts()}
	for _, part := range slices.Concat(order.GetPlaybook().GetInventory(), order.GetInventoryUpdate().GetInventory()) {
		blobs = append(blobs, part.Archive)
	}
	slices.Sort(blobs)
	blobs = slices.DeleteFunc(slices.Compact(blobs), func(digest string) bool { return digest == "" })
	pass := &storev1.Pass{AttemptId: claim.AttemptId, Node: rpc.CallingNode(ctx)}
	if _, isPod := rpc.CallingPod(ctx); len(blobs) == 0 || !isPod && pass.Node == "" {
		return
	}
	if earlier := record.Passes.Edit(tx, claim.JobId); earlier.GetAttemptId() == claim.AttemptId {
		pass = earlier
	}
	pass.Blobs = blobs
	record.Passes.Put(tx, claim.JobId, pass)
}

// claim returns no order if it ends the job, or takes it back, instead.
func (s *claimServer) claim(ctx context.Context, tx *journal.Tx, request *clusterv1.ClaimRequest, j *storev1.Job, spec *storev1.JobSpec) (*clusterv1.WorkOrder, error) {
	attempt := j.GetAttempt()
	if !job.Active(j) || spec == nil || attempt.GetId() != request.AttemptId || attempt.GetNode() != request.Node {
		return nil, status.Errorf(codes.FailedPrecondition, "job %d is no longer assigned to node %s", request.JobId, request.Node)
	}
	if earlier := attempt.GetClaim(); earlier != nil {
		if !proto.Equal(earlier, request.Claim) {
			return nil, status.Errorf(codes.FailedPrecondition, "job %d has been claimed by another agent, or before a reboot", j.Id)
		}
		return s.workOrder(ctx, j, spec)
	}
	node := record.Nodes.Get(tx, request.Node)
	if attempt.Pod == nil && node.GetDataId() != request.Claim.DataId {
		return nil, status.Errorf(codes.FailedPrecondition, "another agent is connected as node %s", request.Node)
	}
	if node.GetState() != outlastv1.NodeState_ready {
		return nil, status.Errorf(codes.Unavailable, "node %s must connect again before it claims", request.Node)
	}

	if refusal := refusalOf(node, j); refusal != "" {
		err := job.Withdraw(j, refusal, time.Now())
		record.Jobs.Put(tx, j.Id, j)
		return nil, err
	}

	// All but the secrets comes before the claim.
	order, err := s.workOrder(ctx, j, spec)
	if status.Code(err) == codes.NotFound {
		err = job.End(j, job.Error, "what it was launched with is no longer stored: "+status.Convert(err).Message(), time.Now())
	} else if err == nil {
		var started bool
		if started, err = s.startInTime(tx, j, request.Claim, time.Now()); !started {
			order = nil
		}
		record.Credit(tx, j, &outlastv1.Handler{Service: "agent", Version: node.Version})
	}
	record.Jobs.Put(tx, j.Id, j)
	return order, err
}

// refusalOf says why a node, as it has become since it was given a job, may not have it after all.
func refusalOf(node *storev1.Node, j *storev1.Job) string {
	if !job.Takes(node) {
		return job.Refusal(node)
	}
	if cause := match.Check(node, match.DemandOf(j)).Cause; cause != "" {
		return fmt.Sprintf("node %s is now %s", node.Name, cause)
	}
	return ""
}

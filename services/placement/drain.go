package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/reconcile"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// DrainNode is exact, as every assignment and claim expects the record that it rewrites.
func (s *nodeServer) DrainNode(ctx context.Context, request *outlastv1.DrainNodeRequest) (*outlastv1.DrainNodeResponse, error) {
	if err := rpc.CheckRemark("reason", request.Reason); err != nil {
		return nil, err
	}
	if request.GetDeadline() < 0 {
		return nil, status.Error(codes.InvalidArgument, "the deadline is negative; give seconds from now, or leave it out to let jobs finish")
	}
	node, err := s.edit(ctx, request.Name, func(node *storev1.Node) error {
		node.Drain = cmp.Or(node.Drain, &outlastv1.NodeClosure{Reason: outlastv1.NodeClosure_operator, By: rpc.Caller(ctx), Since: timestamppb.Now()})
		node.Drain.Explanation = cmp.Or(request.Reason, node.Drain.Explanation)
		if request.Deadline != nil {
			node.Drain.Deadline = timestamppb.New(time.Now().Add(time.Duration(*request.Deadline) * time.Second))
		}
		return nil
	})
	return &outlastv1.DrainNodeResponse{Node: node}, err
}

func (s *nodeServer) ResumeNode(ctx context.Context, request *outlastv1.ResumeNodeRequest) (*outlastv1.ResumeNodeResponse, error) {
	node, err := s.edit(ctx, request.Name, func(node *storev1.Node) error {
		node.Drain = nil
		return nil
	})
	return &outlastv1.ResumeNodeResponse{Node: node}, err
}

// keepDeadlines stops the jobs that outlast a drain's deadline. Every replica does, and the journal lets one win.
func (v *view) keepDeadlines(ctx context.Context) error {
	due, alarms := reconcile.NewQueue(ctx, v.log, v.evict), reconcile.Alarms[string]{}
	defer due.Wait()
	v.journal.Watch(record.Nodes).Each(ctx, func(changes journal.Changes) {
		for change := range record.Nodes.In(changes) {
			if deadline := change.Value.GetDrain().GetDeadline(); deadline != nil {
				alarms.Set(ctx, change.Key, deadline.AsTime(), func() { due.Add(change.Key) })
			} else {
				alarms.Clear(change.Key)
			}
		}
	})
	return nil
}

func (v *view) evict(ctx context.Context, name string, _ []struct{}) error {
	ids, err := v.jobsOn(ctx, name)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(ids, reconcile.MaxItems) {
		err := v.journal.React(ctx, func(tx *journal.Tx) error {
			drain, now := record.Nodes.Get(tx, name).GetDrain(), time.Now()
			if drain.GetDeadline() == nil || now.Before(drain.Deadline.AsTime()) {
				return nil
			}
			explanation := fmt.Sprintf("stopped at the deadline of node %s, which was %s", name, job.DescribeClosure(drain))
			for _, id := range batch {
				if j := record.Jobs.Edit(tx, id); j.GetAttempt().GetNode() == name && job.Evict(j, explanation, now) {
					record.Jobs.Put(tx, id, j)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

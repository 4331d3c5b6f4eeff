package placement

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/cluster"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// maxProfileBytes keeps a node's record within a transaction, whatever its agent sends.
const maxProfileBytes = 256 << 10

func checkProfile(profile *storev1.Profile) error {
	isOperators := func(closure *outlastv1.NodeClosure) bool { return closure.Reason == outlastv1.NodeClosure_operator }
	if proto.Size(profile) > maxProfileBytes || slices.ContainsFunc(profile.GetClosures(), isOperators) {
		return status.Errorf(codes.InvalidArgument, "a node's profile takes at most %d KiB, and has only its own closures", maxProfileBytes>>10)
	}
	if _, err := vars.Parse(profile.GetAttributes()); err != nil {
		return status.Errorf(codes.InvalidArgument, "the node's attributes cannot be read: %v", err)
	}
	return nil
}

// setProfile dates each closure, by the server's clock. One that the node already had keeps its time.
func setProfile(node *storev1.Node, told *storev1.Profile) {
	before := node.Profile.GetClosures()
	node.Profile = proto.CloneOf(told)
	for _, closure := range node.Profile.GetClosures() {
		closure.Since, closure.Deadline = timestamppb.Now(), nil
		if i := slices.IndexFunc(before, func(old *outlastv1.NodeClosure) bool { return old.Reason == closure.Reason && old.By == closure.By }); i >= 0 {
			closure.Since = before[i].Since
		}
	}
}

// recordProfiles runs beside the reports, which must flow even while the journal cannot be written.
func (s *agentServer) recordProfiles(ctx context.Context, connected *storev1.Node, profiles <-chan *storev1.Profile) error {
	for open := job.Takes(connected); ; {
		var told *storev1.Profile
		select {
		case <-ctx.Done():
			return ctx.Err()
		case told = <-profiles:
		}
		if err := checkProfile(told); err != nil {
			return err
		}
		var node *storev1.Node
		err := s.journal.React(ctx, func(tx *journal.Tx) error {
			if node = record.Nodes.Edit(tx, connected.Name); !cluster.Connected(node, connected.ConnectionId) {
				return errReplaced
			}
			setProfile(node, told)
			record.Nodes.Put(tx, node.Name, node)
			return nil
		})
		switch {
		case err != nil:
			return err
		case open && !job.Takes(node):
			s.log.Warn(job.Refusal(node))
		case !open && job.Takes(node):
			s.log.Info("node takes jobs", "node", node.Name)
		}
		open = job.Takes(node)
	}
}

package placement

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const reconfigPatience = 15 * time.Second

// ReconfigureNode asks through the journal, as the agent may be connected to another replica.
func (s *nodeServer) ReconfigureNode(ctx context.Context, request *outlastv1.ReconfigureNodeRequest) (*outlastv1.ReconfigureNodeResponse, error) {
	var asked int64
	_, err := s.edit(ctx, request.Name, func(node *storev1.Node) error {
		if node.State != outlastv1.NodeState_ready {
			return status.Errorf(codes.FailedPrecondition, "node %s is unreachable; its agent reads its config when it starts, and on SIGHUP", node.Name)
		}
		if node.Profile.GetConfigFile() == "" {
			return status.Errorf(codes.FailedPrecondition, "node %s has no config to read; start its agent with --config FILE", node.Name)
		}
		node.Reconfigs++
		asked = node.Reconfigs
		return nil
	})
	if err == nil {
		err = s.awaitReconfig(ctx, request.Name, asked)
	}
	if err != nil {
		return nil, err
	}
	node, err := s.get(ctx, request.Name)
	if node.GetConfigError() != "" {
		return nil, status.Errorf(codes.FailedPrecondition, "node %s keeps the config that it had, as it cannot use the new one:\n%s", node.Name, node.ConfigError)
	}
	return &outlastv1.ReconfigureNodeResponse{Node: node}, err
}

func (s *nodeServer) awaitReconfig(ctx context.Context, name string, asked int64) error {
	ctx, cancel := context.WithTimeout(ctx, reconfigPatience)
	defer cancel()
	for ctx.Err() == nil {
		tx := s.view.journal.Begin()
		if record.Nodes.Get(tx, name).GetProfile().GetReconfigs() >= asked {
			return nil
		}
		tx.AwaitChange(ctx, nil)
	}
	return status.Errorf(codes.DeadlineExceeded, "node %s has not answered in %s; it reads its config once it hears of this", name, reconfigPatience)
}

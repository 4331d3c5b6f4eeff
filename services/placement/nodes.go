package placement

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type nodeServer struct {
	outlastv1.UnimplementedNodeServiceServer
	view *view
}

func noSuchNode(name string) error {
	return status.Errorf(codes.NotFound, "there is no node %.300q; `outlast nodes` lists them", name)
}

func (s *nodeServer) ListNodes(ctx context.Context, _ *outlastv1.ListNodesRequest) (*outlastv1.ListNodesResponse, error) {
	if err := s.view.journal.Sync(ctx); err != nil {
		return nil, err
	}
	response := &outlastv1.ListNodesResponse{}
	return response, s.view.current(ctx, func() {
		for _, name := range slices.Sorted(maps.Keys(s.view.nodes)) {
			response.Nodes = append(response.Nodes, s.view.describe(name))
		}
	})
}

func (s *nodeServer) GetNode(ctx context.Context, request *outlastv1.GetNodeRequest) (*outlastv1.GetNodeResponse, error) {
	if err := s.view.journal.Sync(ctx); err != nil {
		return nil, err
	}
	node, err := s.get(ctx, request.Name)
	return &outlastv1.GetNodeResponse{Node: node}, err
}

func (s *nodeServer) get(ctx context.Context, name string) (node *outlastv1.Node, err error) {
	err = s.view.current(ctx, func() {
		if s.view.nodes[name] != nil {
			node = s.view.describe(name)
		}
	})
	if err == nil && node == nil {
		err = noSuchNode(name)
	}
	return node, err
}

// edit changes a node's record, and returns the node as it then is.
func (s *nodeServer) edit(ctx context.Context, name string, change func(*storev1.Node) error) (*outlastv1.Node, error) {
	err := s.view.journal.Update(ctx, func(tx *journal.Tx) error {
		node := record.Nodes.Edit(tx, name)
		if node == nil {
			return noSuchNode(name)
		}
		err := change(node)
		record.Nodes.Put(tx, name, node)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.get(ctx, name)
}

// describe needs the view's lock.
func (v *view) describe(name string) *outlastv1.Node {
	stored, jobs := v.nodes[name], v.onNode[name]
	profile := stored.Profile
	node := &outlastv1.Node{
		Name: stored.Name, State: stored.State, Since: stored.Since, Groups: stored.Groups, Capacity: stored.Capacity, Version: stored.Version,
		Closures: job.Closures(stored), JobsRunning: int32(len(jobs)), JobIds: slices.Sorted(maps.Keys(jobs)),
		Labels: profile.GetLabels(), Organization: profile.GetOrganization(), Start: profile.GetStart(),
		Attributes: profile.GetAttributes(), Probes: profile.GetProbes(), ConfigFile: profile.GetConfigFile(), ConfigError: profile.GetConfigError(),
		Kubernetes: profile.GetKubernetes(), ContainerEngine: profile.GetContainerEngine(), StrayJobs: profile.GetStrayJobs(),
		Revoked: record.Identities.Get(v.journal, name).GetRevoked(),
	}
	for _, j := range jobs {
		node.ConsumedCapacity += j.Impact
	}
	if node.State = job.NodeState(stored, len(jobs) > 0); node.State != stored.State {
		node.Since = node.Closures[0].Since
	}
	return node
}

package placement

import (
	"cmp"
	"context"
	"slices"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/record"
)

type nodeServer struct {
	outlastv1.UnimplementedNodeServiceServer
	view *view
}

func (s *nodeServer) ListNodes(ctx context.Context, _ *outlastv1.ListNodesRequest) (*outlastv1.ListNodesResponse, error) {
	if err := s.view.journal.Sync(ctx); err != nil {
		return nil, err
	}
	response := &outlastv1.ListNodesResponse{}
	err := s.view.current(ctx, func() error {
		for name, stored := range record.Nodes.All(s.view.journal) {
			node := &outlastv1.Node{
				Name: name, State: stored.State, Since: stored.Since,
				Groups: stored.Groups, Capacity: stored.Capacity, Version: stored.Version, Closures: stored.Closures,
			}
			for _, j := range s.view.onNode[name] {
				node.JobsRunning++
				node.ConsumedCapacity += j.Impact
			}
			response.Nodes = append(response.Nodes, node)
		}
		return nil
	})
	slices.SortFunc(response.Nodes, func(a, b *outlastv1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return response, err
}

package workflowmanager

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/pkg/vars"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/artifacts"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/graph"
)

// mergeArtifacts returns what some nodes pass on, with any further layers. Only a step that has
// started has artifacts.
func (t *turn) mergeArtifacts(ctx context.Context, nodes []*graph.Node, further ...*storev1.ArtifactLayer) (*storev1.ArtifactLayers, vars.Set, error) {
	var pile artifacts.Pile
	read := map[string]bool{}
	for _, node := range nodes {
		content := t.peek(node).GetArtifacts()
		if digest := content.GetDigest(); content == nil || digest != "" && read[digest] {
			continue
		}
		read[content.GetDigest()] = true
		passed := &storev1.ArtifactLayers{}
		if err := t.blobs.Read(ctx, content, passed); err != nil {
			return nil, vars.Set{}, fmt.Errorf("read the artifacts of node %s: %w", node.Id, err)
		}
		if err := pile.Add(passed.Layers...); err != nil {
			return nil, vars.Set{}, err
		}
	}
	if err := pile.Add(further...); err != nil {
		return nil, vars.Set{}, err
	}
	return pile.Merge()
}

func (t *turn) storeArtifacts(ctx context.Context, node *graph.Node, layers *storev1.ArtifactLayers) error {
	data, err := proto.Marshal(layers)
	if err != nil {
		return err
	}
	t.bytes += len(data)
	t.step(node).Artifacts, err = t.blobs.Put(ctx, t.tx, data)
	return err
}

// addOwnArtifacts puts what a node's job left over what the node inherited.
func (t *turn) addOwnArtifacts(ctx context.Context, node *graph.Node, child *storev1.Job) error {
	own, err := t.blobs.Get(ctx, child.Artifacts)
	if err != nil || len(own) == 0 {
		return err
	}
	layers, _, err := t.mergeArtifacts(ctx, []*graph.Node{node}, &storev1.ArtifactLayer{Rank: node.Rank, Text: string(own)})
	// Too much is no fault of this node, but stops those that would inherit it.
	if err != nil && !errors.Is(err, artifacts.ErrTooLarge) {
		return err
	}
	return t.storeArtifacts(ctx, node, layers)
}

// allArtifacts returns those of the whole run. It reads only the nodes that passed theirs to no other.
func (t *turn) allArtifacts(ctx context.Context) (*storev1.Content, error) {
	has := func(node *graph.Node) bool { return t.peek(node).GetArtifacts() != nil }
	var last []*graph.Node
	for _, node := range t.plan.graph.Nodes() {
		if has(node) && !slices.ContainsFunc(node.Children, has) {
			last = append(last, node)
		}
	}
	_, all, err := t.mergeArtifacts(ctx, last)
	if err != nil {
		return nil, err
	}
	return t.blobs.Put(ctx, t.tx, []byte(all.Text()))
}

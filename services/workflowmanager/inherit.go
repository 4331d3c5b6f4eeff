package workflowmanager

import (
	"context"
	"errors"
	"slices"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/launch/artifacts"
	"github.com/outlast-run/outlast/internal/vars"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/graph"
)

// passedOn returns the artifacts of some nodes. Only one that has started has any.
func (t *turn) passedOn(nodes []*graph.Node) (parts []*storev1.Artifacts) {
	for _, node := range nodes {
		if passed := t.peek(node).GetArtifacts(); passed != nil {
			parts = append(parts, passed)
		}
	}
	return parts
}

func (t *turn) join(ctx context.Context, parts ...*storev1.Artifacts) (*storev1.Artifacts, error) {
	joined, digest, err := artifacts.Join(ctx, t.blobs, parts...)
	if err == nil && digest != "" {
		t.bundles = append(t.bundles, digest)
	}
	return joined, err
}

// addOwnArtifacts puts what a node's job left over what the node inherited. If no try ever could, it
// returns why.
func (t *turn) addOwnArtifacts(ctx context.Context, node *graph.Node, child *storev1.Job) (unusable string, err error) {
	own, err := t.blobs.Get(ctx, child.Artifacts)
	if err != nil || len(own) == 0 {
		return "", err
	}
	t.bytes += len(own)
	if _, unreadable := vars.Parse(string(own)); unreadable != nil {
		return "the artifacts that its job left cannot be read: " + unreadable.Error(), nil //nolint:nilerr // It fails the node, not the turn.
	}
	step := t.step(node)
	joined, err := t.join(ctx, step.Artifacts, &storev1.Artifacts{Layers: []*storev1.ArtifactLayer{{Rank: node.Rank, Text: string(own)}}})
	if errors.Is(err, artifacts.ErrTooLarge) {
		return "the artifacts that it would pass on " + err.Error(), nil
	}
	step.Artifacts = joined
	return "", err
}

// allArtifacts returns those of the whole run. It reads only the nodes that passed theirs to no other.
func (t *turn) allArtifacts(ctx context.Context) (*storev1.Content, error) {
	last := slices.DeleteFunc(slices.Clone(t.plan.graph.Nodes()), func(node *graph.Node) bool { return len(t.passedOn(node.Children)) > 0 })
	all, err := artifacts.Read(ctx, t.blobs, t.passedOn(last)...)
	if err != nil {
		return nil, err
	}
	return t.blobs.Put(ctx, t.tx, []byte(all.Text()))
}

// Package artifacts merges what the nodes of a workflow leave. Each value carries the rank of the node
// that left it, and the highest rank wins, by whichever path and in whichever order it arrives.
package artifacts

import (
	"errors"
	"maps"
	"slices"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/pkg/vars"
)

// maxHeld bounds a pile's memory, however many parents a node has. It is a multiple of what can be
// used, so that a pile is seldom sifted.
const maxHeld = 4 * vars.MaxBytes

// ErrTooLarge is for artifacts that no job could be given.
var ErrTooLarge = errors.New("exceed 4 MiB together; leave large data in a file or a store, and pass on its name")

// Pile gathers layers. Its zero value is empty.
type Pile struct {
	texts map[int32]string
	size  int
}

// Add takes what a node passes on, or has left itself.
func (p *Pile) Add(layers ...*storev1.ArtifactLayer) error {
	if p.texts == nil {
		p.texts = map[int32]string{}
	}
	for _, layer := range layers {
		// Any copy of a layer will do: what one lacks was replaced by a layer that came with it.
		if _, known := p.texts[layer.Rank]; !known {
			p.texts[layer.Rank] = layer.Text
			p.size += len(layer.Text)
		}
	}
	if p.size <= maxHeld {
		return nil
	}
	_, _, err := p.Merge()
	return err
}

// Merge returns the values that win, as layers to pass on and as one set. With ErrTooLarge it still
// returns the layers.
func (p *Pile) Merge() (*storev1.ArtifactLayers, vars.Set, error) {
	merged, taken := &storev1.ArtifactLayers{}, map[string]bool{}
	var sets []vars.Set
	p.size = 0
	for _, rank := range slices.Backward(slices.Sorted(maps.Keys(p.texts))) {
		whole, err := vars.Parse(p.texts[rank])
		if err != nil {
			return nil, vars.Set{}, err
		}
		winning := whole.Filter(func(name string) bool {
			free := !taken[name]
			taken[name] = true
			return free
		})
		if winning.Len() == 0 {
			delete(p.texts, rank)
			continue
		}
		p.texts[rank] = winning.Text()
		p.size += len(p.texts[rank])
		merged.Layers, sets = append(merged.Layers, &storev1.ArtifactLayer{Rank: rank, Text: p.texts[rank]}), append(sets, winning)
	}
	slices.Reverse(merged.Layers)
	slices.Reverse(sets)
	all := vars.Set{}.Merge(sets...)
	if all.CheckSize() != nil {
		return merged, vars.Set{}, ErrTooLarge
	}
	return merged, all, nil
}

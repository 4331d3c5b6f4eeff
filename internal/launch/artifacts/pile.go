package artifacts

import (
	"errors"
	"maps"
	"slices"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/vars"
)

// maxHeld bounds a pile's memory, however many parents a node has. It is a multiple of what can be
// used, so that a pile is seldom sifted.
const maxHeld = 4 * vars.MaxBytes

// ErrTooLarge is for artifacts that no job could be given.
var ErrTooLarge = errors.New("exceed 4 MiB together; leave large data in a file or a store, and pass on its name")

// pile holds the text of layers, by rank.
type pile struct {
	texts map[int32]string
	size  int
}

func newPile() *pile { return &pile{texts: map[int32]string{}} }

func (p *pile) add(layers []*storev1.ArtifactLayer) error {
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
	_, err := p.merge()
	return err
}

// sift drops each value that a higher rank replaces, and returns the rest, weakest first.
func (p *pile) sift() (layers []*storev1.ArtifactLayer, sets []vars.Set, err error) {
	taken := map[string]bool{}
	p.size = 0
	for _, rank := range slices.Backward(slices.Sorted(maps.Keys(p.texts))) {
		whole, err := vars.Parse(p.texts[rank])
		if err != nil {
			return nil, nil, err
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
		if winning.Len() < whole.Len() {
			p.texts[rank] = winning.Text()
		}
		p.size += len(p.texts[rank])
		layers, sets = append(layers, &storev1.ArtifactLayer{Rank: rank, Text: p.texts[rank]}), append(sets, winning)
	}
	slices.Reverse(layers)
	slices.Reverse(sets)
	return layers, sets, nil
}

func (p *pile) merge() (vars.Set, error) {
	_, sets, err := p.sift()
	all := vars.Set{}.Merge(sets...)
	if all.CheckSize() != nil {
		return vars.Set{}, ErrTooLarge
	}
	return all, err
}

package fleet

import (
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/match"
	"github.com/outlast-run/outlast/services/internal/strategy"
)

type node struct {
	*storev1.Node
	// verdicts is by likeness, and nil where there is none yet.
	verdicts []*match.Mismatch
	// room is what was free when it was sorted into its groups, and touched says that this may have changed.
	room    int64
	touched bool
	// rank rises with the name, and is quicker to compare.
	rank int
	// owned says that it has an organization.
	owned    bool
	groups   []*group
	capacity *counter
	// These two follow strategy.Tallies. A limit may be nil.
	tallies []*counter
	limits  []*outlastv1.Strategy
	content map[string]bool
	// image is the first that one of its ordinary groups has.
	image string
}

func (f *Fleet) newNode(name string) *node {
	n := &node{capacity: f.counter("node/" + name), content: map[string]bool{}}
	n.capacity.capacityOf = n
	n.rankAmong(f.nodes, name)
	for _, tally := range strategy.Tallies() {
		n.tallies = append(n.tallies, f.counter(tally.Name+"/"+name))
	}
	return n
}

func (n *node) Free() int64                       { return int64(n.Capacity) - n.capacity.spokenFor() }
func (n *node) Count(tally *strategy.Tally) int64 { return n.tallies[tally.Index].spokenFor() }
func (n *node) Has(digest string) bool            { return n.content[digest] }

// SetContent replaces what a node is known to hold.
func (f *Fleet) SetContent(name string, digests []string) {
	if n := f.nodes[name]; n != nil {
		clear(n.content)
		f.AddContent(name, digests)
	}
}

// AddContent is for a node that is given a job, and so is about to hold that job's content.
func (f *Fleet) AddContent(name string, digests []string) {
	if n := f.nodes[name]; n != nil {
		for _, digest := range digests {
			n.content[digest] = true
		}
	}
}

package fleet

import (
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/match"
	"github.com/outlast-run/outlast/services/internal/strategy"
)

const maxVerdicts = 1024

type node struct {
	*storev1.Node
	capacity *counter
	// These two follow strategy.Tallies. A limit may be nil.
	tallies []*counter
	limits  []*outlastv1.Strategy
	content map[string]bool
	// image is the first that one of its ordinary groups has.
	image string
	// verdicts spares evaluating a condition again until the record changes.
	lens     match.Lens
	verdicts map[match.Likeness]match.Mismatch
}

func (f *Fleet) newNode(name string) *node {
	n := &node{capacity: f.counter("node/" + name), content: map[string]bool{}}
	for _, tally := range strategy.Tallies() {
		n.tallies = append(n.tallies, f.counter(tally.Name+"/"+name))
	}
	return n
}

func (n *node) setRecord(record *storev1.Node) {
	n.Node, n.lens, n.verdicts = record, nil, nil
	n.lens.Widen(record)
}

func (n *node) Free() int64                       { return int64(n.Capacity) - n.capacity.spokenFor() }
func (n *node) Count(tally *strategy.Tally) int64 { return n.tallies[tally.Index].spokenFor() }
func (n *node) Has(digest string) bool            { return n.content[digest] }

func (n *node) mismatch(job *clusterv1.Demand) match.Mismatch {
	if job.Require == "" && n.Profile.GetStart() == "" {
		return match.Check(n.Node, job)
	}
	likeness := n.lens.LikenessOf(job)
	verdict, known := n.verdicts[likeness]
	if !known {
		if n.verdicts == nil || len(n.verdicts) == maxVerdicts {
			n.verdicts = map[match.Likeness]match.Mismatch{}
		}
		verdict = match.Check(n.Node, job)
		n.verdicts[likeness] = verdict
	}
	return verdict
}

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

// Package strategy holds the rules by which a job is given one node rather than another. To add one, add a
// file that registers it.
//
// A strategy orders the nodes, limits a tally, or both. It approves by charging that tally, in the one
// reservation that holds all of a job's charges, so a refusal by any strategy undoes the approvals of all.
// The charge is part of the attempt, and is released when that ends.
package strategy

import (
	"maps"
	"slices"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

// Job is what a strategy knows of a job.
type Job = *clusterv1.Demand

// Node is what a strategy knows of a node.
type Node interface {
	GetName() string
	// Free is the capacity that is neither taken nor kept for another job.
	Free() int64
	Count(*Tally) int64
	// Has reports whether it holds the content with a digest.
	Has(digest string) bool
}

// Strategy has at least one of Order and Limits.
type Strategy struct {
	// Order ranks a node, the lowest first. It never refuses one.
	Order func(Job, Node) int64
	// Limits is the tally that the strategy's `limit` bounds on each node.
	Limits *Tally
}

// Tally counts some of the jobs on each node. All are kept whatever the chain, so that a limit which is set
// later counts the jobs that run already.
type Tally struct {
	// Name is part of the stored format.
	Name   string
	Counts func(Job) bool
	// Index is its place in Tallies.
	Index int
}

var (
	strategies = map[string]Strategy{}
	tallies    []*Tally
)

func register(name string, s Strategy) { strategies[name] = s }

func newTally(name string, counts func(Job) bool) *Tally {
	tallies = append(tallies, &Tally{name, counts, len(tallies)})
	return tallies[len(tallies)-1]
}

// Named returns a strategy. For a name that it does not know, that is one which does nothing.
func Named(name string) (s Strategy, known bool) {
	s, known = strategies[name]
	return s, known
}

// Names lists the strategies.
func Names() []string { return slices.Sorted(maps.Keys(strategies)) }

// Tallies lists the tallies.
func Tallies() []*Tally { return tallies }

// Footprint is the set of tallies that count a job.
type Footprint uint64

// FootprintOf asks each tally.
func FootprintOf(job Job) (f Footprint) {
	for _, tally := range tallies {
		if tally.Counts(job) {
			f |= 1 << tally.Index
		}
	}
	return f
}

// Has reports whether a tally is in the set.
func (f Footprint) Has(tally *Tally) bool { return f&(1<<tally.Index) != 0 }

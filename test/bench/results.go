package main

import (
	"math"
	"slices"
	"strings"
)

// bestPeer stands for whichever of the peers has the better figure in a row.
const bestPeer = "best peer"

var peers = []string{"temporal", "nomad"}

// results are the figures of all turns, in the order of their first appearance.
type results struct {
	rows     []*row
	versions map[string]string // by system
}

// A row is one figure at one size.
type row struct {
	suite  *suite
	name   string
	size   int
	values map[string][]float64 // by system, one for each round
}

func (r *results) add(t turn, done *trial) {
	r.versions[t.system] = done.version
	for _, f := range done.figures {
		at := slices.IndexFunc(r.rows, func(row *row) bool { return row.suite == t.suite && row.name == f.name && row.size == t.size })
		if at < 0 {
			at = len(r.rows)
			r.rows = append(r.rows, &row{suite: t.suite, name: f.name, size: t.size, values: map[string][]float64{}})
		}
		r.rows[at].values[t.system] = append(r.rows[at].values[t.system], f.value)
	}
}

// median is NaN for a system that has no such figure.
func (r *row) median(system string) float64 {
	if system != bestPeer {
		return quantile(r.values[system], 0.5)
	}
	best := math.NaN()
	for _, peer := range peers {
		if value := r.median(peer); math.IsNaN(best) || r.isRate() && value > best || !r.isRate() && value < best {
			best = value
		}
	}
	return best
}

// isRate says that more is better. Every other figure that peers have is a cost.
func (r *row) isRate() bool { return strings.Contains(r.name, "/s") }

func (r *row) ratio(against string) float64 { return r.median("outlast") / r.median(against) }

package main

import (
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"
)

// A target is a bound on the median of each figure of `outlast up` that begins with some words.
type target struct {
	suite, figures string
	// against is the system, or bestPeer, whose figure Outlast's is first divided by, if any.
	against string
	must    comparison
	bound   float64
}

type comparison string

const (
	atLeast comparison = "at least"
	atMost  comparison = "at most"
	under   comparison = "under"
)

var targets = []target{
	{"burst", "jobs/s", bestPeer, atLeast, 10},
	{"burst", "jobs/s", "floor", atLeast, 1.0 / 5},
	{"delay", "start p50", bestPeer, atMost, 1.0 / 4},
	{"delay", "hop p50", "temporal", atMost, 1.0 / 3},
	{"playbook", "over bare", "", atMost, 5},
	{"events", "events/s", "", atLeast, 30_000},
	{"hosts", "results by host", "", atMost, 100},
	{"hosts", "first failed task", "", atMost, 100},
	{"output", "lines (MB/s)", "floor", atLeast, 1.0 / 5},
	{"crowd", "crowded rate", "", atLeast, 80},
	{"decide", "deciding", "", atMost, 50},
	{"idle", "PSS", "nomad", under, 1},
	{"idle", "CPU", "", under, 1},
	{"idle", "disk writes", "", atMost, 0},
	{"finished", "heap per job", "", atMost, 400},
	{"finished-no-ids", "heap per job", "", atMost, 400},
	{"finished", "ready", "", atMost, 1000},
	{"finished", "slowest", "", atMost, 20},
}

// writeTargets judges only figures at full size, as the targets are for those.
func (r *results) writeTargets(out io.Writer) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, t := range targets {
		goal := string(t.must) + " " + strings.TrimSuffix(strings.TrimRight(number(t.bound, 3), "0"), ".")
		if t.against != "" {
			goal += " times " + t.against
		}
		for _, row := range r.rows {
			if row.suite.name == t.suite && row.size == row.suite.size && strings.HasPrefix(row.name, t.figures) {
				value, verdict := t.judge(row)
				fmt.Fprintf(w, "%s\t%s: %s\t%s\t%s\n", verdict, t.suite, row.name, rounded(value), goal)
			}
		}
	}
	w.Flush()
}

func (t target) judge(row *row) (value float64, verdict string) {
	value = row.median("outlast")
	if t.against != "" {
		value = row.ratio(t.against)
	}
	switch {
	case math.IsNaN(value):
		return value, "unknown"
	case t.must == atLeast && value >= t.bound, t.must == atMost && value <= t.bound, t.must == under && value < t.bound:
		return value, "met"
	}
	return value, "MISSED"
}

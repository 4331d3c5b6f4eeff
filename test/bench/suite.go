package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A suite is some measures that are taken in order on one fresh system.
type suite struct {
	name    string
	systems string // those that it applies to, with commas between
	rounds  int    // the most that it runs; 0 leaves that to -rounds
	// A suite with a size runs once for each fraction in -sizes. The unit says what the size counts.
	size int
	unit string
	// caps has the size for each system that would take too long over the whole. It runs at the first fraction only.
	caps map[string]int
	// extra keeps it out of the default run, which is to take about twenty minutes.
	extra bool
	// lean leaves the peers without the tuning that trades memory for speed.
	lean     bool
	measures []measure
}

// A measure gives a running system some work, and records figures. On the floor it does the same
// work with no scheduler.
type measure func(context.Context, *trial) error

// A trial is a fresh system, and what has been measured on it so far.
type trial struct {
	system
	box     *sandbox
	size    int // how much work to give it, if the suite has a size
	figures []figure
}

type figure struct {
	name  string // with its unit, as in "start p50 (ms)"; the table adds the size
	value float64
}

func (t *trial) record(name string, value float64) {
	t.figures = append(t.figures, figure{name, value})
}

// A turn is one run of a suite, on one system and at one size.
type turn struct {
	suite  *suite
	system string
	size   int
}

func (t turn) String() string { return t.suite.name + " on " + t.system + t.suite.atSize(t.work()) }

// work is the size that the system is given.
func (t turn) work() int {
	if most, capped := t.suite.caps[t.system]; capped {
		return min(t.size, most)
	}
	return t.size
}

// atSize is what a name ends with to tell the sizes apart.
func (s *suite) atSize(size int) string {
	if s.size == 0 {
		return ""
	}
	return ", " + number(float64(size), 0) + " " + s.unit
}

// take returns nil unless every measure succeeds.
func (t turn) take(ctx context.Context) (done *trial, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, *timeLimit, fmt.Errorf("not done after %s; raise -timeout", *timeLimit))
	defer cancel()
	ctx, box, err := newSandbox(ctx, *dataParent)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, context.Cause(ctx), box.lastWords())
		}
		err = errors.Join(err, box.close())
	}()

	box.lean = t.suite.lean
	fresh := &trial{box: box, size: t.work()}
	if fresh.system, err = systems[t.system](ctx, box); err != nil {
		return nil, err
	}
	for _, measure := range t.suite.measures {
		if err := measure(ctx, fresh); err != nil {
			return nil, err
		}
	}
	return fresh, nil
}

// A choice is what the flags ask for. Its lists have commas between, and an empty one means all.
type choice struct {
	suites, systems, sizes string
	rounds                 int
}

// plan lets the systems take turns within each round, so that a slow minute of the machine falls on all alike.
func plan(all []suite, chosen choice) ([]turn, error) {
	var names []string
	for _, s := range all {
		names = append(names, s.name)
	}
	suiteNames, noSuite := choose("suite", chosen.suites, names)
	systemNames, noSystem := choose("system", chosen.systems, slices.Sorted(maps.Keys(systems)))
	fractions, noFraction := parseFractions(chosen.sizes)
	if err := errors.Join(noSuite, noSystem, noFraction); err != nil {
		return nil, err
	}
	var turns []turn
	for _, name := range suiteNames {
		s := &all[slices.Index(names, name)]
		if s.extra && chosen.suites == "" {
			continue
		}
		for round := range min(chosen.rounds, cmp.Or(s.rounds, chosen.rounds)) {
			for _, t := range s.round(systemNames, fractions) {
				// The cluster is slow to measure and has no target, so it repeats only if it is asked for.
				if t.system != "cluster" || round == 0 || chosen.systems != "" {
					turns = append(turns, t)
				}
			}
		}
	}
	if len(turns) == 0 {
		return nil, errors.New("there is nothing to measure; -rounds must be 1 or more, and one of -suites must apply to one of -systems")
	}
	return turns, nil
}

func (s *suite) round(systems []string, fractions []float64) (turns []turn) {
	for i, size := range s.sizes(fractions) {
		for system := range strings.SplitSeq(s.systems, ",") {
			if _, capped := s.caps[system]; slices.Contains(systems, system) && (i == 0 || !capped) {
				turns = append(turns, turn{s, system, size})
			}
		}
	}
	return turns
}

func (s *suite) sizes(fractions []float64) (sizes []int) {
	if s.size == 0 {
		return []int{0}
	}
	for _, fraction := range fractions {
		sizes = append(sizes, max(1, int(math.Round(fraction*float64(s.size)))))
	}
	return sizes
}

func choose(kind, list string, known []string) ([]string, error) {
	if list == "" {
		return known, nil
	}
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no %s %q; choose from %s", kind, name, strings.Join(known, ", "))
		}
	}
	return names, nil
}

func parseFractions(list string) (fractions []float64, err error) {
	for text := range strings.SplitSeq(list, ",") {
		fraction, err := strconv.ParseFloat(text, 64)
		if err != nil || !(fraction > 0 && fraction <= 1000) {
			return nil, fmt.Errorf("-sizes has %q; give fractions of the full size, as in 1,0.1", text)
		}
		fractions = append(fractions, fraction)
	}
	return fractions, nil
}

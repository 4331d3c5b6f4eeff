// Command bench gives Outlast and its peers the same work, one after another, and prints how they
// compare. docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// To add a system or a suite, write its files and name it here.
var (
	systems = map[string]starter{"floor": startFloor, "outlast": startOutlast, "temporal": startTemporal}

	suites = []suite{
		{name: "idle", systems: "temporal,outlast", measures: []measure{idleMemory}},
		{name: "delay", systems: "floor,temporal,outlast", measures: []measure{startDelay, hopDelay}},
		{name: "burst", systems: "floor,temporal,outlast", size: 500, unit: "jobs", measures: []measure{throughput}},
		{name: "hook", systems: "outlast", rounds: 1, measures: []measure{closingDelay}},
		{name: "handover", systems: "outlast", rounds: 1, size: 10_000, unit: "waiting", measures: []measure{handoverDelay}},
		{name: "decide", systems: "outlast", rounds: 1, measures: []measure{decide}},
		{name: "crowd", systems: "outlast", rounds: 1, size: 100_000, unit: "blocked", measures: []measure{crowd}},
		{name: "finished", systems: "outlast", rounds: 1, size: 100_000, unit: "finished", measures: []measure{finished}},
		{name: "finished-no-ids", systems: "outlast", rounds: 1, size: 100_000, unit: "finished", measures: []measure{finishedHeap}},
	}
)

var (
	chosenSuites  = flag.String("suites", "", "the suites to run, with commas between (default all)")
	chosenSystems = flag.String("systems", "", "the systems to measure, with commas between (default all)")
	chosenSizes   = flag.String("sizes", "1,0.1", "the fractions of its full size at which to run a suite that has one")
	roundCount    = flag.Int("rounds", 3, "how many times to measure each system; the longest suites run fewer")
	dataParent    = flag.String("dir", "bin", "a folder on the disk to measure; the data goes in a temporary folder there")
	timeLimit     = flag.Duration("timeout", 10*time.Minute, "the longest that one system may take over one suite")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	if flag.Arg(0) == temporalWorkerCommand {
		return runTemporalWorker(flag.Arg(1))
	}
	if flag.NArg() > 0 {
		return fmt.Errorf("%q is not a flag; see -help", flag.Arg(0))
	}
	turns, err := plan(suites, choice{suites: *chosenSuites, systems: *chosenSystems, sizes: *chosenSizes, rounds: *roundCount})
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	var (
		measured results
		failures error
	)
	for i, turn := range turns {
		fmt.Fprintf(os.Stderr, "%d/%d %s\n", i+1, len(turns), turn)
		figures, err := turn.take(ctx)
		if err != nil {
			// The other turns are still worth seeing.
			failures = errors.Join(failures, fmt.Errorf("%s: %w", turn, err))
		}
		if ctx.Err() != nil {
			break
		}
		measured.add(turn, figures)
	}
	fmt.Print(measured.table())
	return failures
}

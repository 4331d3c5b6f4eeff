// Command bench gives Outlast and its peers the same work, one after another, and prints how they
// compare. docs/performance.md describes the method.
package main

import (
	"cmp"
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
	systems = map[string]starter{
		"floor": startFloor, "temporal": startTemporal, "nomad": startNomad, "outlast": startOutlast, "cluster": startCluster,
	}

	suites = []suite{
		{name: "idle", systems: "temporal,nomad,outlast,cluster", rounds: 1, lean: true, measures: []measure{idleCost}},
		{name: "delay", systems: "floor,temporal,nomad,outlast,cluster", measures: []measure{startDelay, hopDelay}},
		{
			name: "burst", systems: "floor,temporal,nomad,outlast,cluster", size: 5000, unit: "jobs", measures: []measure{throughput},
			// About ten seconds of work for each, which is long enough for its rate to be steady.
			caps: map[string]int{"temporal": 1000, "nomad": 160, "cluster": 1500},
		},
		{name: "playbook", systems: "outlast", rounds: 1, measures: []measure{mixedTasks.againstBare, debugTasks.againstBare}},
		{name: "hook", systems: "outlast", rounds: 1, measures: []measure{closingDelay}},
		{name: "handover", systems: "outlast", rounds: 1, size: 10_000, unit: "waiting", measures: []measure{handoverDelay}},
		{name: "decide", systems: "outlast", rounds: 1, measures: []measure{decide}},
		{name: "crowd", systems: "outlast", rounds: 1, size: 100_000, unit: "blocked", measures: []measure{crowd}},
		{name: "finished", systems: "outlast", rounds: 1, size: 100_000, unit: "finished", measures: []measure{finished}},
		{name: "finished-no-ids", systems: "outlast", extra: true, rounds: 1, size: 100_000, unit: "finished", measures: []measure{finishedHeap}},
		{name: "events", systems: "outlast", size: 300_000, unit: "events", measures: []measure{eventRate}},
		{name: "hosts", systems: "outlast", rounds: 1, size: 2000, unit: "hosts", measures: []measure{hostAnswers}},
		{name: "output", systems: "floor,outlast", size: 1000, unit: "MB", measures: []measure{ordinaryLines.stored, ordinaryLines.followed}},
		{name: "odd-output", systems: "floor,outlast", extra: true, rounds: 1, size: 1000, unit: "MB", measures: []measure{oneLine.stored, randomBytes.stored}},
	}
)

var (
	chosenSuites  = flag.String("suites", "", "the suites to run, with commas between (default: all but the extra ones)")
	chosenSystems = flag.String("systems", "", "the systems to measure, with commas between (default: all, and cluster for one round)")
	chosenSizes   = flag.String("sizes", "1,0.1", "the fractions of its full size at which to run a suite that has one")
	roundCount    = flag.Int("rounds", 3, "how many times to measure each system; the longest suites run fewer")
	chartFile     = flag.String("chart", "", "a file for an SVG chart of jobs/s, start and hop")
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
	if flag.Arg(0) == natsCommand {
		return runNATS(flag.Arg(1))
	}
	if flag.Arg(0) == replayCommand {
		return replayEvents(flag.Arg(1))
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
	machine, err := hardware(*dataParent)
	if err != nil {
		return err
	}
	began := time.Now()
	measured, err := takeAll(ctx, turns)
	measured.writeTables(os.Stdout)
	fmt.Printf("machine: %s\n%d slots; medians of the rounds (least to most); took %s\n\n", machine, slots, time.Since(began).Round(time.Second))
	measured.writeTargets(os.Stdout)
	if *chartFile != "" && err == nil {
		return os.WriteFile(*chartFile, []byte(measured.chart()), 0o644)
	}
	return err
}

// takeAll goes on after a turn has failed, as the others are still worth seeing.
func takeAll(ctx context.Context, turns []turn) (measured results, failures error) {
	measured.versions = map[string]string{}
	for i := 0; i < len(turns) && ctx.Err() == nil; i++ {
		fmt.Fprintf(os.Stderr, "%d/%d %s\n", i+1, len(turns), turns[i])
		if done, err := turns[i].take(ctx); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", turns[i], err))
		} else {
			measured.add(turns[i], done)
		}
	}
	return measured, cmp.Or(failures, ctx.Err())
}

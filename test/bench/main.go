// Command bench gives Outlast and its peers the same work, one after another, and prints how they
// compare. docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// To add a system or a measure, write its file and name it here.
var (
	systems = map[string]starter{"floor": startFloor, "outlast": startOutlast, "temporal": startTemporal}

	// They are taken in this order, on one running system.
	measures = []measure{
		{"idle memory (MiB)", idleMemory},
		{"start p50 (ms)", startDelay},
		{"hop p50 (ms)", hopDelay},
		{"jobs/s", throughput},
		{"hook to drained p50 (ms)", closingDelay},
		{"handover p50, 1 waiting (ms)", handoverDelay(1)},
		{"handover p50, 10,000 waiting (ms)", handoverDelay(10_000)},
	}
)

var (
	chosen     = flag.String("systems", "floor,temporal,outlast", "what to measure, in this order")
	jobCount   = flag.Int("jobs", 500, "how many jobs make up the burst")
	dataParent = flag.String("dir", "bin", "a folder on the disk to measure; the data goes in a temporary folder there")
	timeLimit  = flag.Duration("timeout", 10*time.Minute, "the longest that one system may take")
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
	if *jobCount < 1 {
		return errors.New("-jobs must be 1 or more")
	}
	names := strings.Split(*chosen, ",")
	for _, name := range names {
		if systems[name] == nil {
			return fmt.Errorf("there is no system %q; choose from %s", name, strings.Join(slices.Sorted(maps.Keys(systems)), ", "))
		}
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	var results []result
	for _, name := range names {
		fmt.Fprintln(os.Stderr, "measuring", name)
		measured, err := measureSystem(ctx, name)
		if err != nil {
			// What was measured before is still worth seeing.
			fmt.Print(table(results))
			return fmt.Errorf("%s: %w", name, err)
		}
		results = append(results, measured)
	}
	fmt.Print(table(results))
	return nil
}

func measureSystem(ctx context.Context, name string) (measured result, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, *timeLimit, fmt.Errorf("not done after %s; raise -timeout", *timeLimit))
	defer cancel()
	ctx, box, err := newSandbox(ctx, *dataParent)
	if err != nil {
		return result{}, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, context.Cause(ctx), box.lastWords())
		}
		err = errors.Join(err, box.close())
	}()

	sys, err := systems[name](ctx, box)
	if err != nil {
		return result{}, err
	}
	measured = result{system: name, version: sys.version}
	for _, m := range measures {
		figure, err := m.take(ctx, sys, box)
		if err != nil {
			return result{}, fmt.Errorf("%s: %w", m.name, err)
		}
		measured.figures = append(measured.figures, figure)
	}
	return measured, nil
}

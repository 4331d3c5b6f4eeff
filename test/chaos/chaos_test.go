package chaos

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	"github.com/outlast-run/outlast/internal/testbed/procs"
)

// The defaults are the short form. `make chaos` runs the long one.
var (
	seeds       = flag.String("seeds", "1", "a run for each of these, with spaces between")
	leastFaults = flag.Int("faults", 25, "the least number of faults in a run")
	leastJobs   = flag.Int("jobs", 150, "the least number of jobs in a run")
	gap         = flag.Duration("gap", time.Second, "the mean time between faults")
	probes      = flag.Int("probes", 1, "how often to measure each recovery time")
	binary      = flag.String("outlast", "", "the program to test (default: build it)")
)

func TestMain(m *testing.M) {
	natsproc.Main()
	flag.Parse()
	if *binary == "" {
		dir, err := os.MkdirTemp("", "outlast-test-")
		if err == nil {
			defer os.RemoveAll(dir)
			*binary, err = procs.Build(dir)
		}
		if err != nil {
			panic(err)
		}
	}
	m.Run()
}

func TestChaos(t *testing.T) {
	for _, word := range strings.Fields(*seeds) {
		seed, err := strconv.ParseUint(word, 10, 64)
		require.NoError(t, err)
		t.Run("seed="+word, func(t *testing.T) { runSeed(t, seed) })
	}
}

func runSeed(t *testing.T, seed uint64) {
	s := newSite(t)
	t.Log("running in", s.dir)
	began := time.Now()

	// Neither the load nor the faults stop before the other has had enough.
	var jobs atomic.Int64
	var driving sync.WaitGroup
	stop := make(chan struct{})
	rate := float64(*leastJobs) / (float64(*leastFaults) * gap.Seconds())
	s.startSchedules()
	driving.Go(func() { s.deliver(rand.New(rand.NewPCG(seed, 3)), stop) })
	driving.Go(func() { s.drive(rand.New(rand.NewPCG(seed, 1)), rate, &jobs, stop) })
	launched, launchedAt := int64(0), time.Now()
	inflicted := s.inflict(faults, rand.New(rand.NewPCG(seed, 2)), *gap, func(faults int) bool {
		if now := jobs.Load(); now > launched {
			launched, launchedAt = now, time.Now()
		}
		if time.Since(launchedAt) > patience {
			s.problem("stuck", "no launch has ended for %v", patience)
			return true
		}
		return faults >= *leastFaults && launched >= int64(*leastJobs)
	})
	close(stop)
	lasted, startedMeanwhile := time.Since(began), len(s.marks.all())

	s.awaitHealth()
	for _, agent := range s.of("agent") {
		s.clients.resume(agent.name) // A drain that timed out may have landed after its resume.
	}
	driving.Wait()
	s.stopSchedules()
	if s.settle() {
		s.fillFleet()
	}
	a := s.audit()

	outcomes, output, withdrawals := map[string]int{}, 0, 0
	for _, j := range a.jobs {
		outcomes[fmt.Sprint(j.Kind, " ", j.Status)]++
		output += len(j.output)
		for _, entry := range j.Timeline {
			if job.Event(entry.Event) == job.EventWithdrawn {
				withdrawals++
			}
		}
	}
	t.Logf("in %v, %s", lasted.Round(time.Second), tally("faults", inflicted))
	t.Log(tally("jobs", outcomes))
	t.Logf("%d assignments were taken back before their claims", withdrawals)
	t.Logf("jobs started %d processes, %d of them before the last fault ended, and printed %d bytes", len(a.traces), startedMeanwhile, output)
}

func tally(what string, counts map[string]int) string {
	total, lines := 0, ""
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		total += counts[name]
		lines += fmt.Sprintf("\n%6d %s", counts[name], name)
	}
	return fmt.Sprintf("%d %s:%s", total, what, lines)
}

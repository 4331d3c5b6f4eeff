package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMedian(t *testing.T) {
	const ms = time.Millisecond
	assert.Equal(t, 2.0, medianMilliseconds([]time.Duration{9 * ms, ms, 2 * ms}))
	assert.Equal(t, 2.5, medianMilliseconds([]time.Duration{9 * ms, ms, 3 * ms, 2 * ms}))
}

func TestTableDividesOutlastByEachPeer(t *testing.T) {
	lines := strings.Split(table([]result{
		{system: "floor", figures: []float64{math.NaN(), 2, 2, 1000, 1, 1, 1}},
		{system: "outlast", figures: []float64{50, 5, 8, 400, 1, 1, 1}},
	}), "\n")
	for i, want := range []string{
		"floor outlast outlast/floor",
		"idle memory (MiB) - 50.00 -",
		"start p50 (ms) 2.00 5.00 2.50",
		"hop p50 (ms) 2.00 8.00 4.00",
		"jobs/s 1000.00 400.00 0.40",
	} {
		assert.Equal(t, strings.Fields(want), strings.Fields(lines[i]))
	}
}

// pretender runs nothing, and answers every wait with outcome.
func pretender(outcome await) system {
	return system{define: func(context.Context, ...command) (submit, error) {
		return func(context.Context) (await, error) { return outcome, nil }, nil
	}}
}

func TestOnlyFinishedWorkGivesAFigure(t *testing.T) {
	box := &sandbox{dir: t.TempDir()}
	var awaited atomic.Int64
	idle := pretender(func(context.Context) error { awaited.Add(1); return nil })
	_, err := throughput(t.Context(), idle, box)
	require.NoError(t, err)
	assert.EqualValues(t, *jobCount, awaited.Load())

	_, err = startDelay(t.Context(), idle, box)
	assert.ErrorContains(t, err, "succeeded without running")
	_, err = hopDelay(t.Context(), idle, box)
	assert.ErrorContains(t, err, "succeeded without running")

	failure := errors.New("the job failed")
	_, err = throughput(t.Context(), pretender(func(context.Context) error { return failure }), box)
	assert.ErrorIs(t, err, failure)
}

func TestSandboxEndsDetachedProcesses(t *testing.T) {
	ctx, box, err := newSandbox(t.Context(), t.TempDir())
	require.NoError(t, err)
	pidFile := filepath.Join(box.dir, "pid")
	require.NoError(t, box.start("parent", exec.Command("sh", "-c", `setsid sleep 600 & echo $! >"$0"`, pidFile)))
	<-ctx.Done()
	assert.EqualError(t, context.Cause(ctx), "parent stopped: exit status 0")
	pid, err := os.ReadFile(pidFile)
	require.NoError(t, err)
	detached := fmt.Sprint("/proc/", strings.TrimSpace(string(pid)))
	assert.DirExists(t, detached)

	require.NoError(t, box.close())
	assert.NoDirExists(t, detached)
	assert.NoDirExists(t, box.dir)
}

package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
)

var decideResult = regexp.MustCompile(`BenchmarkDecide/room=(\w+)/jobs=(\d+)\S*\s+\d+\s+(\d+) ns/op`)

// decide runs the Go benchmark of the queue and placement, which works in memory and not on the running system.
func decide(ctx context.Context, t *trial) error {
	output, err := exec.CommandContext(ctx, "go", "test", "-run=^$", "-bench=^BenchmarkDecide$", "-benchtime=20x",
		"github.com/outlast-run/outlast/services/taskmanager/internal/queue").CombinedOutput()
	found := decideResult.FindAllStringSubmatch(string(output), -1)
	if err != nil || len(found) == 0 {
		return fmt.Errorf("go test gave no figure (%w); it must run in the repository:\n%s", err, output)
	}
	for _, result := range found {
		jobs, _ := strconv.ParseFloat(result[2], 64)
		nanoseconds, _ := strconv.ParseFloat(result[3], 64)
		t.record(fmt.Sprintf("deciding with room for %s (ms), %s jobs", result[1], number(jobs, 0)), nanoseconds/1e6)
	}
	return nil
}

package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	v1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// closingDelay is the median time from handing a hook its lines until the API shows its node as drained.
func closingDelay(ctx context.Context, sys system, box *sandbox) (float64, error) {
	if sys.outlast == nil {
		return math.NaN(), nil
	}
	pipe, config := filepath.Join(box.dir, "hook.pipe"), filepath.Join(box.dir, "agent.yaml")
	if err := unix.Mkfifo(pipe, 0o600); err != nil {
		return 0, err
	}
	lines, err := os.OpenFile(pipe, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer lines.Close()
	if err := os.WriteFile(config, []byte("hooks: [{name: relay, mode: wait_for_exit, command: [cat, hook.pipe]}]"), 0o600); err != nil {
		return 0, err
	}
	agent := exec.Command(*outlastProgram, "agent", "--name", "hooked", "--group", "apart", "--data", filepath.Join(box.dir, "hooked"), "--config", config)
	agent.Env = sys.outlast.env
	if err := box.start("agent", agent); err != nil {
		return 0, err
	}

	turn := func(drain bool, state v1.NodeState) (time.Duration, error) {
		began := time.Now()
		if _, err := fmt.Fprintf(lines, "Drain = %t\n- update:true\n", drain); err != nil {
			return 0, err
		}
		for {
			// Until the agent has connected, there is no such node.
			response, _ := sys.outlast.nodes.GetNode(ctx, &v1.GetNodeRequest{Name: "hooked"})
			if took := time.Since(began); response.GetNode().GetState() == state || ctx.Err() != nil {
				return took, pause(ctx, 250*time.Millisecond)
			}
		}
	}
	delays := make([]time.Duration, samples)
	for i := 0; err == nil && i < samples; i++ {
		if _, err = turn(false, v1.NodeState_ready); err == nil {
			delays[i], err = turn(true, v1.NodeState_drained)
		}
	}
	return medianMilliseconds(delays), err
}

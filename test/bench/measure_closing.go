package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	v1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// closingDelay is the median time from handing a hook its lines until the API shows its node as drained.
func closingDelay(ctx context.Context, t *trial) error {
	pipe, config := filepath.Join(t.box.dir, "hook.pipe"), filepath.Join(t.box.dir, "agent.yaml")
	if err := unix.Mkfifo(pipe, 0o600); err != nil {
		return err
	}
	lines, err := os.OpenFile(pipe, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer lines.Close()
	if err := os.WriteFile(config, []byte("hooks: [{name: relay, mode: wait_for_exit, command: [cat, hook.pipe]}]"), 0o600); err != nil {
		return err
	}
	agent := exec.Command(*outlastProgram, "agent", "--name", "hooked", "--group", "apart", "--data", filepath.Join(t.box.dir, "hooked"), "--config", config)
	agent.Env = t.outlast.env
	if err := t.box.start("agent", agent); err != nil {
		return err
	}

	turn := func(drain bool, state v1.NodeState) (time.Duration, error) {
		began := time.Now()
		if _, err := fmt.Fprintf(lines, "Drain = %t\n- update:true\n", drain); err != nil {
			return 0, err
		}
		for {
			// Until the agent has connected, there is no such node.
			response, _ := t.outlast.nodes.GetNode(ctx, &v1.GetNodeRequest{Name: "hooked"})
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
	t.record("hook to drained p50 (ms)", medianMilliseconds(delays))
	return err
}

package main

import (
	"context"
	"flag"
	"time"
)

var idleWindow = flag.Duration("idle", 10*time.Second, "how long to watch an idle system")

// idleCost is what a system takes with nothing to do: fresh, and again once it has filled every slot a few times.
func idleCost(ctx context.Context, t *trial) error {
	if err := watchIdle(ctx, t, "fresh"); err != nil {
		return err
	}
	launch, err := t.define(ctx, command{"/bin/true"})
	if err != nil {
		return err
	}
	if _, err := burst(ctx, launch, 4*slots); err != nil {
		return err
	}
	if err := t.awaitRetirement(ctx); err != nil {
		return err
	}
	return watchIdle(ctx, t, "after work")
}

func watchIdle(ctx context.Context, t *trial, when string) error {
	if err := pause(ctx, 3*time.Second); err != nil {
		return err
	}
	before, err := readUsage()
	if err != nil {
		return err
	}
	if err := pause(ctx, *idleWindow); err != nil {
		return err
	}
	after, err := readUsage()
	t.record("PSS, "+when+" (MiB)", max(before.pss, after.pss))
	t.record("CPU, "+when+" (% of a core)", 100*(after.cpu-before.cpu).Seconds()/idleWindow.Seconds())
	t.record("disk writes, "+when+" (bytes)", float64(after.written)-float64(before.written))
	return err
}

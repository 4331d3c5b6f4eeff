package main

import (
	"context"
	"time"
)

// startDelay is the median time from a launch to its command running, on a system at rest.
func startDelay(ctx context.Context, t *trial) error {
	launches := make([]submit, samples)
	for i := range launches {
		var err error
		if launches[i], err = t.define(ctx, newStamp(t.box, "start", i).command()); err != nil {
			return err
		}
	}
	var delays []time.Duration
	for i, launch := range launches {
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return err
		}
		launched := time.Now()
		if err := launch.andAwait(ctx); err != nil {
			return err
		}
		delay, err := newStamp(t.box, "start", i).since(launched)
		if err != nil {
			return err
		}
		delays = append(delays, delay)
	}
	t.record("start p50 (ms)", medianMilliseconds(delays))
	return nil
}

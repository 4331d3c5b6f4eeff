package main

import (
	"context"
	"time"
)

// startDelay is the median time from a launch to its command running, on a system at rest.
func startDelay(ctx context.Context, sys system, box *sandbox) (float64, error) {
	launches := make([]submit, samples)
	for i := range launches {
		var err error
		if launches[i], err = sys.define(ctx, newStamp(box, "start", i).command()); err != nil {
			return 0, err
		}
	}
	var delays []time.Duration
	for i, launch := range launches {
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return 0, err
		}
		launched := time.Now()
		if err := launch.andAwait(ctx); err != nil {
			return 0, err
		}
		delay, err := newStamp(box, "start", i).since(launched)
		if err != nil {
			return 0, err
		}
		delays = append(delays, delay)
	}
	return medianMilliseconds(delays), nil
}

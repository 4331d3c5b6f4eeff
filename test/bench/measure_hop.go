package main

import (
	"context"
	"time"
)

// hopDelay is the median time from one step of a chain running to the next one running.
func hopDelay(ctx context.Context, sys system, box *sandbox) (float64, error) {
	var steps []command
	for i := range samples {
		steps = append(steps, newStamp(box, "hop", i).command())
	}
	launch, err := sys.define(ctx, steps...)
	if err != nil {
		return 0, err
	}
	last := time.Now()
	if err := launch.andAwait(ctx); err != nil {
		return 0, err
	}
	var gaps []time.Duration
	for i := range samples {
		gap, err := newStamp(box, "hop", i).since(last)
		if err != nil {
			return 0, err
		}
		gaps, last = append(gaps, gap), last.Add(gap)
	}
	// The first gap is the start of the chain.
	return medianMilliseconds(gaps[1:]), nil
}

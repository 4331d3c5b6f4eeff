package main

import (
	"context"
	"errors"
	"time"
)

// One run of the chain is over in a fifth of a second, which a hiccup of the machine can fill.
const chainRuns = 10

// hopDelay is the median time from one step of a chain running to the next one running.
func hopDelay(ctx context.Context, t *trial) error {
	var steps []command
	for i := range samples {
		steps = append(steps, newStamp(t.box, "hop", i).command())
	}
	launch, err := t.define(ctx, steps...)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	if err != nil {
		return err
	}
	var hops []time.Duration
	for range chainRuns {
		last := time.Now()
		if err := launch.andAwait(ctx); err != nil {
			return err
		}
		for i := range samples {
			gap, err := newStamp(t.box, "hop", i).since(last)
			if err != nil {
				return err
			}
			// The first gap is the start of the chain.
			if last = last.Add(gap); i > 0 {
				hops = append(hops, gap)
			}
		}
	}
	t.record("hop p50 (ms)", medianMilliseconds(hops))
	return nil
}

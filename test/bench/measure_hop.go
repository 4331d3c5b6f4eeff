package main

import (
	"context"
	"errors"
	"time"
)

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
	last := time.Now()
	if err := launch.andAwait(ctx); err != nil {
		return err
	}
	var gaps []time.Duration
	for i := range samples {
		gap, err := newStamp(t.box, "hop", i).since(last)
		if err != nil {
			return err
		}
		gaps, last = append(gaps, gap), last.Add(gap)
	}
	// The first gap is the start of the chain.
	t.record("hop p50 (ms)", medianMilliseconds(gaps[1:]))
	return nil
}

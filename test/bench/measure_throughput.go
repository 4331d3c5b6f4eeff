package main

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// clients is how many callers submit jobs at once. As many again wait for the results.
const clients = 16

// throughput is the jobs a second in a burst, from its first launch until all are known to have succeeded.
func throughput(ctx context.Context, t *trial) error {
	launch, err := t.define(ctx, command{"/bin/true"})
	if err != nil {
		return err
	}
	before, err := settledUsage(ctx)
	if err != nil {
		return err
	}
	rate, err := burst(ctx, launch, t.size)
	if err != nil {
		return err
	}
	if err := t.awaitRetirement(ctx); err != nil {
		return err
	}
	after, err := settledUsage(ctx)
	t.record("jobs/s", rate)
	t.record("CPU a job (ms)", (after.cpu-before.cpu).Seconds()*1000/float64(t.size))
	return err
}

// awaitRetirement waits out the seconds after which Outlast retires finished jobs, which is part of their cost.
func (t *trial) awaitRetirement(ctx context.Context) error {
	if t.outlast == nil {
		return nil
	}
	return pause(ctx, 7*time.Second)
}

// burst runs so many jobs, and returns how many that were a second.
func burst(ctx context.Context, launch submit, jobs int) (float64, error) {
	// There is room for every job, so that no submitter waits for a result.
	launched := make(chan await, jobs)
	submitOne := func(ctx context.Context) error {
		wait, err := launch(ctx)
		if err == nil {
			launched <- wait
		}
		return err
	}
	awaitOne := func(ctx context.Context) error {
		select {
		case wait := <-launched:
			return wait(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}

	began := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for _, step := range []func(context.Context) error{submitOne, awaitOne} {
		var taken atomic.Int64
		for range clients {
			group.Go(func() (err error) {
				for err == nil && taken.Add(1) <= int64(jobs) {
					err = step(ctx)
				}
				return err
			})
		}
	}
	err := group.Wait()
	return float64(jobs) / time.Since(began).Seconds(), err
}

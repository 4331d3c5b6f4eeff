package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	v1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// handoverDelay is the median time from letting the job that fills the node end until the next one's command
// runs, while so many wait. With more than one, it leaves them queued.
func handoverDelay(waiting int) func(context.Context, system, *sandbox) (float64, error) {
	return func(ctx context.Context, sys system, box *sandbox) (float64, error) {
		if sys.outlast == nil {
			return math.NaN(), nil
		}
		h := handover{newStamp(box, "handover", waiting), filepath.Join(box.dir, fmt.Sprint("handover-", waiting, ".pipe"))}
		if err := unix.Mkfifo(h.pipe, 0o600); err != nil {
			return 0, err
		}
		launch, err := sys.outlast.defineJobs(ctx, &v1.JobTemplate{
			Command: command{"/bin/sh", "-c", `date +%s%N >"$0"; exec cat "$1"`, string(h.started), h.pipe}, Impact: slots, AllowSimultaneous: true,
		})
		if err != nil {
			return 0, err
		}
		if err := launchMany(ctx, launch, 1+waiting); err != nil {
			return 0, err
		}
		// What follows from the launches themselves is over by then.
		if err := pause(ctx, time.Duration(waiting)*500*time.Microsecond); err != nil {
			return 0, err
		}
		delays := make([]time.Duration, samples)
		for i := 0; err == nil && i < samples; i++ {
			if delays[i], err = h.next(ctx); err == nil {
				err = launchMany(ctx, launch, 1)
			}
		}
		if err == nil && waiting == 1 {
			if _, err = h.next(ctx); err == nil {
				_, err = h.release(ctx)
			}
		}
		return medianMilliseconds(delays), err
	}
}

func launchMany(ctx context.Context, launch submit, count int) error {
	var launches errgroup.Group
	launches.SetLimit(clients)
	for range count {
		launches.Go(func() error {
			_, err := launch(ctx)
			return err
		})
	}
	return launches.Wait()
}

// handover has jobs that each write the time, and then run until a pipe is closed.
type handover struct {
	started stamp
	pipe    string
}

func (h handover) release(ctx context.Context) (at time.Time, err error) {
	if err := pause(ctx, 400*time.Millisecond); err != nil {
		return at, err
	}
	pipe, err := os.OpenFile(h.pipe, os.O_WRONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return at, fmt.Errorf("no job holds the slot: %w", err)
	}
	return time.Now(), pipe.Close()
}

func (h handover) next(ctx context.Context) (time.Duration, error) {
	freed, err := h.release(ctx)
	for err == nil {
		err = pause(ctx, 50*time.Millisecond)
		if delay, notYet := h.started.since(freed); notYet == nil {
			return delay, err
		}
	}
	return 0, err
}

package main

import (
	"context"
	"os/exec"
)

// startFloor gives the cost of the commands alone: no API, queue or storage.
func startFloor(context.Context, *sandbox) (system, error) {
	busy := make(chan struct{}, slots)
	runAll := func(ctx context.Context, steps []command) error {
		busy <- struct{}{}
		defer func() { <-busy }()
		for _, step := range steps {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := step.run(); err != nil {
				return err
			}
		}
		return nil
	}
	define := func(_ context.Context, steps ...command) (submit, error) {
		return func(ctx context.Context) (await, error) {
			outcome := make(chan error, 1)
			go func() { outcome <- runAll(ctx, steps) }()
			return func(context.Context) error { return <-outcome }, nil
		}, nil
	}
	return system{version: "fork, exec and wait", define: define}, nil
}

// run discards the command's output.
func (c command) run() error { return exec.Command(c[0], c[1:]...).Run() }

package main

import (
	"context"
	"os"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

const (
	temporalWorkerCommand = "temporal-worker"
	temporalQueue         = "bench"
	temporalTimeout       = 10 * time.Second
)

// temporalRetries are only for tasks that a busy server loses.
var temporalRetries = temporal.RetryPolicy{InitialInterval: time.Millisecond, MaximumAttempts: 5}

func runTemporalWorker(address string) error {
	c, err := dialTemporal(context.Background(), address, os.Stderr)
	if err != nil {
		return err
	}
	defer c.Close()
	// Waiting pollers occupy slots, and an eager activity needs a free one: hence half as many pollers.
	w := worker.New(c, temporalQueue, worker.Options{
		MaxConcurrentActivityExecutionSize:     slots,
		MaxConcurrentWorkflowTaskExecutionSize: slots,
		MaxConcurrentActivityTaskPollers:       slots / 2,
		MaxConcurrentWorkflowTaskPollers:       slots / 2,
	})
	w.RegisterWorkflow(chainWorkflow)
	w.RegisterActivity(commandActivity)
	return w.Run(worker.InterruptCh())
}

func chainWorkflow(ctx workflow.Context, steps []command) (err error) {
	ctx = workflow.WithRetryPolicy(workflow.WithStartToCloseTimeout(ctx, temporalTimeout), temporalRetries)
	for i := 0; i < len(steps) && err == nil; i++ {
		err = workflow.ExecuteActivity(ctx, commandActivity, steps[i]).Get(ctx, nil)
	}
	return err
}

func commandActivity(_ context.Context, step command) error {
	if err := step.run(); err != nil {
		return temporal.NewNonRetryableApplicationError(err.Error(), "command", nil)
	}
	return nil
}

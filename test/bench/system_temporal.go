package main

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"os/exec"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/protobuf/types/known/durationpb"
)

func startTemporal(ctx context.Context, box *sandbox) (system, error) {
	address, err := startTemporalServer(ctx, box)
	if err != nil {
		return system{}, err
	}
	var c temporalClient
	err = untilReady(ctx, func(ctx context.Context) (err error) {
		c.Client, err = dialTemporal(ctx, address, io.Discard)
		return err
	})
	if err != nil {
		return system{}, err
	}
	context.AfterFunc(ctx, c.Close)
	_, err = c.WorkflowService().RegisterNamespace(ctx, &workflowservice.RegisterNamespaceRequest{
		Namespace: client.DefaultNamespace, WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
	})
	if err != nil {
		return system{}, err
	}

	// The worker is a process of its own, so that its memory counts and the submitter's does not.
	worker := exec.Command("/proc/self/exe", temporalWorkerCommand, address)
	worker.Env = box.peerEnvironment()
	if err := box.start("worker", worker); err != nil {
		return system{}, err
	}
	// It answers before it has taken up all its shards, so only finished jobs show that it is ready.
	launch, err := c.define(ctx, command{"/bin/true"})
	if err == nil {
		_, err = burst(ctx, launch, slots)
	}
	version := "server " + temporalVersion + ", PostgreSQL " + postgresVersion + ", Go SDK " + temporal.SDKVersion
	return system{version: version, define: c.define}, err
}

func dialTemporal(ctx context.Context, address string, warnings io.Writer) (client.Client, error) {
	logger := slog.New(slog.NewTextHandler(warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return client.DialContext(ctx, client.Options{HostPort: address, Logger: log.NewStructuredLogger(logger)})
}

type temporalClient struct{ client.Client }

// define makes one command a standalone activity, which costs half as much as a workflow around it.
func (c temporalClient) define(_ context.Context, steps ...command) (submit, error) {
	if len(steps) == 1 {
		return func(ctx context.Context) (await, error) {
			started, err := c.ExecuteActivity(ctx, client.StartActivityOptions{
				ID: rand.Text(), TaskQueue: temporalQueue, StartToCloseTimeout: temporalTimeout, RetryPolicy: &temporalRetries,
			}, commandActivity, steps[0])
			return func(ctx context.Context) error { return started.Get(ctx, nil) }, err
		}, nil
	}
	return func(ctx context.Context) (await, error) {
		started, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: temporalQueue}, chainWorkflow, steps)
		return func(ctx context.Context) error { return started.Get(ctx, nil) }, err
	}, nil
}

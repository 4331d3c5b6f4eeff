package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
)

const (
	temporalPackage = "temporalio-cli=1.7.0"
	temporalPrefix  = "bin/tools/temporal"
)

var temporalProgram = flag.String("temporal", os.Getenv("TEMPORAL_CLI"),
	"the temporal program; otherwise $TEMPORAL_CLI, the one on PATH, or one that micromamba installs in "+temporalPrefix)

func startTemporal(ctx context.Context, box *sandbox) (system, error) {
	address, err := startTemporalServer(ctx, box)
	if err != nil {
		return system{}, err
	}
	var c client.Client
	err = untilReady(ctx, func(ctx context.Context) (err error) {
		c, err = dialTemporal(ctx, address, io.Discard)
		return err
	})
	if err != nil {
		return system{}, err
	}
	context.AfterFunc(ctx, c.Close)

	// The worker is a process of its own, so that its memory counts and the submitter's does not.
	if err := box.start("worker", exec.Command("/proc/self/exe", temporalWorkerCommand, address)); err != nil {
		return system{}, err
	}
	err = untilReady(ctx, func(ctx context.Context) error {
		queue, err := c.DescribeTaskQueue(ctx, temporalQueue, enums.TASK_QUEUE_TYPE_ACTIVITY)
		if len(queue.GetPollers()) == 0 {
			return errors.Join(errors.New("no worker has connected"), err)
		}
		return nil
	})
	if err != nil {
		return system{}, err
	}
	server, err := c.WorkflowService().GetSystemInfo(ctx, &workflowservice.GetSystemInfoRequest{})
	if err != nil {
		return system{}, err
	}

	define := func(_ context.Context, steps ...command) (submit, error) {
		return func(ctx context.Context) (await, error) {
			started, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: temporalQueue}, chainWorkflow, steps)
			return func(ctx context.Context) error { return started.Get(ctx, nil) }, err
		}, nil
	}
	return system{version: "server " + server.ServerVersion + ", Go SDK " + temporal.SDKVersion, define: define}, nil
}

// startTemporalServer runs the development server with the fastest settings we know that still
// sync every commit, as Outlast does.
func startTemporalServer(ctx context.Context, box *sandbox) (address string, err error) {
	program, err := findTemporal(ctx)
	if err != nil {
		return "", err
	}
	ports, err := freePorts(3)
	if err != nil {
		return "", err
	}
	server := exec.Command(program, "server", "start-dev", "--headless", "--log-level=error", "--ip=127.0.0.1",
		"--port="+ports[0], "--http-port="+ports[1], "--metrics-port="+ports[2],
		"--db-filename="+filepath.Join(box.dir, "temporal.db"),
		"--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=FULL")
	set := func(value string, keys ...string) {
		for _, key := range keys {
			server.Args = append(server.Args, "--dynamic-config-value", key+"="+value)
		}
	}
	// Out of reach, so that the figures are not those of a rate limiter.
	set("100000", "frontend.rps", "frontend.namespaceRPS", "frontend.namespaceCount", "history.rps", "matching.rps",
		"frontend.persistenceMaxQPS", "history.persistenceMaxQPS", "matching.persistenceMaxQPS")
	// These two spare a task its trips through the queue's partitions.
	set("1", "matching.numTaskqueueReadPartitions", "matching.numTaskqueueWritePartitions")
	set("true", "system.enableActivityEagerExecution")
	// It is not to call home.
	set("false", "frontend.enableServerVersionCheck")
	server.Env = []string{"TEMPORAL_VERSION_CHECK_DISABLED=1"}
	return "127.0.0.1:" + ports[0], box.start("temporal", server)
}

func findTemporal(ctx context.Context) (string, error) {
	if *temporalProgram != "" {
		return *temporalProgram, nil
	}
	installed := filepath.Join(temporalPrefix, "bin", "temporal")
	for _, candidate := range []string{"temporal", installed} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return "", errors.New("the temporal program is missing; install it (https://docs.temporal.io/cli) or micromamba, " +
			"or leave it out with -systems floor,outlast")
	}
	fmt.Fprintln(os.Stderr, "installing", temporalPackage, "in", temporalPrefix)
	install := exec.CommandContext(ctx, micromamba, "create", "-y", "-p", "./"+temporalPrefix, "-c", "conda-forge", temporalPackage)
	if output, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("install %s: %w\n%s", temporalPackage, err, output)
	}
	return installed, nil
}

func dialTemporal(ctx context.Context, address string, warnings io.Writer) (client.Client, error) {
	logger := slog.New(slog.NewTextHandler(warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return client.DialContext(ctx, client.Options{HostPort: address, Logger: log.NewStructuredLogger(logger)})
}

//go:build linux

package engine

import (
	"context"
	"fmt"
	"time"
)

// What a container has of the node, as it sees them.
const (
	programPath = "/outlast/outlast"
	SharedPath  = "/outlast/job"
)

// A Container is that of one attempt.
type Container struct {
	AttemptID, Image string
	// Program is the node's file that the container starts, with Mode as its argument. Shared is the one
	// folder of the node that it can write to. Neither may hold a colon.
	Program, Mode, Shared string
}

func containerName(attemptID string) string { return "outlast-" + attemptID }

// Run returns the command that runs a container to its end, passes on its input and output, and removes it.
func (e Engine) Run(ctx context.Context, c Container) *Command {
	args := []string{
		"run", "--interactive", "--rm", "--pull=never", "--log-driver=none",
		"--name=" + containerName(c.AttemptID), "--label=run.outlast.attempt=" + c.AttemptID,
		// Whatever the image and the engine's settings say, the program is all that starts, and is the first process.
		"--entrypoint=" + programPath, "--workdir=/", "--init=false", "--no-healthcheck", "--stop-signal=SIGTERM",
		// The program becomes the owner of the shared folder, once it has given that user a name.
		"--user=0:0", "--security-opt=no-new-privileges",
		// No device file for the node to open, and no listening in on other containers.
		"--cap-drop=MKNOD", "--cap-drop=NET_RAW",
		"--volume=" + c.Program + ":" + programPath + ":ro,z", "--volume=" + c.Shared + ":" + SharedPath + ":Z",
	}
	if e.Kind == Podman {
		// It would pass on the agent's proxy settings and systemd socket, and `rm --force` would wait.
		args = append(args, "--http-proxy=false", "--sdnotify=ignore", "--stop-timeout=0")
	}
	return e.command(ctx, append(args, "--", c.Image, c.Mode)...)
}

// Remove kills and deletes an attempt's container, if it has one. An error is worded for the job's timeline.
func (e Engine) Remove(attemptID string) error {
	ctx, release := context.WithTimeout(context.Background(), patience)
	defer release()
	name := containerName(attemptID)
	for {
		// This also fails if there is none, or if the engine is already removing it.
		_, refusal := e.output(ctx, "rm", "--force", "--volumes", name)
		left, err := e.output(ctx, "ps", "--all", "--quiet", "--filter=name="+name)
		if err == nil && left == "" {
			return nil
		}
		if err != nil {
			if refusal != nil {
				err = refusal
			}
			return fmt.Errorf("could not remove its container, which may still run (%w). Remove it on the node: %s rm --force %s", err, e.Path, name)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

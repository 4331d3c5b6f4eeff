// Outlast runs Ansible playbooks, commands and workflows of them. This one binary is every service,
// the agent and the client.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli"
	"github.com/outlast-run/outlast/cmd/outlast/internal/tree"
	"github.com/outlast-run/outlast/services/agent"
)

// version is set by the Makefile. `go install` leaves it to the module's.
var version string

func main() {
	if exitCode, handled := agent.Subprocess(os.Args[1:]); handled {
		os.Exit(exitCode)
	}
	if build, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = build.Main.Version
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Execute(ctx, tree.New(version)))
}

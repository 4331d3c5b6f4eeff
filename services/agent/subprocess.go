//go:build linux

package agent

import (
	"fmt"
	"os"

	"github.com/outlast-run/outlast/services/agent/internal/gitfetch"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
	"github.com/outlast-run/outlast/services/agent/internal/supervisor"
)

// Subprocess runs the hidden modes in which an agent starts its own program again. A program that
// uses Module must first of all call it with os.Args[1:], and exit if they were handled.
func Subprocess(args []string) (exitCode int, handled bool) {
	var err error
	succeeded := true
	switch {
	case len(args) == 1 && args[0] == supervisor.ContainedMode:
		err = supervisor.ServeContained(invokeInImage)
	case len(args) == 3 && args[0] == supervisor.Mode:
		err = supervisor.Serve(args[1], args[2])
	case len(args) == 3 && args[0] == gitfetch.Mode:
		succeeded, err = gitfetch.Run(spool.Dir(args[1]), args[2])
	default:
		return 0, false
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", args[0], err)
		return 2, true
	}
	if !succeeded {
		return 1, true
	}
	return 0, true
}

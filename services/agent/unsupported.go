//go:build !linux

package agent

import (
	"errors"

	"go.uber.org/fx"
)

// Module fails to start, as nodes are Linux.
var Module = fx.Error(errors.New("an agent runs only on Linux: start it on a Linux machine, or use `outlast up --no-agent`"))

// KubernetesModule fails likewise.
var KubernetesModule = Module

// Subprocess handles nothing, as no agent is there to start one.
func Subprocess([]string) (exitCode int, handled bool) {
	return 0, false
}

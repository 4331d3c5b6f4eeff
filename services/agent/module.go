//go:build linux

package agent

import "go.uber.org/fx"

// Module runs an agent. It needs a Config, a Gateway and a *slog.Logger. Stopping it leaves jobs
// running. If the server refuses the agent, it shuts the app down with exit code 2.
var Module = fx.Module("agent",
	fx.Provide(defaultLimits, newAgent),
	fx.Invoke(func(lifecycle fx.Lifecycle, a *agent) {
		lifecycle.Append(fx.StartStopHook(a.start, a.stop))
		lifecycle.Append(fx.StopHook(a.leavePod))
	}),
)

//go:build linux

package agent

import (
	"context"
	"maps"
	"slices"
	"time"
)

// reasonPatience is how long a pod that is being stopped waits for the server to say so, which then knows why.
const reasonPatience = 3 * time.Second

// exitIfDone needs the agent's mutex, and the server's first answer.
func (a *agent) exitIfDone() {
	if a.config.PodUID != "" && len(a.attempts) == 0 {
		a.server.exit(0, func() { a.log.Info("the server wants nothing more of this pod") })
	}
	a.exitIfDrained()
}

// leavePod stops a pod's job, which cannot outlast this process, and waits until all its output is stored.
func (a *agent) leavePod(ctx context.Context) {
	if a.config.PodUID == "" {
		return
	}
	a.mu.Lock()
	attempts := slices.Collect(maps.Values(a.attempts))
	a.mu.Unlock()
	for _, t := range attempts {
		if !t.assignment.Load().GetClaimed() {
			continue
		}
		if a.server.refused.Load() { // As after a restore. Nobody has asked for the job to stop.
			_ = t.ended.await(ctx)
			continue
		}
		moment, release := context.WithTimeout(ctx, reasonPatience)
		_ = t.unwanted.await(moment)
		release()
		t.unwanted.set()
		_ = a.server.exited.await(ctx) // Either way, there is nothing more to wait for.
	}
}

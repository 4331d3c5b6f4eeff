package main

import (
	"context"
	"time"
)

// idleMemory is the memory of all the system's processes, before it has had any work.
func idleMemory(ctx context.Context, t *trial) error {
	if err := pause(ctx, 3*time.Second); err != nil {
		return err
	}
	used, err := readUsage()
	t.record("PSS (MiB)", used.pss)
	return err
}

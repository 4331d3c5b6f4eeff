package main

import (
	"context"
	"math"
	"time"
)

// idleMemory is the resident memory of all the system's processes, before it has had any work.
func idleMemory(ctx context.Context, _ system, box *sandbox) (float64, error) {
	if len(box.daemons) == 0 {
		return math.NaN(), nil
	}
	if err := pause(ctx, 3*time.Second); err != nil {
		return 0, err
	}
	processes, err := descendants()
	bytes := 0
	for _, process := range processes {
		bytes += process.ResidentMemory()
	}
	return float64(bytes) / (1 << 20), err
}

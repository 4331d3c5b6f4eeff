//go:build linux

package agent

import (
	"context"
	"math"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

const maxCapacity = math.MaxInt32

// carried is AWX's measure of how many forks some CPUs can carry, and how many some memory can.
func carried(cpus float64, memoryBytes int64) (byCPU, byMemory int) {
	const forksPerCPU, reservedMiB, mibPerFork = 4, 2048, 100
	return max(1, int(cpus*forksPerCPU)), max(1, int((memoryBytes>>20-reservedMiB)/mibPerFork))
}

// capacityOf gives the lower of those two for an adjustment of 0, and the higher for 1. Like AWX's, the
// adjustment has two decimal places.
func capacityOf(cpus float64, memoryBytes int64, adjustment float64) int {
	byCPU, byMemory := carried(cpus, memoryBytes)
	low, high := min(byCPU, byMemory), max(byCPU, byMemory)
	return low + (high-low)*int(math.Round(adjustment*100))/100
}

func machineCapacity(adjustment float64) (int, error) {
	var info unix.Sysinfo_t
	err := unix.Sysinfo(&info)
	return capacityOf(float64(runtime.NumCPU()), int64(info.Totalram)*int64(info.Unit), adjustment), err
}

// room is the node's own count of its capacity. The server sends no more than fits, but it does not
// know of an attempt that it has given up, and that is still being stopped.
type room struct {
	capacity int

	mu    sync.Mutex
	used  int
	freed chan struct{} // closed at the next release, if anyone waits
}

// await takes impact units once they fit. An oversize attempt fits when it is alone.
func (r *room) await(ctx context.Context, impact int, oversize bool) error {
	for {
		r.mu.Lock()
		if r.used+impact <= r.capacity || oversize && r.used == 0 {
			r.used += impact
			r.mu.Unlock()
			return nil
		}
		if r.freed == nil {
			r.freed = make(chan struct{})
		}
		freed := r.freed
		r.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// take counts an attempt that is already running.
func (r *room) take(impact int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.used += impact
}

func (r *room) release(impact int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.used -= impact
	if r.freed != nil {
		close(r.freed)
		r.freed = nil
	}
}

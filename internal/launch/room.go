package launch

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/disk"
	"github.com/outlast-run/outlast/internal/record"
)

// JobLimit is how many jobs the journal may hold, which each process keeps in memory.
type JobLimit int

// MaxJobs is the limit of every installation.
const MaxJobs JobLimit = 1_000_000

// CheckRoom comes before each launch that brings new work, and fails with RESOURCE_EXHAUSTED. A workflow's nodes and a
// job's updates must not ask, as what waits for them may be what takes the room.
func (l *Launcher) CheckRoom(ctx context.Context) error {
	if record.Jobs.Len(l.journal) >= int(l.jobLimit) {
		return status.Errorf(codes.ResourceExhausted,
			"Outlast holds its limit of %d jobs, with those that have ended and not yet retired; cancel some, add nodes, or see that a reaper runs", l.jobLimit)
	}
	return l.bus.CheckRoom(ctx, disk.NewWork)
}

// Package disk says how much of a disk each kind of writing must leave free. As a disk fills, they
// stop in order, so that what is left serves those that matter more.
package disk

import (
	"fmt"
	"math"
	"syscall"

	"github.com/dustin/go-humanize"
)

// Use is a kind of writing. They are listed in the order in which they stop.
type Use int

const (
	// NewWork is launches, applies, uploads and snapshots, and a node taking a job.
	NewWork Use = iota
	// Output is what NATS stores for the jobs that already run.
	Output
	// Spool is a node's copy of output. Under `outlast up`, it shares the journal's disk.
	Spool
	// Retention is the snapshot that it must store before it can free any room.
	Retention
	// Start is starting the embedded NATS server.
	Start
	// Journal may take all that is left.
	Journal
)

func (u Use) String() string {
	return [...]string{NewWork: "new work", Output: "output", Spool: "a spool", Retention: "retention", Start: "a start", Journal: "the journal"}[u]
}

// Space is the room on a disk, or under a limit, in bytes.
type Space struct{ Size, Free int64 }

// Unlimited is the space of what has no known end.
var Unlimited = Space{Size: math.MaxInt64, Free: math.MaxInt64}

// Measure returns the space that a user who is not root has on the disk that holds path.
func Measure(path string) (Space, error) {
	var info syscall.Statfs_t
	if err := syscall.Statfs(path, &info); err != nil {
		return Unlimited, fmt.Errorf("measure the disk of %s: %w", path, err)
	}
	if info.Blocks == 0 {
		return Unlimited, nil
	}
	block := uint64(info.Bsize)
	return Space{Size: int64(info.Blocks * block), Free: int64(info.Bavail * block)}, nil
}

// Floor is how much a use must leave free.
func (s Space) Floor(use Use) int64 {
	reserve := min(max(s.Size/20, 32<<20), 1<<30)
	return [...]int64{NewWork: reserve, Output: reserve / 2, Spool: reserve / 4, Retention: reserve / 8, Start: 2 << 20, Journal: 0}[use]
}

// Allows reports whether there is room for a use.
func (s Space) Allows(use Use) bool { return s.Free >= s.Floor(use) }

// Shortage gives the numbers of a space that does not allow a use, as the rest of a sentence about it.
func (s Space) Shortage(use Use) string {
	show := func(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
	return fmt.Sprintf("has %s free of %s, and %s needs %s", show(s.Free), show(s.Size), use, show(s.Floor(use)))
}

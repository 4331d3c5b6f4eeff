package journal

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Behind counts the messages from p up to another position, and is 0 if that is not later.
func (p Position) Behind(other Position) uint64 {
	return max(other.Sequence(), p.Sequence()) - p.Sequence()
}

// Probe asks NATS where the journal ends, and writes nothing. It fails while the stream has no leader, which a server
// that is cut off takes up to 20 seconds to admit.
func (j *Journal) Probe(ctx context.Context) (end Position, err error) {
	found, err := j.stream.bus.JetStream.Stream(ctx, Stream)
	if err != nil {
		return 0, fmt.Errorf("look up the journal's stream: %w", err)
	}
	info := found.CachedInfo()
	if info.Cluster != nil && info.Cluster.Leader == "" {
		return 0, errors.New("the journal's stream has no leader")
	}
	return endOf(info.State.LastSeq), nil
}

// Unconfirmed is how long this process's last write has been on its way, or 0 if it has landed.
func (j *Journal) Unconfirmed() time.Duration {
	j.mu.RLock()
	defer j.mu.RUnlock()
	select {
	case <-j.inFlight.landed:
		return 0
	default:
		return time.Since(j.inFlight.began)
	}
}

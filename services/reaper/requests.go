package reaper

import (
	"context"
	"slices"
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

const (
	// requestLifetime is how long, at least, a launch can be sent again after its job has retired.
	requestLifetime = 24 * time.Hour
	// Request ids are searched and not indexed, as they are most of what stays in memory of a finished job.
	sweepGap = time.Hour
)

// firstSweep is how long after a start, or a change of the replicas, the first search comes.
type firstSweep time.Duration

func (r *retirer) sweepRequests(ctx context.Context) {
	for gap := time.Duration(r.firstSweep); ; gap = sweepGap {
		select {
		case <-ctx.Done():
			return
		case <-time.After(gap):
		}
		if err := forgetRequests(ctx, r.journal, time.Now()); err != nil && ctx.Err() == nil {
			r.log.Warn("cannot forget old request ids; will try again", "error", err)
		}
	}
}

// forgetRequests deletes those that have expired by now.
func forgetRequests(ctx context.Context, j *journal.Journal, now time.Time) error {
	expired := func(request *storev1.Request) bool {
		return request.GetExpires() != nil && request.Expires.AsTime().Before(now)
	}
	var names []string
	for name, request := range record.Requests.All(j) {
		if expired(request) {
			names = append(names, name)
		}
	}
	for batch := range slices.Chunk(names, retireBatch) {
		err := j.React(ctx, func(tx *journal.Tx) error {
			for _, name := range batch {
				if expired(record.Requests.Get(tx, name)) {
					record.Requests.Delete(tx, name)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

package backup

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/cluster"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

// PausedBy marks the queue's pause as that of a restore.
const PausedBy = "restore"

// quietenBatch bounds the jobs of one transaction.
const quietenBatch = 500

// quieten sees that nothing starts by itself: what was queued at the backup may have run since.
func (o *Outcome) quieten(ctx context.Context, j *journal.Journal) error {
	taken := o.Taken.UTC().Format(time.RFC3339)
	err := j.Update(ctx, func(tx *journal.Tx) error {
		record.Pauses.Put(tx, record.WholeQueue, &storev1.Pause{
			By: PausedBy, Since: timestamppb.Now(), Reason: "restored from a backup of " + taken + "; the jobs that were queued then may have run since",
		})
		if state := record.Retention.Edit(tx, record.AllRetention); state != nil {
			state.HeldUntil = nil // That hold was this backup's own.
			record.Retention.Put(tx, record.AllRetention, state)
		}
		for name, node := range record.Nodes.All(j) {
			cluster.MarkUnreachable(tx, name, node.ConnectionId)
		}
		return nil
	})
	if err != nil {
		return err
	}
	var live []int64
	for id, stored := range record.Jobs.All(j) {
		if job.Ended(stored.Status) {
			continue
		}
		if live = append(live, id); job.NeedsNode(stored) && stored.Status == job.Running {
			o.Running++
		} else if job.NeedsNode(stored) {
			o.Queued++
		}
	}
	for ids := range slices.Chunk(live, quietenBatch) {
		if err := j.Update(ctx, func(tx *journal.Tx) error { return markRestored(tx, ids, taken) }); err != nil {
			return err
		}
	}
	return nil
}

func markRestored(tx *journal.Tx, ids []int64, taken string) error {
	for _, id := range ids {
		j, now := record.Jobs.Edit(tx, id), time.Now()
		job.Note(j, job.EventRestored, "restored from a backup of "+taken+"; what it did since is not on record", now)
		if j.Status == job.Waiting {
			if err := job.Withdraw(j, "no job starts after a restore until the queue is resumed", now); err != nil {
				return err
			}
		} else if j.Attempt != nil {
			j.Attempt.Restored = true
		}
		record.Jobs.Put(tx, id, j)
	}
	return nil
}

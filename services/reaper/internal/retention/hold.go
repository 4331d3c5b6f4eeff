package retention

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

// holdTime is how long retention stays paused after the process that holds it has died.
const holdTime = time.Minute

var errHeld = errors.New("a backup is being read")

func held(state *storev1.Retention) bool { return time.Now().Before(state.GetHeldUntil().AsTime()) }

func unlessHeld(tx *journal.Tx) error {
	if held(record.Retention.Get(tx, record.AllRetention)) {
		return errHeld
	}
	return nil
}

// Hold runs read while the front stays where it is, which is nil if nothing has been removed yet. Holds are not counted,
// so retention goes on when the last has lapsed. If it did so too soon, Hold fails.
func Hold(ctx context.Context, j *journal.Journal, read func(front *storev1.Cut) error) error {
	front, err := renew(ctx, j)
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- read(front) }()
	for ticks := time.Tick(holdTime / 4); ; {
		select {
		case <-ticks:
			renewing, cancel := context.WithTimeout(ctx, holdTime/4)
			_, _ = renew(renewing, j) // Whether a lapse did harm shows at the end.
			cancel()
		case err := <-done:
			if err == nil {
				err = j.Sync(ctx)
			}
			if err == nil && !proto.Equal(front, record.Retention.Get(j, record.AllRetention).GetFront()) {
				err = errors.New("retention went on while the backup was held up; take it again")
			}
			return err
		}
	}
}

func renew(ctx context.Context, j *journal.Journal) (front *storev1.Cut, err error) {
	err = j.As(author).Update(ctx, func(tx *journal.Tx) error {
		state := cmp.Or(record.Retention.Edit(tx, record.AllRetention), &storev1.Retention{})
		front, state.HeldUntil = state.Front, timestamppb.New(time.Now().Add(holdTime))
		record.Retention.Put(tx, record.AllRetention, state)
		return nil
	})
	return front, err
}

package workflowmanager

import (
	"context"
	"time"
)

// ringAgain covers a ring that had no effect, as when the clock was set back.
const ringAgain = time.Second

// alarms holds a timer for each job that has a deadline. They are set from the records, so a restart
// loses none.
type alarms map[int64]context.CancelFunc

// set calls ring from a time on, until the alarm is cleared or ctx ends.
func (a alarms) set(ctx context.Context, id int64, at time.Time, ring func()) {
	ctx, a[id] = context.WithCancel(ctx)
	go func() {
		for wait := time.Until(at); ; wait = max(time.Until(at), ringAgain) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
				ring()
			}
		}
	}()
}

func (a alarms) clear(id int64) {
	if stop := a[id]; stop != nil {
		stop()
		delete(a, id)
	}
}

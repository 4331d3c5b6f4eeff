package reconcile

import (
	"context"
	"time"
)

const (
	// ringAgain covers a ring that had no effect, as when the clock was set back.
	ringAgain = time.Second
	// A timer does not see the clock jump ahead, as when a machine wakes from sleep, so a long one looks at it so often.
	lookAgain = time.Minute
)

// Alarms holds a timer for each record that has a deadline. They are set from the records, so a restart
// loses none. It is not for concurrent use.
type Alarms[K comparable] map[K]context.CancelFunc

// Set calls ring from a time on, until the alarm is cleared or set anew, or ctx ends.
func (a Alarms[K]) Set(ctx context.Context, key K, at time.Time, ring func()) {
	a.Clear(key)
	ctx, a[key] = context.WithCancel(ctx)
	var ringIn func(time.Duration)
	ringIn = func(wait time.Duration) {
		armed := make(chan func() bool, 1)
		timer := time.AfterFunc(min(wait, lookAgain), func() {
			if disarm := <-armed; !disarm() {
				return
			}
			if left := time.Until(at); left > 0 {
				ringIn(left)
				return
			}
			ring()
			ringIn(ringAgain)
		})
		armed <- context.AfterFunc(ctx, func() { timer.Stop() })
	}
	ringIn(time.Until(at))
}

// Clear stops an alarm, if there is one.
func (a Alarms[K]) Clear(key K) {
	if stop := a[key]; stop != nil {
		stop()
		delete(a, key)
	}
}

package reconcile

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnAlarmRingsFromItsTimeUntilItIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		alarms, rings := Alarms[string]{}, map[string]*atomic.Int64{"moved": {}, "cleared": {}, "left": {}}
		set := func(key string, in time.Duration) {
			alarms.Set(ctx, key, time.Now().Add(in), func() { rings[key].Add(1) })
		}
		after := func(span time.Duration) []int64 {
			time.Sleep(span)
			synctest.Wait()
			return []int64{rings["moved"].Load(), rings["cleared"].Load(), rings["left"].Load()}
		}
		for key := range rings {
			set(key, time.Minute)
		}
		set("moved", time.Hour)
		assert.Equal(t, []int64{0, 1, 1}, after(time.Minute))
		alarms.Clear("cleared")
		assert.Equal(t, []int64{0, 1, 3}, after(2*ringAgain))
		cancel()
		assert.Equal(t, []int64{0, 1, 3}, after(2*time.Hour))
	})
}

package ledger

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
)

func TestMemory(t *testing.T) { testContract(t, func(*testing.T) Ledger { return NewMemory() }) }

// testContract holds for every Ledger.
func testContract(t *testing.T, open func(*testing.T) Ledger) {
	start := time.Unix(1_000_000, 0)
	charges := []*storev1.Charge{{Counter: "free", Amount: 5}, {Counter: "tight", Amount: 2, Limit: 4}}
	reserve := func(t *testing.T, l Ledger, attempt string, now time.Time) bool {
		reserved, err := l.Reserve(t.Context(), attempt, charges, now)
		assert.NoError(t, err)
		return reserved
	}
	loads := func(t *testing.T, l Ledger, now time.Time) ([]int64, time.Time) {
		loads, lapse, err := l.Loads(t.Context(), []string{"free", "tight"}, now)
		require.NoError(t, err)
		return loads, lapse
	}

	t.Run("all charges or none, and each call once", func(t *testing.T) {
		l := open(t)
		assert.Equal(t, []bool{true, true, true, false},
			[]bool{reserve(t, l, "a", start), reserve(t, l, "a", start), reserve(t, l, "b", start), reserve(t, l, "c", start)})
		for range 2 {
			require.NoError(t, l.Release(t.Context(), "a"))
			require.NoError(t, l.Confirm(t.Context(), "b", charges))
		}
		got, _ := loads(t, l, start)
		assert.Equal(t, []int64{5, 2}, got)
	})

	t.Run("only what is not confirmed lapses", func(t *testing.T) {
		l := open(t)
		reserve(t, l, "confirmed", start)
		reserve(t, l, "lost", start.Add(time.Second))
		require.NoError(t, l.Confirm(t.Context(), "confirmed", charges))
		got, lapse := loads(t, l, start.Add(Lifetime))
		assert.Equal(t, []int64{10, 4}, got)
		assert.True(t, lapse.Equal(start.Add(Lifetime+time.Second)))
		got, lapse = loads(t, l, lapse)
		assert.Equal(t, []int64{5, 2}, got)
		assert.True(t, lapse.IsZero())
	})

	t.Run("what is not confirmed can be released at once", func(t *testing.T) {
		l := open(t)
		reserve(t, l, "confirmed", start)
		reserve(t, l, "lost", start)
		require.NoError(t, l.Confirm(t.Context(), "confirmed", charges))
		require.NoError(t, l.ReleaseUnconfirmed(t.Context()))
		got, lapse := loads(t, l, start)
		assert.Equal(t, []int64{5, 2}, got)
		assert.True(t, lapse.IsZero())
	})

	t.Run("what the journal shows counts past a limit", func(t *testing.T) {
		l := open(t)
		for _, attempt := range []string{"a", "b", "c"} {
			require.NoError(t, l.Confirm(t.Context(), attempt, charges))
		}
		got, _ := loads(t, l, start)
		assert.Equal(t, []int64{15, 6}, got)
	})

	t.Run("racers never pass a limit", func(t *testing.T) {
		l := open(t)
		var won atomic.Int32
		var racers sync.WaitGroup
		for i := range 50 {
			racers.Go(func() {
				if reserve(t, l, fmt.Sprint(i), start) {
					won.Add(1)
				}
			})
		}
		racers.Wait()
		assert.EqualValues(t, 2, won.Load())
	})
}

package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// call is a reaction that lasts until the test answers it.
type call struct {
	key    int
	items  []int
	answer chan error
}

type fixture struct {
	*Queue[int, int]
	cancel context.CancelFunc
	mu     sync.Mutex
	calls  []call
}

func withQueue(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		f := &fixture{cancel: cancel}
		f.Queue = NewQueue(ctx, slog.New(slog.DiscardHandler), func(_ context.Context, key int, items []int) error {
			c := call{key, items, make(chan error)}
			f.mu.Lock()
			f.calls = append(f.calls, c)
			f.mu.Unlock()
			select {
			case err := <-c.answer:
				return err
			case <-t.Context().Done():
				return nil
			}
		})
		test(t, f)
	})
}

// begun returns the calls that have begun since it was last asked.
func (f *fixture) begun() (calls []call) {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	calls, f.calls = f.calls, nil
	return calls
}

func (f *fixture) only(t *testing.T, key int, items ...int) call {
	t.Helper()
	calls := f.begun()
	require.Len(t, calls, 1)
	require.Equal(t, key, calls[0].key)
	require.True(t, slices.Equal(items, calls[0].items), "got %v, want %v", calls[0].items, items)
	return calls[0]
}

func TestAKeyAddedDuringItsCallGetsOneMore(t *testing.T) {
	withQueue(t, func(t *testing.T, f *fixture) {
		f.Add(1, 10)
		first := f.only(t, 1, 10)
		f.Add(1, 11)
		f.Add(1, 12)
		require.Empty(t, f.begun())

		first.answer <- nil
		second := f.only(t, 1, 11, 12)
		f.Add(1)
		second.answer <- nil
		f.only(t, 1).answer <- nil
		require.Empty(t, f.begun())
		require.Empty(t, f.keys)
	})
}

func TestACallGetsAtMostMaxItems(t *testing.T) {
	withQueue(t, func(t *testing.T, f *fixture) {
		var items []int
		for i := range 2*MaxItems + 1 {
			items = append(items, i)
		}
		f.Add(1, items...)
		for part := range slices.Chunk(items, MaxItems) {
			f.only(t, 1, part...).answer <- nil
		}
		require.Empty(t, f.begun())
	})
}

func TestAFailedCallIsMadeAgainLaterAndHoldsUpNoOther(t *testing.T) {
	withQueue(t, func(t *testing.T, f *fixture) {
		f.Add(1, 10)
		failing := f.only(t, 1, 10)
		f.Add(1, 11)
		failAndWait := func(delay time.Duration, items ...int) {
			failing.answer <- errors.New("not now")
			f.Add(2)
			f.only(t, 2).answer <- nil
			time.Sleep(delay - time.Nanosecond)
			require.Empty(t, f.begun())
			time.Sleep(time.Nanosecond)
			failing = f.only(t, 1, items...)
		}
		for _, milliseconds := range []int{50, 100, 200, 400, 800, 1600, 3200, 5000, 5000} {
			failAndWait(time.Duration(milliseconds)*time.Millisecond, 10, 11)
		}

		f.Add(1, 12)
		failing.answer <- nil
		failing = f.only(t, 1, 12)
		failAndWait(firstRetry, 12)
	})
}

func TestKeysPastTheLimitWaitTheirTurn(t *testing.T) {
	withQueue(t, func(t *testing.T, f *fixture) {
		for key := range maxConcurrent + 2 {
			f.Add(key)
		}
		running := f.begun()
		require.Len(t, running, maxConcurrent)
		// A busy key goes to the back.
		f.Add(running[0].key)
		for i, next := range []int{maxConcurrent, maxConcurrent + 1, running[0].key} {
			running[i].answer <- nil
			f.only(t, next)
		}
	})
}

func TestWaitOutlastsTheLastCallAndNoneFollows(t *testing.T) {
	withQueue(t, func(t *testing.T, f *fixture) {
		f.Add(1)
		f.only(t, 1).answer <- errors.New("not now")
		f.Add(2)
		last := f.only(t, 2)
		f.Add(2)
		ended := make(chan struct{}, 1)
		go func() {
			f.Wait()
			ended <- struct{}{}
		}()
		f.cancel()
		f.Add(3)
		synctest.Wait()
		require.Empty(t, ended)

		last.answer <- nil
		<-ended
		time.Sleep(lastRetry)
		require.Empty(t, f.begun())
	})
}

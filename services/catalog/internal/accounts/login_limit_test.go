package accounts

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/testbed"
	"github.com/outlast-run/outlast/services/catalog/internal/throttle"
)

func bareLogin(name, address string, verify func() error) login {
	return login{
		describe: func(tx *journal.Tx, now time.Time) (throttle.Try, error) {
			return throttle.WithPassword(failureRecords{tx}, name, nil, address, now), nil
		},
		verify: verify,
		grant:  func(*journal.Tx, time.Time) error { return nil },
	}
}

func TestGuessesAtOnceThroughSeveralReplicasDoNotPassTheLimit(t *testing.T) {
	t.Parallel()
	bed, now := testbed.Start(t), time.Now()
	outcomes := make(chan codes.Code, 30)
	var all sync.WaitGroup
	for range cap(outcomes) {
		replica := newTurnstile(bed.Journal, 1)
		replica.now = func() time.Time { return now }
		all.Go(func() {
			outcomes <- status.Code(replica.pass(t.Context(), bareLogin("operator", "a", func() error { return errWrongPassword })))
		})
	}
	all.Wait()
	close(outcomes)
	counts := map[codes.Code]int{}
	for code := range outcomes {
		counts[code]++
	}
	assert.Equal(t, map[codes.Code]int{codes.Unauthenticated: 5, codes.ResourceExhausted: 25}, counts)
}

func TestAFloodWritesLittleAndKeepsNoFamiliarUserOut(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	replica := newTurnstile(bed.Journal, 1)
	replica.failures = rate.NewLimiter(rate.Every(time.Hour), 3)
	right, wrong := func() error { return nil }, func() error { return errWrongPassword }
	for i := range 5 {
		require.NoError(t, replica.pass(t.Context(), bareLogin(fmt.Sprint("user", i), "desk", right)), "a success uses none of the allowance")
	}
	for i := range 3 {
		require.ErrorIs(t, replica.pass(t.Context(), bareLogin(fmt.Sprint(i), fmt.Sprint(i), wrong)), errWrongPassword)
	}
	before := bed.Journal.Position()
	err := replica.pass(t.Context(), bareLogin("more", "more", func() error { return errors.New("it was tried") }))
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
	assert.ErrorContains(t, err, "where you have logged in before")
	assert.Equal(t, before, bed.Journal.Position())
	assert.NoError(t, replica.pass(t.Context(), bareLogin("user0", "desk", right)))
}

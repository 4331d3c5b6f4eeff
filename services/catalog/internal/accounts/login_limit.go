package accounts

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/services/catalog/internal/throttle"
)

const (
	// A try counts as failed while it runs. These are below what the throttle lets pass, so that many right logins at
	// once wait their turn, and are not refused.
	passwordsAtOnce, codesAtOnce = 4, 16

	// These bound what strangers can have one replica write, however many names and addresses they use.
	failuresPerSecond, failuresInABurst = 1, 200

	beginTimeout = 15 * time.Second
)

// A turnstile lets logins through as the throttle allows. One that it refuses writes nothing.
type turnstile struct {
	journal  *journal.Journal
	turns    chan struct{}
	failures *rate.Limiter
	now      func() time.Time
}

func newTurnstile(j *journal.Journal, atOnce int) *turnstile {
	return &turnstile{j, make(chan struct{}, atOnce), rate.NewLimiter(failuresPerSecond, failuresInABurst), time.Now}
}

// A login is three steps, of which the first and the last may be run again.
type login struct {
	// describe says what is tried.
	describe func(tx *journal.Tx, now time.Time) (throttle.Try, error)
	// verify is the slow part.
	verify func() error
	// grant stores the token.
	grant func(tx *journal.Tx, now time.Time) error
}

func (t *turnstile) pass(ctx context.Context, l login) error {
	select {
	case t.turns <- struct{}{}:
		defer func() { <-t.turns }()
	case <-ctx.Done():
		return status.Error(codes.Unavailable, "too many are logging in at once; try again")
	}
	try, err := t.begin(ctx, l)
	if err != nil {
		return err
	}
	if err = l.verify(); err == nil {
		err = t.journal.Update(ctx, func(tx *journal.Tx) error {
			now := t.now()
			try.Succeed(failureRecords{tx}, now)
			return l.grant(tx, now)
		})
	}
	if err != nil && !try.Familiar {
		t.failures.Reserve()
	}
	return err
}

func (t *turnstile) begin(ctx context.Context, l login) (try throttle.Try, err error) {
	// A caller who left while this commits would leave a write that was never counted.
	commitCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), beginTimeout)
	defer cancel()
	// Unlike Update, React does not write to make sure of a refusal.
	err = t.journal.React(commitCtx, func(tx *journal.Tx) (err error) {
		now := t.now()
		if try, err = l.describe(tx, now); err != nil {
			return err
		}
		if wait := try.Begin(failureRecords{tx}, now); wait > 0 {
			return status.Errorf(codes.ResourceExhausted, "too many logins have failed; try again in %s", (wait + time.Second - 1).Truncate(time.Second))
		}
		if !try.Familiar && t.failures.Tokens() < 1 {
			return status.Error(codes.ResourceExhausted, "too many logins are failing here; try again in a moment, or from where you have logged in before")
		}
		return nil
	})
	return try, err
}

type failureRecords struct{ tx *journal.Tx }

func (r failureRecords) Get(key string) *storev1.LoginFailures {
	return record.LoginFailures.Get(r.tx, key)
}

func (r failureRecords) Put(key string, failures *storev1.LoginFailures) {
	record.LoginFailures.Put(r.tx, key, failures)
}

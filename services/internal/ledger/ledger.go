// Package ledger counts what attempts take from nodes and groups, so that placement does not give
// the same room away twice. It is never the authority: the journal refills it, and the leader checks
// each reservation against its own count.
package ledger

import (
	"context"
	"time"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
)

// Lifetime is how long a reservation lasts unless it is confirmed. It outlasts a stall of NATS.
const Lifetime = 15 * time.Second

// Ledger holds charges by attempt, so that no counter can leak. Each call is atomic, and safe to repeat.
type Ledger interface {
	// Reserve makes all the charges if none would pass its limit, and otherwise none.
	Reserve(ctx context.Context, attempt string, charges []*storev1.Charge, now time.Time) (bool, error)
	// Confirm records charges that the journal shows, whatever the limits. They do not lapse.
	Confirm(ctx context.Context, attempt string, charges []*storev1.Charge) error
	// Release undoes an attempt's charges, if it has any.
	Release(ctx context.Context, attempt string) error
	// ReleaseUnconfirmed ends every reservation that would otherwise lapse.
	ReleaseUnconfirmed(ctx context.Context) error
	// Loads returns the sum on each counter, and when the next reservation lapses: zero if none will.
	Loads(ctx context.Context, counters []string, now time.Time) (loads []int64, nextLapse time.Time, err error)
}

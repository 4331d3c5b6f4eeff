// Package ledger holds the reservations that placement has made and the journal does not show yet, so that
// no replica gives the same room away again.
//
// It holds no counter. A load is the attempts in the journal, which each replica reads for itself, and these
// reservations, which lapse. So nothing can leak, and a ledger that was emptied needs no refill. Until those
// that it lost are assigned, the leader's own count keeps the limits.
package ledger

import (
	"context"
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
)

// lifetime is how long a reservation lasts unless it is settled. It outlasts a stall of NATS.
const lifetime = 15 * time.Second

// Ledger is safe for concurrent use.
type Ledger interface {
	// Exchange makes a change, which may be empty, and returns what the ledger then holds. It is atomic, and
	// safe to repeat.
	Exchange(ctx context.Context, change Change, now time.Time) (Book, error)
}

// Reservation is room for one attempt.
type Reservation struct {
	Attempt string
	Job     int64
	// Asked is the position at which the leader saw the job pending.
	Asked   journal.Position
	Charges []*storev1.Charge
	// The ledger sets Lapses.
	Lapses time.Time
}

// Change is what a replica has found and decided, having read the journal up to Position.
type Change struct {
	Position journal.Position
	// Settled are the attempts that the journal has by then, or never will. They are dropped in any case.
	Settled []string
	// Reserve is made whole or not at all: only if Position is not before the book's, and no charge passes its limit.
	Reserve []Reservation
	// Placed has what the journal's attempts take of each of those counters.
	Placed map[string]int64
	// Probe makes the exchange fail if a reservation could not be written.
	Probe bool
}

// Book is what a ledger holds.
type Book struct {
	// Reserved says that the change's reservations were made.
	Reserved bool
	// Position is the last at which a reservation was settled. A replica that has not read so far would find
	// that attempt neither here nor in the journal.
	Position journal.Position
	// Open is in no order.
	Open []Reservation
}

package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/disk"
)

// Writers look for room themselves, and no stream has a byte limit. A limit cannot follow a disk that
// others share: lowering it below what the stream holds makes NATS delete the oldest messages.

// gauge follows the room that NATS has.
type gauge struct {
	log *slog.Logger
	// place names what is measured, and remedy how to get more of it.
	place, remedy string
	measure       func(context.Context) (disk.Space, error)
	maxAge        time.Duration
	// stall is set while NATS cannot write at all.
	stall *atomic.Pointer[error]

	mu sync.Mutex
	// space is the last measurement, less what has been let through since.
	space    disk.Space
	measured time.Time
	inFlight int64
	refusing [disk.Journal]bool
}

// CheckRoom fails with RESOURCE_EXHAUSTED if NATS has no room for a use that is written to the journal.
func (b *Bus) CheckRoom(ctx context.Context, use disk.Use) error { return b.room.admit(ctx, use, 0) }

// Stalled fails with RESOURCE_EXHAUSTED while even the journal cannot be written: for lack of room, or as the
// embedded server has failed to write.
func (b *Bus) Stalled() error { return b.room.stalled() }

// ErrNoRoom is what a probe says of a NATS that is full.
var ErrNoRoom = errors.New("waiting for room: NATS can store nothing")

// CheckWritable is Stalled for a probe. It gives no path and no number, as anyone may ask.
func (b *Bus) CheckWritable() error {
	switch err := b.Stalled(); {
	case err == nil:
		return nil
	case errors.As(err, new(writeFailure)):
		return errors.New("waiting for NATS: a write to its folder has failed; the log says why")
	}
	return ErrNoRoom
}

// writeFailure marks a stall that more room would not end.
type writeFailure struct{ error }

func (f writeFailure) GRPCStatus() *status.Status { return status.Convert(f.error) }

// Publish stores a message if that leaves the room that its use must leave. Otherwise, or at a limit
// of NATS's own, it fails with RESOURCE_EXHAUSTED.
func (b *Bus) Publish(ctx context.Context, use disk.Use, msg *nats.Msg, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if use == disk.Journal {
		return b.publishJournal(ctx, msg, options)
	}
	size := int64(len(msg.Data) * b.Replicas)
	if err := b.room.admit(ctx, use, size); err != nil {
		return nil, err
	}
	defer b.room.landed(size)
	ack, err := b.JetStream.PublishMsg(ctx, msg, options...)
	return ack, explainLimit(err)
}

// publishJournal always tries, which shows when an outside server has stalled, and when it goes on.
func (b *Bus) publishJournal(ctx context.Context, msg *nats.Msg, options []jetstream.PublishOpt) (*jetstream.PubAck, error) {
	ack, err := b.JetStream.PublishMsg(ctx, msg, options...)
	switch err = explainLimit(err); {
	case b.Exclusive:
		// The embedded server has no limit, and says for itself when it has stalled.
	case err == nil:
		b.room.stall.Store(nil)
	case status.Code(err) == codes.ResourceExhausted:
		b.room.stall.Store(&err)
	}
	return ack, err
}

var (
	errServerLimit  = &jetstream.APIError{ErrorCode: 10023}
	errAccountLimit = &jetstream.APIError{ErrorCode: 10002}
)

func explainLimit(err error) error {
	switch {
	case errors.Is(err, errServerLimit):
		return status.Error(codes.ResourceExhausted, "NATS has reached its server's storage limit; raise max_file_store in its configuration")
	case errors.Is(err, errAccountLimit):
		return status.Error(codes.ResourceExhausted, "NATS has reached its account's storage limit; "+accountRemedy)
	case errors.Is(err, nats.ErrReconnectBufExceeded):
		// That is how the client says it, as it is given no buffer.
		return errors.New("not connected to NATS")
	}
	return err
}

func (g *gauge) stalled() error {
	if err := g.stall.Load(); err != nil {
		return *err
	}
	return nil
}

// admit counts size bytes as taken, unless it refuses them. They are in flight until landed.
func (g *gauge) admit(ctx context.Context, use disk.Use, size int64) error {
	if err := g.stalled(); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.measured) >= g.maxAge {
		// If there is no answer, the write itself will show what is wrong.
		if space, err := g.measure(ctx); err == nil {
			g.space = disk.Space{Size: space.Size, Free: space.Free - g.inFlight}
		}
		g.measured = time.Now()
	}

	refusing := !g.space.Allows(use)
	changed := refusing != g.refusing[use]
	g.refusing[use] = refusing
	if refusing {
		reason := fmt.Sprintf("%s %s; %s", g.place, g.space.Shortage(use), g.remedy)
		if changed {
			g.log.Warn("refusing "+use.String()+" until there is room; jobs keep running", "reason", reason)
		}
		return status.Error(codes.ResourceExhausted, reason)
	}
	if changed {
		g.log.Info("there is room for " + use.String() + " again")
	}
	g.space.Free -= size
	g.inFlight += size
	return nil
}

func (g *gauge) landed(size int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inFlight -= size
}

const accountRemedy = "raise the account's jetstream max_file, and reload NATS"

// accountGauge is for a server of someone else's, which tells a client of its account's limit, but
// neither of its own nor of its disk.
func accountGauge(js jetstream.JetStream, log *slog.Logger) *gauge {
	const maxAge = 500 * time.Millisecond
	return &gauge{
		log: log, place: "the NATS account", remedy: accountRemedy,
		maxAge: maxAge, stall: new(atomic.Pointer[error]), space: disk.Unlimited,
		measure: func(ctx context.Context) (disk.Space, error) {
			ctx, cancel := context.WithTimeout(ctx, maxAge)
			defer cancel()
			account, err := js.AccountInfo(ctx)
			if err != nil {
				return disk.Space{}, err
			}
			return spaceOf(account), nil
		},
	}
}

// spaceOf counts every copy of a message, as NATS does.
func spaceOf(account *jetstream.AccountInfo) disk.Space {
	space := disk.Unlimited
	narrow := func(tier jetstream.Tier, copies int64) {
		size := tier.Limits.MaxStore * copies
		if free := size - int64(tier.Store); size > 0 && free < space.Free {
			space = disk.Space{Size: size, Free: free}
		}
	}
	narrow(account.Tier, 1)
	for name, tier := range account.Tiers {
		// The limit of a tier, such as R3, is for each copy.
		var copies int64
		if _, err := fmt.Sscanf(name, "R%d", &copies); err == nil && tier.Store > 0 {
			narrow(tier, copies)
		}
	}
	return space
}

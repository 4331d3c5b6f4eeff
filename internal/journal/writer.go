package journal

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// A batch is closed at either limit. A single larger transaction travels alone.
const (
	maxBatchBytes        = 512 << 10
	maxBatchTransactions = 4096
)

// submission is a transaction on its way. With none, it only waits for the next batch to be read.
type submission struct {
	tx        *storev1.Transaction
	size      int
	abandoned <-chan struct{}
	applied   chan bool
}

// outbox gathers what arrives while a batch is in flight.
type outbox struct {
	mu     sync.Mutex
	queue  []*submission
	filled chan struct{}
}

func (c *core) submit(ctx context.Context, tx *storev1.Transaction) (applied bool, err error) {
	s := &submission{tx: tx, size: proto.Size(tx), abandoned: ctx.Done(), applied: make(chan bool, 1)}
	c.outbox.mu.Lock()
	c.outbox.queue = append(c.outbox.queue, s)
	c.outbox.mu.Unlock()
	signal(c.outbox.filled)

	select {
	case applied := <-s.applied:
		return applied, nil
	case <-ctx.Done():
		return false, ctx.Err()
	case <-c.life.Done():
		return false, context.Cause(c.life)
	}
}

func (o *outbox) take() (taken []*submission) {
	o.mu.Lock()
	defer o.mu.Unlock()
	size := 0
	for ; len(o.queue) > 0; o.queue = o.queue[1:] {
		s := o.queue[0]
		if len(taken) == maxBatchTransactions || len(taken) > 0 && size+s.size > maxBatchBytes {
			signal(o.filled)
			return taken
		}
		select {
		case <-s.abandoned:
		default:
			taken, size = append(taken, s), size+s.size
		}
	}
	o.queue = nil
	return taken
}

// flight is the one batch that this process has sent and not yet read.
type flight struct {
	batch   *storev1.Batch
	waiting []*submission
	landed  chan struct{}
	began   time.Time
}

func (f *flight) is(batch *storev1.Batch) bool {
	return f != nil && f.batch.Writer == batch.Writer && f.batch.Number == batch.Number
}

func (f *flight) land(entries []Entry) {
	for _, s := range f.waiting {
		if s.tx == nil || len(entries) == 0 { // A void batch is not read.
			s.applied <- s.tx == nil
			continue
		}
		s.applied <- entries[0].Applied
		entries = entries[1:]
	}
	close(f.landed)
	// Once the horizon has passed this writer, a late repeat looks fresh again.
	f.batch = &storev1.Batch{}
}

// writeBatches sends one batch at a time, so that each disk sync serves all who waited for it.
func (c *core) writeBatches(ctx context.Context) error {
	for number := uint64(1); ; number++ {
		var waiting []*submission
		for len(waiting) == 0 {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-c.outbox.filled:
				waiting = c.outbox.take()
			}
		}
		batch := &storev1.Batch{Format: format, Writer: c.writer, Number: number}
		for _, s := range waiting {
			if s.tx != nil {
				batch.Transactions = append(batch.Transactions, s.tx)
			}
		}
		if err := c.send(ctx, batch, waiting); err != nil {
			return err
		}
	}
}

// send publishes a batch until this process has read it. Resending is safe: readers skip a repeat.
func (c *core) send(ctx context.Context, batch *storev1.Batch, waiting []*submission) error {
	data, err := c.stream.encode(ctx, batch)
	if err != nil {
		return err
	}
	landed := make(chan struct{})
	c.mu.Lock()
	c.inFlight = &flight{batch: batch, waiting: waiting, landed: landed, began: time.Now()}
	c.mu.Unlock()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for tries := 1; ; tries++ {
		known := c.sequence()
		sequence, err := c.stream.publish(ctx, data)
		patience := 100 * time.Millisecond
		switch {
		case err != nil && tries%100 == 10:
			c.log.Warn("cannot write to the journal; still trying", "error", err)
		case err == nil && sequence <= known:
			return fmt.Errorf("the journal's stream now ends at message %d, but once reached %d: NATS has lost data; %s", sequence-1, known, lossRemedy)
		case err == nil:
			if err := c.receive(message{sequence, proto.Size(batch), batch}); err != nil || closed(landed) {
				return err
			}
			// Long enough for a busy reader. Sending again also shows if NATS lost what it acknowledged.
			patience = 10 * bus.RequestTimeout
		}
		if tries == 1 && c.stream.bus.Exclusive {
			// The only writer learns all from its acknowledgements, except at the start and when one is lost.
			c.loops.Go(func() { c.keepUp(ctx) })
		}
		select {
		case <-landed:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(patience):
		}
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

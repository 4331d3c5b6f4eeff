package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go/jetstream"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// cursor is the last message that a reader took.
type cursor struct {
	sequence uint64
	// checksum is of that message, or 0 if the reader has taken none yet.
	checksum uint64
}

// follow gives receive each message after a sequence, in order and once. It outlasts any outage, and
// returns only when ctx ends, receive fails or the stream cannot be trusted.
func (s *stream) follow(ctx context.Context, after uint64, void func(*storev1.Batch) bool, receive func(message) error) error {
	last := cursor{sequence: after}
	return s.persist(ctx, func() error { return s.consume(ctx, &last, void, receive) })
}

// consume reads through one consumer, and advances last, until something goes wrong.
func (s *stream) consume(ctx context.Context, last *cursor, void func(*storev1.Batch) bool, receive func(message) error) error {
	first, _, err := s.bounds(ctx)
	if err != nil {
		return err
	}
	if first > last.sequence+1 {
		return gap(last.sequence+1, first)
	}
	// Reading the last message again shows if NATS lost it, and has put another in its place.
	messages, stop, err := s.subscribe(ctx, max(last.sequence, first))
	if err != nil {
		return passing{err}
	}
	defer stop()

	for delivered := uint64(1); ; delivered++ {
		msg, err := messages.Next()
		if err != nil {
			return passing{err}
		}
		metadata, err := msg.Metadata()
		if err != nil {
			return passing{err}
		}
		at := cursor{metadata.Sequence.Stream, xxhash.Sum64(msg.Data())}
		switch {
		case metadata.Sequence.Consumer != delivered:
			return passing{errors.New("a delivery was lost")}
		case at.sequence == last.sequence && last.checksum != 0 && at != *last:
			return fmt.Errorf("message %d of the journal is no longer the one that this process read: NATS has lost data; %s", at.sequence, lossRemedy)
		case at.sequence <= last.sequence:
			// A replica that lags starts a consumer at its own end, which may be earlier still.
			continue
		case at.sequence > last.sequence+1:
			return gap(last.sequence+1, at.sequence)
		}
		m, err := s.decode(ctx, at.sequence, msg.Data(), void)
		if err != nil {
			return err
		}
		if err := receive(m); err != nil {
			return err
		}
		*last = at
	}
}

func gap(missing, found uint64) error {
	return fmt.Errorf("the journal lacks messages %d to %d; start this process again to load a newer snapshot, and if there is none, %s", missing, found-1, lossRemedy)
}

func (s *stream) subscribe(ctx context.Context, from uint64) (messages jetstream.MessagesContext, stop func(), err error) {
	return s.bus.Messages(ctx, time.Second, func(ctx context.Context) (jetstream.Consumer, error) {
		return s.bus.JetStream.CreateConsumer(ctx, Stream, jetstream.ConsumerConfig{
			FilterSubject:     subjectOf(s.id),
			DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
			OptStartSeq:       from,
			AckPolicy:         jetstream.AckNonePolicy,
			MemoryStorage:     true,
			Replicas:          1,
			InactiveThreshold: 10 * time.Second,
		})
	})
}

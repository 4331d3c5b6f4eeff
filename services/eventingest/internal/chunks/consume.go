package chunks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/outlast-run/outlast/pkg/bus"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
)

// Receipt acknowledges one delivery. It does not hold on to the chunk.
type Receipt string

// Ack may be lost, which only costs another delivery.
func (s *Stream) Ack(receipt Receipt) { _ = s.bus.Conn.Publish(string(receipt), nil) }

// Consume delivers a partition's chunks from the first that is not acknowledged, at least once each,
// until ctx ends.
func (s *Stream) Consume(ctx context.Context, partition int, log *slog.Logger, deliver func(*storev1.Chunk, uint64, Receipt)) {
	for failures := 1; ; failures++ {
		err := s.consume(ctx, partition, log, func(chunk *storev1.Chunk, sequence uint64, receipt Receipt) {
			failures = 0
			deliver(chunk, sequence, receipt)
		})
		if !bus.Pause(ctx) {
			return
		}
		if failures%100 == 10 {
			log.Warn("cannot read events; still trying", "partition", partition, "error", err)
		}
	}
}

func (s *Stream) consume(ctx context.Context, partition int, log *slog.Logger, deliver func(*storev1.Chunk, uint64, Receipt)) error {
	reconnected := s.bus.Conn.StatusChanged(nats.RECONNECTING, nats.CONNECTED)
	defer s.bus.Conn.RemoveStatusListener(reconnected)
	consumer, err := s.takeOver(ctx, partition)
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(512, 8<<20), jetstream.PullHeartbeat(2*time.Second))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-ctx.Done():
		case <-reconnected:
		}
		messages.Stop()
	}()

	for {
		msg, err := messages.Next()
		if err != nil {
			return err
		}
		metadata, err := msg.Metadata()
		if err != nil {
			return err
		}
		chunk, err := decode(msg.Data(), metadata.Sequence.Stream)
		if err != nil {
			// One of a newer format stays unacknowledged, for a replica that can read it.
			log.Error("skipping a chunk", "error", err)
			if errors.Is(err, ErrDamaged) {
				s.Ack(Receipt(msg.Reply()))
			}
			continue
		}
		deliver(chunk, metadata.Sequence.Stream, Receipt(msg.Reply()))
	}
}

func (s *Stream) takeOver(ctx context.Context, partition int) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	name := fmt.Sprintf("ingest-%d", partition)
	consumer, err := s.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable:       name,
		FilterSubject: fmt.Sprintf("outlast.events.%d.*", partition),
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       15 * time.Second,
		MaxAckPending: -1,
	})
	if err != nil || consumer.CachedInfo().NumAckPending == 0 {
		return consumer, err
	}
	// What the last reader left unacknowledged would otherwise come back only after AckWait.
	_, err = s.stream.ResetConsumer(ctx, name)
	return consumer, err
}

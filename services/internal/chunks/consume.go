package chunks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// Ticket acknowledges one delivery. It does not hold on to the chunk.
type Ticket string

// Ack may be lost, which only costs another delivery.
func (s *Stream) Ack(ticket Ticket) { _ = s.bus.Conn.Publish(string(ticket), nil) }

// Consume delivers a partition's chunks from the first that is not acknowledged, at least once each,
// until ctx ends.
func (s *Stream) Consume(ctx context.Context, partition int, log *slog.Logger, deliver func(*storev1.Chunk, uint64, Ticket)) {
	for failures := 1; ; failures++ {
		err := s.consume(ctx, partition, log, func(chunk *storev1.Chunk, sequence uint64, ticket Ticket) {
			failures = 0
			deliver(chunk, sequence, ticket)
		})
		if !bus.Pause(ctx) {
			return
		}
		if failures%100 == 10 {
			log.Warn("cannot read events; still trying", "partition", partition, "error", err)
		}
	}
}

func (s *Stream) consume(ctx context.Context, partition int, log *slog.Logger, deliver func(*storev1.Chunk, uint64, Ticket)) error {
	messages, stop, err := s.bus.Messages(ctx, 2*time.Second, func(ctx context.Context) (jetstream.Consumer, error) { return s.takeOver(ctx, partition) })
	if err != nil {
		return err
	}
	defer stop()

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
				s.Ack(Ticket(msg.Reply()))
			}
			continue
		}
		deliver(chunk, metadata.Sequence.Stream, Ticket(msg.Reply()))
	}
}

func consumerOf(partition int) string { return fmt.Sprintf("ingest-%d", partition) }

func subjectsOf(partition int) string { return fmt.Sprintf("%s%d.*", SubjectPrefix, partition) }

func (s *Stream) openConsumer(ctx context.Context, partition int) (jetstream.Consumer, error) {
	return s.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable:       consumerOf(partition),
		FilterSubject: subjectsOf(partition),
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       15 * time.Second,
		MaxAckPending: -1,
	})
}

func (s *Stream) takeOver(ctx context.Context, partition int) (jetstream.Consumer, error) {
	consumer, err := s.openConsumer(ctx, partition)
	if err != nil || consumer.CachedInfo().NumAckPending == 0 {
		return consumer, err
	}
	// What the last reader left unacknowledged would otherwise come back only after AckWait.
	_, err = s.stream.ResetConsumer(ctx, consumerOf(partition))
	return consumer, err
}

// Offset is how far a partition has been processed.
type Offset struct {
	// Every chunk of the partition before Next has been.
	Next uint64
	// Waiting counts those that have not.
	Waiting uint64
}

// Offset creates the partition's consumer if there is none.
func (s *Stream) Offset(ctx context.Context, partition int) (Offset, error) {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	consumer, err := s.stream.Consumer(ctx, consumerOf(partition))
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = s.openConsumer(ctx, partition)
	}
	if err != nil {
		return Offset{}, fmt.Errorf("look up the offset of partition %d: %w", partition, err)
	}
	info := consumer.CachedInfo()
	return Offset{Next: info.AckFloor.Stream + 1, Waiting: info.NumPending + uint64(info.NumAckPending)}, nil
}

// Offsets returns, for each partition, a sequence before which all its chunks have been processed.
func (s *Stream) Offsets(ctx context.Context) ([]uint64, error) {
	_, last, err := s.bus.Bounds(ctx, StreamName)
	offsets := make([]uint64, Partitions)
	for partition := 0; err == nil && partition < Partitions; partition++ {
		offsets[partition], err = s.firstUnprocessed(ctx, partition, last+1)
	}
	return offsets, err
}

// firstUnprocessed returns end if there is none before that.
func (s *Stream) firstUnprocessed(ctx context.Context, partition int, end uint64) (uint64, error) {
	offset, err := s.Offset(ctx, partition)
	if err != nil {
		return 0, err
	}
	// Next stays after a partition's own last chunk, however far the stream has gone on, and Waiting is counted by a
	// server that may lag. So the stream's leader is asked.
	next, found, err := s.bus.NextSequence(ctx, StreamName, subjectsOf(partition), offset.Next)
	if !found {
		return end, err
	}
	return min(next, end), nil
}

// SetOffsets makes processing go on from what Offsets gave. It tries until ctx ends, as a new consumer on a cluster
// answers nothing until it has a leader.
func (s *Stream) SetOffsets(ctx context.Context, offsets []uint64) error {
	for partition, next := range offsets {
		for err := s.setOffset(ctx, partition, next); err != nil; err = s.setOffset(ctx, partition, next) {
			if !bus.Pause(ctx) {
				return fmt.Errorf("set the offset of partition %d: %w", partition, err)
			}
		}
	}
	return nil
}

func (s *Stream) setOffset(ctx context.Context, partition int, next uint64) error {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	_, err := s.openConsumer(ctx, partition)
	if err == nil {
		_, err = s.stream.ResetConsumerToSequence(ctx, consumerOf(partition), next)
	}
	return err
}

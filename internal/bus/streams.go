package bus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// purgeStep is how many messages are removed at a time, as a stream takes no write meanwhile.
const purgeStep = 5000

// Bounds returns a stream's first and last sequence. If it is empty, the last is below the first.
func (b *Bus) Bounds(ctx context.Context, name string) (first, last uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	stream, err := b.JetStream.Stream(ctx, name)
	if err != nil {
		return 0, 0, fmt.Errorf("look up %s in NATS: %w", name, err)
	}
	state := stream.CachedInfo().State
	return max(state.FirstSeq, 1), state.LastSeq, nil
}

// CutFront removes a stream's messages before a sequence.
func (b *Bus) CutFront(ctx context.Context, name string, before uint64) error {
	first, _, err := b.Bounds(ctx, name)
	for err == nil && first < before {
		first = min(first+purgeStep, before)
		err = b.purge(ctx, name, first)
	}
	return err
}

func (b *Bus) purge(ctx context.Context, name string, before uint64) error {
	ctx, cancel := context.WithTimeout(ctx, 10*RequestTimeout)
	defer cancel()
	stream, err := b.JetStream.Stream(ctx, name)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(before))
}

// maxReadFailures in a row outlast an election.
const maxReadFailures = 20

// ReadRange shows visit the messages that a stream has from first to last, in order and once.
func (b *Bus) ReadRange(ctx context.Context, name string, first, last uint64, visit func(sequence uint64, msg jetstream.Msg) error) error {
	r := &rangeReader{bus: b, name: name, next: first, last: last, visit: visit}
	for failures := 0; r.next <= last; failures++ {
		from := r.next
		err := r.read(ctx)
		if r.next > from {
			failures = 0
		}
		if r.refusal != nil || err != nil && (failures == maxReadFailures || !Pause(ctx)) {
			return cmp.Or(r.refusal, fmt.Errorf("read message %d of %s: %w", r.next, name, err))
		}
	}
	return nil
}

type rangeReader struct {
	bus        *Bus
	name       string
	next, last uint64
	visit      func(uint64, jetstream.Msg) error
	// refusal is visit's error.
	refusal error
}

// read goes as far as one consumer takes it.
func (r *rangeReader) read(ctx context.Context) error {
	messages, stop, err := r.bus.Messages(ctx, time.Second, func(ctx context.Context) (jetstream.Consumer, error) {
		return r.bus.JetStream.CreateConsumer(ctx, r.name, jetstream.ConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.next, AckPolicy: jetstream.AckNonePolicy,
			MemoryStorage: true, Replicas: 1, InactiveThreshold: 10 * time.Second,
		})
	})
	if err != nil {
		return err
	}
	defer stop()
	for delivered := uint64(1); r.next <= r.last; delivered++ {
		msg, err := messages.Next(jetstream.NextMaxWait(time.Second))
		if errors.Is(err, nats.ErrTimeout) {
			return r.skipToEnd(ctx)
		} else if err != nil {
			return err
		}
		metadata, err := msg.Metadata()
		if err != nil || metadata.Sequence.Consumer != delivered {
			return cmp.Or(err, errors.New("a delivery was lost"))
		}
		// A replica that lags starts a consumer at its own end, which may be earlier.
		if at := metadata.Sequence.Stream; at >= r.next {
			if r.next = at + 1; at <= r.last {
				r.refusal = r.visit(at, msg)
			}
		}
		if r.refusal != nil {
			return nil
		}
	}
	return nil
}

// skipToEnd asks the stream's leader whether the rest of the range has been deleted, as silence does not tell.
func (r *rangeReader) skipToEnd(ctx context.Context) error {
	sequence, found, err := r.bus.NextSequence(ctx, r.name, ">", r.next)
	switch {
	case err != nil:
		return err
	case found && sequence <= r.last:
		return errors.New("NATS has it, and has not sent it")
	}
	r.next = r.last + 1
	return nil
}

// NextSequence asks a stream's leader where its first message on a subject lies, at or after a sequence.
func (b *Bus) NextSequence(ctx context.Context, name, subject string, from uint64) (sequence uint64, found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	// The library would ask any replica.
	reply, err := b.Conn.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+name, fmt.Appendf(nil, `{"seq": %d, "next_by_subj": %q}`, from, subject))
	if err != nil {
		return 0, false, err
	}
	var answer struct {
		Error   *jetstream.APIError
		Message struct{ Seq uint64 }
	}
	switch err := json.Unmarshal(reply.Data, &answer); {
	case err != nil:
		return 0, false, err
	case answer.Error != nil && answer.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound:
		return 0, false, answer.Error
	}
	return answer.Message.Seq, answer.Error == nil, nil
}

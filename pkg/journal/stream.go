package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/pkg/bus"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
)

const (
	// format stamps the stream, each batch and each snapshot.
	format = 1

	streamName = "OUTLAST_JOURNAL"
	// objectBucket holds snapshots, and batches too large for a message.
	objectBucket = "OUTLAST_JOURNAL_OBJECTS"

	idField     = "outlast.id"
	formatField = "outlast.format"

	lossRemedy = "restore its data from a backup, and run it with sync_interval: always"
)

// stream is the journal as NATS keeps it.
type stream struct {
	bus     *bus.Bus
	log     *slog.Logger
	id      string
	objects jetstream.ObjectStore
}

// subjectOf holds the journal's id, so that a process never writes into another journal that has
// taken the place of its own.
func subjectOf(id string) string { return "outlast.journal." + id }

func openStream(ctx context.Context, b *bus.Bus, log *slog.Logger) (*stream, error) {
	newID := rand.Text()[:16]
	opened, err := b.Stream(ctx, jetstream.StreamConfig{
		Name:     streamName,
		Subjects: []string{subjectOf(newID)},
		Metadata: map[string]string{idField: newID, formatField: strconv.Itoa(format)},
		Discard:  jetstream.DiscardNew,
		// A message deleted from the middle can come back after a crash.
		DenyDelete: true,
	})
	if err != nil {
		return nil, err
	}
	metadata := opened.CachedInfo().Config.Metadata
	if found := metadata[formatField]; found != strconv.Itoa(format) {
		return nil, unknownFormat("the journal", found)
	}
	objects, err := b.Objects(ctx, objectBucket)
	if err != nil {
		return nil, err
	}
	return &stream{bus: b, log: log, id: metadata[idField], objects: objects}, nil
}

func unknownFormat(what, found string) error {
	return fmt.Errorf("%s has format %q, and this release reads format %d; run the release that wrote it, or a newer one", what, found, format)
}

// passing marks a failure that another try may not meet.
type passing struct{ error }

// bounds returns the first and last message kept. On a cluster, the answer can be stale.
func (s *stream) bounds(ctx context.Context) (first, last uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	found, err := s.bus.JetStream.Stream(ctx, streamName)
	if err != nil {
		return 0, 0, passing{fmt.Errorf("look up the journal's stream: %w", err)}
	}
	info := found.CachedInfo()
	if info.Config.Metadata[idField] != s.id {
		return 0, 0, errors.New("NATS now holds another journal than the one that this process has read; start the process again to use it")
	}
	return max(info.State.FirstSeq, 1), info.State.LastSeq, nil
}

// encode returns the message for a batch, and stores a batch that is too large as an object first.
func (s *stream) encode(ctx context.Context, batch *storev1.Batch) ([]byte, error) {
	data, err := proto.Marshal(batch)
	if err != nil || int64(len(data)) <= s.bus.Conn.MaxPayload() {
		return data, err
	}
	for {
		name := "batch-" + rand.Text()
		if _, err := s.objects.PutBytes(ctx, name, data); err == nil {
			return proto.Marshal(&storev1.Batch{Format: format, Overflow: name})
		}
		if !bus.Pause(ctx) {
			return nil, ctx.Err()
		}
	}
}

func (s *stream) decode(ctx context.Context, sequence uint64, data []byte) (message, error) {
	batch := &storev1.Batch{}
	if err := proto.Unmarshal(data, batch); err != nil {
		return message{}, fmt.Errorf("message %d of the journal cannot be read (%w); %s", sequence, err, lossRemedy)
	}
	if batch.Format != format {
		return message{}, unknownFormat(fmt.Sprintf("message %d of the journal", sequence), fmt.Sprint(batch.Format))
	}
	if batch.Overflow == "" {
		return message{sequence, len(data), batch}, nil
	}
	fetchCtx, cancel := context.WithTimeout(ctx, 10*bus.RequestTimeout)
	defer cancel()
	data, err := s.objects.GetBytes(fetchCtx, batch.Overflow)
	if err != nil {
		return message{}, passing{fmt.Errorf("fetch the body of message %d: %w", sequence, err)}
	}
	return s.decode(ctx, sequence, data)
}

func (s *stream) publish(ctx context.Context, data []byte) (sequence uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	ack, err := s.bus.JetStream.Publish(ctx, subjectOf(s.id), data, jetstream.WithRetryAttempts(0))
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// follow gives receive each message from next on, in order and once. It outlasts any outage, and
// returns only when ctx ends, receive fails or the stream cannot be trusted.
func (s *stream) follow(ctx context.Context, next uint64, receive func(message) error) error {
	for failures := 1; ; failures++ {
		from := next
		err := s.consume(ctx, &next, receive)
		if !errors.As(err, &passing{}) {
			return err
		}
		if !bus.Pause(ctx) {
			return ctx.Err()
		}
		if next > from {
			failures = 0
		} else if failures%100 == 10 {
			s.log.Warn("cannot read the journal; still trying", "error", err)
		}
	}
}

// consume reads through one consumer, and advances next, until something goes wrong.
func (s *stream) consume(ctx context.Context, next *uint64, receive func(message) error) error {
	first, _, err := s.bounds(ctx)
	if err != nil {
		return err
	}
	if first > *next {
		return gap(*next, first)
	}
	messages, stop, err := s.subscribe(ctx, *next)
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
		switch at := metadata.Sequence; {
		case at.Consumer != delivered:
			return passing{errors.New("a delivery was lost")}
		case at.Stream < *next:
			// A replica that lags starts a consumer at its own end.
			continue
		case at.Stream > *next:
			return gap(*next, at.Stream)
		}
		m, err := s.decode(ctx, *next, msg.Data())
		if err != nil {
			return err
		}
		if err := receive(m); err != nil {
			return err
		}
		*next++
	}
}

func gap(missing, found uint64) error {
	return fmt.Errorf("the journal lacks messages %d to %d; start this process again to load a newer snapshot, and if there is none, %s", missing, found-1, lossRemedy)
}

// subscribe makes a consumer whose messages end with ctx or with the connection.
func (s *stream) subscribe(ctx context.Context, from uint64) (messages jetstream.MessagesContext, stop func(), err error) {
	reconnected := s.bus.Conn.StatusChanged(nats.RECONNECTING, nats.CONNECTED)
	createCtx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	consumer, err := s.bus.JetStream.CreateConsumer(createCtx, streamName, jetstream.ConsumerConfig{
		FilterSubject:     subjectOf(s.id),
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       from,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: 10 * time.Second,
	})
	if err == nil {
		messages, err = consumer.Messages(jetstream.PullMaxBytes(16<<20), jetstream.PullHeartbeat(time.Second))
	}
	if err != nil {
		s.bus.Conn.RemoveStatusListener(reconnected)
		return nil, nil, err
	}
	ctx, stop = context.WithCancel(ctx)
	go func() {
		select {
		case <-reconnected:
		case <-ctx.Done():
		}
		s.bus.Conn.RemoveStatusListener(reconnected)
		messages.Stop()
	}()
	return messages, stop, nil
}

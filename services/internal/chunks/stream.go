// Package chunks is the events stream: each attempt's frames, in chunks, on a subject of its own.
// The frames of a large chunk lie in parcels, in a second stream.
package chunks

import (
	"context"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/service"
)

const (
	// StreamName is the one in NATS.
	StreamName = "OUTLAST_EVENTS"
	// SubjectPrefix begins each of its subjects.
	SubjectPrefix = "outlast.events."
	// GapSubject is that of an empty message, which a restore puts in the place of one that was lost.
	GapSubject = SubjectPrefix + "gap"
	format     = 1
	// Partitions is part of the stored format, and the most replicas that can share the processing.
	Partitions = 8
)

var (
	// ErrNone says that there is no such chunk, as far as the server that answered knows.
	ErrNone = errors.New("no such chunk")
	// ErrDamaged says that no release can read a chunk. It comes with the chunk's sequence.
	ErrDamaged = errors.New("it is damaged")
	// ErrConflict says that the attempt's last chunk is not the one that was expected.
	ErrConflict = errors.New("another chunk was stored first")
)

// Stream reads and writes chunks.
type Stream struct {
	bus     *bus.Bus
	stream  jetstream.Stream
	parcels jetstream.Stream
	// storing bounds the parcels on their way to NATS.
	storing *semaphore.Weighted
}

// OpenAtStart opens the stream for a service, and creates it if there is none. The journal comes first, as that is what
// refuses a NATS whose restore has not finished.
func OpenAtStart(b *bus.Bus, _ *journal.Journal) (*Stream, error) {
	ctx, cancel := context.WithTimeout(context.Background(), service.OpenTimeout)
	defer cancel()
	return Open(ctx, b, 0, 0)
}

// Open takes the sequences that the first messages are to have if it creates the streams, or 0.
func Open(ctx context.Context, b *bus.Bus, firstChunk, firstParcel uint64) (*Stream, error) {
	stream, err := open(ctx, b, StreamName, SubjectPrefix+">", firstChunk)
	if err != nil {
		return nil, err
	}
	parcels, err := open(ctx, b, ParcelStream, parcelsOf(">"), firstParcel)
	return &Stream{b, stream, parcels, semaphore.NewWeighted(parcelsAtOnce)}, err
}

func open(ctx context.Context, b *bus.Bus, name, subjects string, first uint64) (jetstream.Stream, error) {
	return b.Stream(ctx, jetstream.StreamConfig{
		Name:        name,
		Subjects:    []string{subjects},
		Discard:     jetstream.DiscardNew,
		DenyDelete:  true,
		AllowDirect: true,
		FirstSeq:    first,
	})
}

func subjectOf(attempt string) string {
	return fmt.Sprintf("%s%d.%s", SubjectPrefix, xxhash.Sum64String(attempt)%Partitions, attempt)
}

// newsOf is a core NATS subject. The stream's own would tell of a chunk before it can be read.
func newsOf(attempt string) string { return "outlast.stored." + attempt }

// Append stores a chunk only if the attempt's last one lies at the sequence after, which is 0 for none.
func (s *Stream) Append(ctx context.Context, chunk *storev1.Chunk, after uint64) (sequence uint64, err error) {
	chunk.Format = format
	data, err := proto.Marshal(chunk)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	ack, err := s.bus.Publish(ctx, disk.Output, &nats.Msg{Subject: subjectOf(chunk.AttemptId), Data: data}, jetstream.WithExpectLastSequencePerSubject(after))
	// A replicated stream has a code of its own for this.
	const wrongLastSequenceReplicated = 10164
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok &&
		(refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == wrongLastSequenceReplicated) {
		return 0, ErrConflict
	}
	if err != nil {
		return 0, fmt.Errorf("store a chunk: %w", err)
	}
	// A follower that misses this is woken by the output record.
	_ = s.bus.Conn.Publish(newsOf(chunk.AttemptId), nil)
	return ack.Sequence, nil
}

// News yields when an attempt may have a new chunk, until stop is called.
func (s *Stream) News(attempt string) (news <-chan struct{}, stop func(), err error) {
	heard := make(chan struct{}, 1)
	subscription, err := s.bus.Conn.Subscribe(newsOf(attempt), func(*nats.Msg) {
		select {
		case heard <- struct{}{}:
		default:
		}
	})
	return heard, func() { _ = subscription.Unsubscribe() }, err
}

// Last returns an attempt's last chunk. On a cluster, it may be an earlier one.
func (s *Stream) Last(ctx context.Context, attempt string) (*storev1.Chunk, uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	return fetched(s.stream.GetLastMsgForSubject(ctx, subjectOf(attempt)))
}

// From returns an attempt's first chunk at or after a sequence.
func (s *Stream) From(ctx context.Context, attempt string, sequence uint64) (*storev1.Chunk, uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	return fetched(s.stream.GetMsg(ctx, max(sequence, 1), jetstream.WithGetMsgSubject(subjectOf(attempt))))
}

func fetched(msg *jetstream.RawStreamMsg, err error) (*storev1.Chunk, uint64, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, 0, ErrNone
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read a chunk: %w", err)
	}
	chunk, err := decode(msg.Data, msg.Sequence)
	return chunk, msg.Sequence, err
}

func decode(data []byte, sequence uint64) (*storev1.Chunk, error) {
	chunk := &storev1.Chunk{}
	if proto.Unmarshal(data, chunk) != nil || chunk.Format == 0 {
		return nil, fmt.Errorf("chunk %d cannot be read: %w", sequence, ErrDamaged)
	}
	if chunk.Format != format {
		return nil, fmt.Errorf("chunk %d has format %d, and this release reads format %d; run a newer one", sequence, chunk.Format, format)
	}
	return chunk, nil
}

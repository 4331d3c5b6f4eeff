package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/objects"
)

const (
	// format stamps the stream, each batch and each snapshot.
	format = 1

	// Stream holds the batches, and ObjectStream the bucket.
	Stream, ObjectStream = "OUTLAST_JOURNAL", objects.StreamPrefix + objectBucket
	// objectBucket holds snapshots, and batches too large for a message.
	objectBucket = "OUTLAST_JOURNAL_OBJECTS"

	// maxMessage holds even if the server allows more, since it must fit in what a reader asks for.
	maxMessage = bus.MaxMessage

	// overflowPrefix begins the name of a batch that is an object.
	overflowPrefix = "batch-"

	idField     = "outlast.id"
	formatField = "outlast.format"
	// restoringField is there until a restore has finished.
	restoringField = "outlast.restoring"

	lossRemedy = "restore its data from a backup, and run it with sync_interval: always"
)

// stream is the journal as NATS keeps it.
type stream struct {
	bus     *bus.Bus
	log     *slog.Logger
	id      string
	created time.Time
	// copies is the stream's own setting, which may not be this process's.
	copies  int
	objects *objects.Store
}

// subjectOf holds the journal's id, so that a process never writes into another journal that has
// taken the place of its own.
func subjectOf(id string) string { return "outlast.journal." + id }

// InstallationOf returns the part of a journal's id that a restore keeps. A dash and an epoch may follow it.
func InstallationOf(id string) string {
	installation, _, _ := strings.Cut(id, "-")
	return installation
}

func configOf(id string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:     Stream,
		Subjects: []string{subjectOf(id)},
		Metadata: map[string]string{idField: id, formatField: strconv.Itoa(format)},
		Discard:  jetstream.DiscardNew,
		// A message deleted from the middle can come back after a crash.
		DenyDelete: true,
	}
}

func openStream(ctx context.Context, b *bus.Bus, log *slog.Logger, config jetstream.StreamConfig) (*stream, error) {
	opened, err := b.Stream(ctx, config)
	if err != nil {
		return nil, err
	}
	info := opened.CachedInfo()
	metadata := info.Config.Metadata
	if found := metadata[formatField]; found != strconv.Itoa(format) {
		return nil, unknownFormat("the journal", found)
	}
	switch own := config.Metadata[restoringField]; {
	case metadata[restoringField] == own:
	case own != "":
		return nil, errors.New("another process has just created a journal in this NATS; stop every service first")
	default:
		return nil, errors.New("a restore has not finished here; wait for it or, if it broke off, run `outlast restore` again")
	}
	bucket, err := objects.Open(ctx, b, objectBucket)
	if err != nil {
		return nil, err
	}
	return &stream{bus: b, log: log, id: metadata[idField], created: info.Created, copies: info.Config.Replicas, objects: bucket}, nil
}

func unknownFormat(what, found string) error {
	return fmt.Errorf("%s has format %q, and this release reads format %d; run the release that wrote it, or a newer one", what, found, format)
}

// bounds returns the first and last message kept. On a cluster, the answer can be stale.
func (s *stream) bounds(ctx context.Context) (first, last uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	found, err := s.bus.JetStream.Stream(ctx, Stream)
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
	if err != nil || len(data) <= maxMessage {
		return data, err
	}
	var object *jetstream.ObjectInfo
	err = s.persist(ctx, func() (err error) {
		if object, err = s.objects.Put(ctx, disk.Journal, overflowPrefix, bytes.NewReader(data)); err != nil {
			return passing{fmt.Errorf("store a large batch: %w", err)}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	pointer := &storev1.Batch{Format: format, Writer: batch.Writer, Number: batch.Number, Overflow: object.Name}
	for _, tx := range batch.Transactions {
		pointer.OverflowRead = max(pointer.OverflowRead, tx.ReadPosition)
	}
	return proto.Marshal(pointer)
}

// decode does not fetch the object of a batch that can change nothing. It may be a repeat, whose object was cut with
// the first copy.
func (s *stream) decode(ctx context.Context, sequence uint64, data []byte, void func(*storev1.Batch) bool) (message, error) {
	batch := &storev1.Batch{}
	if err := proto.Unmarshal(data, batch); err != nil {
		return message{}, fmt.Errorf("message %d of the journal cannot be read (%w); %s", sequence, err, lossRemedy)
	}
	if batch.Format != format {
		return message{}, unknownFormat(fmt.Sprintf("message %d of the journal", sequence), fmt.Sprint(batch.Format))
	}
	if batch.Overflow == "" || void(batch) {
		return message{sequence, len(data), batch}, nil
	}
	body, err := s.objects.Get(ctx, batch.Overflow)
	if err == nil {
		data, err = io.ReadAll(body)
	}
	if err != nil {
		return message{}, passing{fmt.Errorf("fetch the body of message %d: %w", sequence, err)}
	}
	return s.decode(ctx, sequence, data, void)
}

func (s *stream) publish(ctx context.Context, data []byte) (sequence uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	ack, err := s.bus.Publish(ctx, disk.Journal, &nats.Msg{Subject: subjectOf(s.id), Data: data}, jetstream.WithRetryAttempts(0))
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// passing marks a failure that another try may not meet.
type passing struct{ error }

// persist calls try again for as long as it meets passing failures.
func (s *stream) persist(ctx context.Context, try func() error) error {
	for failures := 1; ; failures++ {
		began := time.Now()
		err := try()
		switch {
		case !errors.As(err, &passing{}):
			return err
		case !bus.Pause(ctx):
			return ctx.Err()
		case s.bus.Conn.IsClosed():
			return fmt.Errorf("the connection to NATS is closed for good (%w); start the process again", err)
		case time.Since(began) > time.Minute:
			failures = 0
		case failures%100 == 10:
			s.log.Warn("cannot use the journal; still trying", "error", err)
		}
	}
}

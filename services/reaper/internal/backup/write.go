// Package backup writes an installation's streams to one file, and fills an empty NATS from it.
package backup

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

const (
	magic  = "outlast-backup"
	format = 1
)

type part = storev1.BackupEntry_Stream

var streams = map[part]string{
	storev1.BackupEntry_journal:         journal.Stream,
	storev1.BackupEntry_events:          chunks.StreamName,
	storev1.BackupEntry_journal_objects: journal.ObjectStream,
	storev1.BackupEntry_blobs:           blob.Stream,
	storev1.BackupEntry_parcels:         chunks.ParcelStream,
}

// A Source is a running installation.
type Source struct {
	Bus     *bus.Bus
	Journal *journal.Journal
	Events  *chunks.Stream
	Version string
}

// Mark picks the moment that a backup holds. Each of offsets, journal, events and parcels names only what the next has by then.
// front, which may be nil, must stay until the backup is written.
func (s Source) Mark(ctx context.Context, front *storev1.Cut) (*storev1.BackupHeader, error) {
	offsets, err := s.Events.Offsets(ctx)
	if err == nil {
		err = s.Journal.Sync(ctx)
	}
	if err != nil {
		return nil, err
	}
	header := &storev1.BackupHeader{
		Magic: magic, Format: format, Version: s.Version, Installation: journal.InstallationOf(s.Journal.ID()), Taken: timestamppb.Now(), Offsets: offsets,
		Journal: &storev1.SequenceRange{First: journal.Position(front.GetPosition()).Sequence() + 1, Last: s.Journal.Position().Sequence()},
		Events:  &storev1.SequenceRange{First: max(front.GetEvents(), 1)},
		Parcels: &storev1.SequenceRange{First: max(front.GetParcels(), 1)},
	}
	if _, header.Events.Last, err = s.Bus.Bounds(ctx, chunks.StreamName); err != nil {
		return nil, err
	}
	_, header.Parcels.Last, err = s.Bus.Bounds(ctx, chunks.ParcelStream)
	return header, err
}

// Write writes the backup that Mark began.
func (s Source) Write(ctx context.Context, w io.Writer, header *storev1.BackupHeader) error {
	compressor, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	if _, err := protodelim.MarshalTo(compressor, header); err != nil {
		return err
	}
	for _, stream := range slices.Sorted(maps.Keys(streams)) {
		if err := s.copy(ctx, compressor, stream, rangeOf(header, stream)); err != nil {
			return err
		}
	}
	_, err = protodelim.MarshalTo(compressor, &storev1.BackupEntry{End: true})
	return errors.Join(err, compressor.Close())
}

// rangeOf returns nil for an object store, whose sequences do not matter.
func rangeOf(header *storev1.BackupHeader, stream part) *storev1.SequenceRange {
	return map[part]*storev1.SequenceRange{
		storev1.BackupEntry_journal: header.Journal, storev1.BackupEntry_events: header.Events, storev1.BackupEntry_parcels: header.Parcels,
	}[stream]
}

func (s Source) copy(ctx context.Context, w io.Writer, stream part, sequences *storev1.SequenceRange) (err error) {
	first, last := sequences.GetFirst(), sequences.GetLast()
	if sequences == nil {
		if first, last, err = s.Bus.Bounds(ctx, streams[stream]); err != nil {
			return err
		}
	}
	var copied uint64
	err = s.Bus.ReadRange(ctx, streams[stream], first, last, func(sequence uint64, msg jetstream.Msg) error {
		entry := &storev1.BackupEntry{Stream: stream, Sequence: sequence, Subject: msg.Subject(), Data: msg.Data(), Headers: map[string]string{}}
		for name := range msg.Headers() {
			if !strings.HasPrefix(name, "Nats-") { // Those were orders to the server that stored it.
				entry.Headers[name] = msg.Headers().Get(name)
			}
		}
		copied++
		_, err := protodelim.MarshalTo(w, entry)
		return err
	})
	if err == nil && stream == storev1.BackupEntry_journal && copied != last+1-first {
		return status.Errorf(codes.DataLoss, "NATS lacks %d of the journal's messages, so this backup could not be restored; keep the last one that was made", last+1-first-copied)
	}
	return err
}

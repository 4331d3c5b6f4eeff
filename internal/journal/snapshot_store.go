package journal

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

const (
	// snapshotPrefix begins the name of the snapshot at a sequence.
	snapshotPrefix = "snapshot-%d-"
	// maxWindow is above what the compressor uses. A damaged frame could otherwise ask for 512 MiB.
	maxWindow = 8 << 20
)

type storedSnapshot struct {
	object   string
	sequence uint64
}

// survey returns the snapshots, oldest first, and then the stream's bounds. An upload that broke off
// is not among them.
func (s *stream) survey(ctx context.Context) (snapshots []storedSnapshot, first, last uint64, err error) {
	objects, err := s.objects.List(ctx, "snapshot-")
	if err != nil {
		return nil, 0, 0, fmt.Errorf("list the journal's snapshots: %w", err)
	}
	for _, object := range objects {
		snapshot := storedSnapshot{object: object}
		if _, err := fmt.Sscanf(object, snapshotPrefix, &snapshot.sequence); err == nil {
			snapshots = append(snapshots, snapshot)
		}
	}
	slices.SortFunc(snapshots, func(a, b storedSnapshot) int { return cmp.Compare(a.sequence, b.sequence) })
	err = s.persist(ctx, func() (err error) {
		first, last, err = s.bounds(ctx)
		return err
	})
	return snapshots, first, last, err
}

// putSnapshot returns the size before compression.
func (s *stream) putSnapshot(ctx context.Context, use disk.Use, header *storev1.SnapshotHeader, records iter.Seq[*storev1.SnapshotRecord]) (int64, error) {
	reader, writer := io.Pipe()
	defer reader.Close()
	encoded := make(chan int64, 1)
	go func() {
		size, err := encodeSnapshot(writer, header, records)
		encoded <- size
		writer.CloseWithError(err)
	}()
	if _, err := s.objects.Put(ctx, use, fmt.Sprintf(snapshotPrefix, header.Sequence), reader); err != nil {
		return 0, fmt.Errorf("store a snapshot: %w", err)
	}
	return <-encoded, nil
}

func encodeSnapshot(w io.Writer, header *storev1.SnapshotHeader, records iter.Seq[*storev1.SnapshotRecord]) (size int64, err error) {
	compressor, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return 0, err
	}
	written, err := protodelim.MarshalTo(compressor, header)
	for r := range records {
		if err != nil {
			break
		}
		size += int64(written)
		written, err = protodelim.MarshalTo(compressor, r)
	}
	return size + int64(written), errors.Join(err, compressor.Close())
}

// loadSnapshot fills an empty state, and shows visit each record and tombstone.
func (s *stream) loadSnapshot(ctx context.Context, snapshot storedSnapshot, into *state, visit func(*storev1.SnapshotRecord) error) error {
	object, err := s.objects.Get(ctx, snapshot.object)
	if err == nil {
		err = decodeSnapshot(object, s.id, into, visit)
	}
	if err != nil {
		return fmt.Errorf("load %s: %w", snapshot.object, err)
	}
	return nil
}

func decodeSnapshot(r io.Reader, journalID string, into *state, visit func(*storev1.SnapshotRecord) error) error {
	decompressor, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return err
	}
	defer decompressor.Close()
	parts := &partReader{from: bufio.NewReader(decompressor)}

	header := &storev1.SnapshotHeader{}
	if err := parts.read(header); err != nil {
		return err
	}
	if header.Format != format {
		return unknownFormat("the snapshot", fmt.Sprint(header.Format))
	}
	if header.Journal != InstallationOf(journalID) {
		return errors.New("it belongs to another journal, so NATS has lost the stream; " + lossRemedy)
	}
	into.importHeader(header)
	for range header.Records {
		r := &storev1.SnapshotRecord{}
		if err := parts.read(r); err != nil {
			return err
		}
		into.importRecord(r)
		if err := visit(r); err != nil {
			return err
		}
	}
	if into.hash != header.Hash {
		return errors.New("its records do not match its hash; " + lossRemedy)
	}
	// The hash leaves out the values. The checksums that cover them come last.
	_, err = io.Copy(io.Discard, parts.from)
	return err
}

// partReader reads what protodelim wrote. A record may have any size, and protodelim would allocate whatever a
// damaged length says. Here memory follows the bytes that are really there.
type partReader struct {
	from *bufio.Reader
	part bytes.Buffer
}

func (p *partReader) read(into proto.Message) error {
	p.part.Reset()
	size, err := binary.ReadUvarint(p.from)
	if err == nil {
		_, err = io.CopyN(&p.part, p.from, int64(min(size, math.MaxInt64)))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it ends before its last record; " + lossRemedy)
	} else if err != nil {
		return err
	}
	if err := proto.Unmarshal(p.part.Bytes(), into); err != nil {
		return fmt.Errorf("a part of it cannot be read (%w); %s", err, lossRemedy)
	}
	return nil
}

package journal

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/encoding/protodelim"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
)

// snapshotName ends in a random part, since putting a name again would cut off its readers.
const snapshotName = "snapshot-%d-%s"

type storedSnapshot struct {
	object   string
	sequence uint64
	size     int64
}

// listSnapshots returns them oldest first. An upload that broke off is not among them.
func (s *stream) listSnapshots(ctx context.Context) ([]storedSnapshot, error) {
	objects, err := s.objects.List(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil, fmt.Errorf("list the journal's snapshots: %w", err)
	}
	var snapshots []storedSnapshot
	for _, object := range objects {
		snapshot, random := storedSnapshot{object: object.Name, size: int64(object.Size)}, ""
		if _, err := fmt.Sscanf(object.Name, snapshotName, &snapshot.sequence, &random); err == nil {
			snapshots = append(snapshots, snapshot)
		}
	}
	slices.SortFunc(snapshots, func(a, b storedSnapshot) int { return cmp.Compare(a.sequence, b.sequence) })
	return snapshots, nil
}

func (s *stream) putSnapshot(ctx context.Context, header *storev1.SnapshotHeader, records []*storev1.SnapshotRecord) (size int64, err error) {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(encodeSnapshot(writer, header, records)) }()
	name := fmt.Sprintf(snapshotName, header.Sequence, rand.Text()[:8])
	info, err := s.objects.Put(ctx, jetstream.ObjectMeta{Name: name}, reader)
	if err != nil {
		return 0, fmt.Errorf("store a snapshot: %w", err)
	}
	return int64(info.Size), nil
}

func encodeSnapshot(w io.Writer, header *storev1.SnapshotHeader, records []*storev1.SnapshotRecord) error {
	compressor, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	_, err = protodelim.MarshalTo(compressor, header)
	for i := 0; err == nil && i < len(records); i++ {
		_, err = protodelim.MarshalTo(compressor, records[i])
	}
	return errors.Join(err, compressor.Close())
}

// loadSnapshot fills an empty state, and shows visit each record and tombstone.
func (s *stream) loadSnapshot(ctx context.Context, snapshot storedSnapshot, into *state, visit func(*storev1.SnapshotRecord) error) error {
	object, err := s.objects.Get(ctx, snapshot.object)
	if err == nil {
		defer object.Close()
		err = decodeSnapshot(object, s.id, into, visit)
	}
	if err != nil {
		return fmt.Errorf("load %s: %w", snapshot.object, err)
	}
	return nil
}

func decodeSnapshot(r io.Reader, journalID string, into *state, visit func(*storev1.SnapshotRecord) error) error {
	decompressor, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer decompressor.Close()
	buffered, unlimited := bufio.NewReader(decompressor), protodelim.UnmarshalOptions{MaxSize: -1}

	header := &storev1.SnapshotHeader{}
	if err := unlimited.UnmarshalFrom(buffered, header); err != nil {
		return err
	}
	if header.Format != format {
		return unknownFormat("the snapshot", fmt.Sprint(header.Format))
	}
	if header.Journal != journalID {
		return errors.New("it belongs to another journal, so NATS has lost the stream; " + lossRemedy)
	}
	into.importHeader(header)
	for range header.Records {
		r := &storev1.SnapshotRecord{}
		if err := unlimited.UnmarshalFrom(buffered, r); err != nil {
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
	return nil
}

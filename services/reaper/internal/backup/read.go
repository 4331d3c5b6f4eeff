package backup

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protodelim"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

const (
	// maxEntry is NATS's own limit on a message, with room to spare.
	maxEntry = 65 << 20
	// maxWindow is above what the compressor uses. A damaged frame could otherwise ask for 512 MiB.
	maxWindow = 8 << 20
)

// A file is a backup that is being read.
type file struct {
	*storev1.BackupHeader
	entries *bufio.Reader
}

func open(r io.Reader) (*file, error) {
	// With no concurrency it starts no goroutine, and so needs no closing.
	decompressor, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	f := &file{BackupHeader: &storev1.BackupHeader{}, entries: bufio.NewReader(decompressor)}
	switch err := protodelim.UnmarshalFrom(f.entries, f.BackupHeader); {
	case errors.As(err, new(*fs.PathError)):
		return nil, err
	case err != nil || f.Magic != magic:
		return nil, errors.New("it is not a backup of Outlast, or its beginning is damaged; give a file as `outlast backup` wrote it")
	case f.Format != format:
		return nil, fmt.Errorf("it has format %d, and this release reads format %d; restore it with version %s, or a newer one", f.Format, format, f.Version)
	case min(f.Journal.GetFirst(), f.Events.GetFirst(), f.Parcels.GetFirst()) == 0 || len(f.Offsets) != chunks.Partitions,
		max(f.Journal.Last, f.Events.Last, f.Parcels.Last) == math.MaxUint64:
		return nil, damaged(errors.New("its header makes no sense"))
	}
	return f, nil
}

func damaged(err error) error {
	return fmt.Errorf("the backup is cut short or damaged (%w); use another", err)
}

// each shows visit the entries. It succeeds only if all of the file was as it was written.
func (f *file) each(visit func(*storev1.BackupEntry) error) error {
	order := newOrder(f.BackupHeader)
	for {
		entry := &storev1.BackupEntry{}
		if err := (protodelim.UnmarshalOptions{MaxSize: maxEntry}).UnmarshalFrom(f.entries, entry); err != nil {
			return damaged(err)
		}
		if err := order.admit(entry); err != nil {
			return damaged(err)
		}
		if entry.End {
			break
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
	// The checksum comes last.
	if _, err := io.Copy(io.Discard, f.entries); err != nil {
		return damaged(err)
	}
	return nil
}

// Check reads a whole backup, and returns its header.
func Check(r io.Reader) (*storev1.BackupHeader, error) {
	f, err := open(r)
	if err != nil {
		return nil, err
	}
	return f.BackupHeader, f.each(func(*storev1.BackupEntry) error { return nil })
}

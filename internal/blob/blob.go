// Package blob keeps values that are too large for a record in the JetStream object store, by digest.
package blob

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/objects"
	"github.com/outlast-run/outlast/internal/record"
)

const (
	bucket = "OUTLAST_BLOBS"
	// Stream holds the bucket.
	Stream = objects.StreamPrefix + bucket
	// maxInline is the most that a record holds itself.
	maxInline = 8 << 10
)

// Store reads and writes blobs. Its process must keep record.Blobs.
type Store struct {
	journal *journal.Journal
	objects *objects.Store
}

// CreateBucket is for a restore, which fills it before there is a journal.
func CreateBucket(ctx context.Context, b *bus.Bus) error {
	_, err := objects.Open(ctx, b, bucket)
	return err
}

// NewStore opens the bucket.
func NewStore(ctx context.Context, b *bus.Bus, j *journal.Journal) (*Store, error) {
	store, err := objects.Open(ctx, b, bucket)
	if err != nil {
		return nil, err
	}
	return &Store{journal: j.As("blobs"), objects: store}, nil
}

// Upload stores what r gives. A record that comes to name the digest must Keep it.
func (s *Store) Upload(ctx context.Context, r io.Reader) (digest string, err error) {
	return s.upload(ctx, r, false)
}

func (s *Store) upload(ctx context.Context, r io.Reader, nested bool) (digest string, err error) {
	info, err := s.objects.Put(ctx, disk.NewWork, "", r)
	if err != nil {
		return "", err
	}
	sum, err := jetstream.DecodeObjectDigest(info.Digest)
	if err != nil {
		return "", err
	}
	digest = formatDigest(sum)

	var kept *storev1.Blob
	err = s.journal.Update(ctx, func(tx *journal.Tx) error {
		if kept = record.Blobs.Edit(tx, digest); kept == nil {
			kept = &storev1.Blob{Object: info.Name, Size: int64(info.Size)}
		}
		kept.Referenced, kept.Nested = timestamppb.Now(), kept.Nested || nested
		record.Blobs.Put(tx, digest, kept)
		return nil
	})
	if err == nil && kept.Object != info.Name {
		// If this fails, it only leaves an object that no record names.
		_ = s.objects.Delete(ctx, info.Name)
	}
	return digest, err
}

func formatDigest(sum []byte) string { return fmt.Sprintf("sha256:%x", sum) }

// Keep is called by a transaction that brings a digest into the records. It rewrites the blob's
// record, so that it conflicts with one that collects the blob as unused. Copying a digest from a
// record that tx has read needs no Keep. The error is NOT_FOUND.
func Keep(tx *journal.Tx, digest string) error {
	kept := record.Blobs.Edit(tx, digest)
	if kept == nil {
		return notFound(digest)
	}
	kept.Referenced = timestamppb.Now()
	record.Blobs.Put(tx, digest, kept)
	return nil
}

// KeepAll is Keep for each digest that is not empty.
func KeepAll(tx *journal.Tx, digests ...string) error {
	for _, digest := range digests {
		if digest != "" {
			if err := Keep(tx, digest); err != nil {
				return err
			}
		}
	}
	return nil
}

func notFound(digest string) error {
	return status.Errorf(codes.NotFound, "nothing has been uploaded with the digest %s", digest)
}

// Open reads a blob, at any pace, until ctx ends. If there is none, the error is NOT_FOUND.
func (s *Store) Open(ctx context.Context, digest string) (io.ReadCloser, error) {
	object, err := s.open(ctx, digest)
	if err != nil {
		// This process may not have read yet that the blob was uploaded, or collected.
		if err := s.journal.Sync(ctx); err != nil {
			return nil, err
		}
		return s.open(ctx, digest)
	}
	return object, nil
}

func (s *Store) open(ctx context.Context, digest string) (io.ReadCloser, error) {
	kept := record.Blobs.Get(s.journal, digest)
	if kept == nil {
		return nil, notFound(digest)
	}
	object, err := s.objects.Get(ctx, kept.Object)
	if err != nil {
		return nil, fmt.Errorf("read blob %s: %w", digest, err)
	}
	return io.NopCloser(object), nil
}

// Put returns data as content for a record that tx writes, uploading it if it is large.
func (s *Store) Put(ctx context.Context, tx *journal.Tx, data []byte) (*storev1.Content, error) {
	if len(data) == 0 {
		return nil, nil
	}
	if len(data) <= maxInline {
		return &storev1.Content{Place: &storev1.Content_Inline{Inline: data}}, nil
	}
	sum := sha256.Sum256(data)
	digest := formatDigest(sum[:])
	if record.Blobs.Get(s.journal, digest) == nil || Keep(tx, digest) != nil {
		if _, err := s.upload(ctx, bytes.NewReader(data), digestPattern.Match(data)); err != nil {
			return nil, err
		}
		if err := Keep(tx, digest); err != nil {
			// tx has read that the blob is absent. It is not, so Update decides again.
			return nil, err
		}
	}
	return &storev1.Content{Place: &storev1.Content_Digest{Digest: digest}}, nil
}

// Get returns the bytes of some content, which may be nil. They must not be changed.
func (s *Store) Get(ctx context.Context, content *storev1.Content) ([]byte, error) {
	if content.GetDigest() == "" {
		return content.GetInline(), nil
	}
	object, err := s.Open(ctx, content.GetDigest())
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(object)
	return data, errors.Join(err, object.Close())
}

// Read decodes some content, which may be nil, into a message.
func (s *Store) Read(ctx context.Context, content *storev1.Content, into proto.Message) error {
	data, err := s.Get(ctx, content)
	if err != nil {
		return err
	}
	return proto.Unmarshal(data, into)
}

package objects

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

// Get reads an object, at any pace, until ctx ends. If there is none, the error is
// jetstream.ErrObjectNotFound. The reader holds nothing on the server.
func (s *Store) Get(ctx context.Context, name string) (io.Reader, error) {
	info, err := s.describe(ctx, name)
	if err != nil {
		return nil, err
	}
	if info.Deleted {
		return nil, jetstream.ErrObjectNotFound
	}
	return &reader{ctx: ctx, store: s, info: info, hash: sha256.New()}, nil
}

type reader struct {
	ctx   context.Context
	store *Store
	info  *jetstream.ObjectInfo
	hash  hash.Hash
	// chunks counts those fetched, and sequence is the last message looked at.
	chunks   uint32
	sequence uint64
	unread   []byte
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if err := r.fetch(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *reader) fetch() error {
	if r.chunks == r.info.Chunks {
		if jetstream.GetObjectDigestValue(r.hash) != r.info.Digest {
			return jetstream.ErrDigestMismatch
		}
		return io.EOF
	}
	msg, err := ask(r.ctx, r.store, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return r.store.stream.GetMsg(ctx, r.sequence+1, jetstream.WithGetMsgSubject(r.store.chunkSubject(r.info.NUID)))
	})
	if err != nil {
		return fmt.Errorf("fetch chunk %d of %d: %w", r.chunks+1, r.info.Chunks, err)
	}
	r.sequence = msg.Sequence
	if msg.Header.Get(chunkHeader) == strconv.Itoa(int(r.chunks)) {
		r.hash.Write(msg.Data)
		r.chunks, r.unread = r.chunks+1, msg.Data
	}
	return nil
}

package objects

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"io"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/disk"
)

// maxChunk is large because each chunk waits for a disk sync.
const maxChunk = 512 << 10

// Put stores what r gives under a fresh name that begins with prefix: putting a name again would cut
// off its readers. The object appears only once all of it is stored. If there is no room for its
// use, the error is RESOURCE_EXHAUSTED.
func (s *Store) Put(ctx context.Context, use disk.Use, prefix string, r io.Reader) (*jetstream.ObjectInfo, error) {
	info := &jetstream.ObjectInfo{Bucket: s.bucket, NUID: rand.Text()[:nuidLength]}
	info.Name = prefix + info.NUID
	err := s.putChunks(ctx, use, info, r)
	if err == nil {
		// If this fails for any reason but room, it may still have been stored.
		if err = s.putInfo(ctx, use, info); status.Code(err) != codes.ResourceExhausted {
			return info, err
		}
	}
	// If this fails too, it only leaves chunks that no object names.
	_ = s.purge(context.WithoutCancel(ctx), s.chunkSubject(info.NUID))
	return nil, err
}

func (s *Store) putInfo(ctx context.Context, use disk.Use, info *jetstream.ObjectInfo) error {
	description, err := json.Marshal(info)
	if err != nil {
		return err
	}
	return s.publish(ctx, use, &nats.Msg{Subject: s.infoSubject(info.Name), Data: description})
}

func (s *Store) putChunks(ctx context.Context, use disk.Use, info *jetstream.ObjectInfo, r io.Reader) error {
	hash := sha256.New()
	for chunk := (bytes.Buffer{}); ; chunk.Reset() {
		if _, err := chunk.ReadFrom(io.LimitReader(r, maxChunk)); err != nil {
			return err
		}
		if chunk.Len() > 0 {
			header := nats.Header{chunkHeader: {strconv.Itoa(int(info.Chunks))}}
			if err := s.publish(ctx, use, &nats.Msg{Subject: s.chunkSubject(info.NUID), Header: header, Data: chunk.Bytes()}); err != nil {
				return err
			}
			hash.Write(chunk.Bytes())
			info.Chunks, info.Size = info.Chunks+1, info.Size+uint64(chunk.Len())
		}
		if chunk.Len() < maxChunk {
			info.Digest = jetstream.GetObjectDigestValue(hash)
			return nil
		}
	}
}

func (s *Store) publish(ctx context.Context, use disk.Use, msg *nats.Msg) error {
	_, err := ask(ctx, s, func(ctx context.Context) (*jetstream.PubAck, error) {
		return s.bus.Publish(ctx, use, msg, jetstream.WithRetryAttempts(0))
	})
	return err
}

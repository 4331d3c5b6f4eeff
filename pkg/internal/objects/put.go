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

	"github.com/outlast-run/outlast/pkg/bus"
)

// maxChunk is large because each chunk waits for a disk sync.
const maxChunk = 512 << 10

// Put stores what r gives under a fresh name that begins with prefix: putting a name again would cut
// off its readers. The object appears only once all of it is stored.
func (s *Store) Put(ctx context.Context, prefix string, r io.Reader) (*jetstream.ObjectInfo, error) {
	info := &jetstream.ObjectInfo{Bucket: s.bucket, NUID: rand.Text()}
	info.Name = prefix + info.NUID
	if err := s.putChunks(ctx, info, r); err != nil {
		// If this fails too, it only leaves chunks that no object names.
		purgeCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), bus.RequestTimeout)
		defer cancel()
		_ = s.stream.Purge(purgeCtx, jetstream.WithPurgeSubject(s.chunkSubject(info)))
		return nil, err
	}
	description, err := json.Marshal(info)
	if err != nil {
		return nil, err
	}
	return info, s.publish(ctx, &nats.Msg{Subject: s.infoSubject(info.Name), Data: description})
}

func (s *Store) putChunks(ctx context.Context, info *jetstream.ObjectInfo, r io.Reader) error {
	hash, size := sha256.New(), min(maxChunk, s.bus.Conn.MaxPayload()/2)
	for chunk := (bytes.Buffer{}); ; chunk.Reset() {
		if _, err := chunk.ReadFrom(io.LimitReader(r, size)); err != nil {
			return err
		}
		if chunk.Len() > 0 {
			header := nats.Header{chunkHeader: {strconv.Itoa(int(info.Chunks))}}
			if err := s.publish(ctx, &nats.Msg{Subject: s.chunkSubject(info), Header: header, Data: chunk.Bytes()}); err != nil {
				return err
			}
			hash.Write(chunk.Bytes())
			info.Chunks, info.Size = info.Chunks+1, info.Size+uint64(chunk.Len())
		}
		if int64(chunk.Len()) < size {
			info.Digest = jetstream.GetObjectDigestValue(hash)
			return nil
		}
	}
}

func (s *Store) publish(ctx context.Context, msg *nats.Msg) error {
	_, err := ask(ctx, s, func(ctx context.Context) (*jetstream.PubAck, error) {
		return s.bus.JetStream.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
	})
	return err
}

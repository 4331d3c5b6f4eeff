// Package objects streams large values to and from a JetStream object store, and outlasts outages.
//
// It moves the chunks itself, one at a time. The client library's Put sends them all at once from a
// buffer that it reuses, so a chunk resent during an election can hold another's bytes, and its Get
// allows five seconds for a whole object and takes a lagging replica at its word.
package objects

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/bus"
)

// chunkHeader numbers an object's chunks from 0, so that a reader can skip one that was sent twice.
const chunkHeader = "Outlast-Chunk"

// StreamPrefix makes the name of a bucket's stream.
const StreamPrefix = "OBJ_"

// Store is one bucket.
type Store struct {
	bus    *bus.Bus
	bucket string
	store  jetstream.ObjectStore
	stream jetstream.Stream
	// refusalLimit is how often NATS may refuse a request before it is believed.
	refusalLimit int
}

// Open opens a bucket, and creates it if there is none.
func Open(ctx context.Context, b *bus.Bus, bucket string) (s *Store, err error) {
	s = &Store{bus: b, bucket: bucket, refusalLimit: 200}
	if s.store, err = b.Objects(ctx, bucket); err != nil {
		return nil, err
	}
	if s.stream, err = s.lookUp(ctx); err != nil {
		return nil, fmt.Errorf("open %s in NATS: %w", bucket, err)
	}
	// Only a cluster has replicas that lag, and elections, which also hold up a stream of one copy.
	if cluster := s.stream.CachedInfo().Cluster; cluster == nil || cluster.Name == "" {
		s.refusalLimit = 0
	}
	return s, nil
}

func (s *Store) lookUp(ctx context.Context) (jetstream.Stream, error) {
	return ask(ctx, s, func(ctx context.Context) (jetstream.Stream, error) {
		return s.bus.JetStream.Stream(ctx, StreamPrefix+s.bucket)
	})
}

// SubjectPrefix begins each subject of a bucket's stream.
func SubjectPrefix(stream string) string {
	return "$O." + strings.TrimPrefix(stream, StreamPrefix) + "."
}

func (s *Store) chunkSubject(nuid string) string { return "$O." + s.bucket + ".C." + nuid }

func (s *Store) infoSubject(name string) string {
	return "$O." + s.bucket + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

// List names the whole objects whose names begin with prefix, in no order. It reads none of their messages, each of
// which would make NATS load a block of the stream.
func (s *Store) List(ctx context.Context, prefix string) (names []string, err error) {
	subjects, err := s.subjects(ctx, s.infoSubject(""))
	for _, encoded := range subjects {
		if name, err := base64.URLEncoding.DecodeString(encoded); err == nil && strings.HasPrefix(string(name), prefix) {
			names = append(names, string(name))
		}
	}
	return names, err
}

// subjects returns what follows a prefix in each subject that has messages.
func (s *Store) subjects(ctx context.Context, prefix string) (rests []string, err error) {
	// Info changes the handle that it is called on.
	stream, err := s.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	info, err := ask(ctx, s, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		return stream.Info(ctx, jetstream.WithSubjectFilter(prefix+">"))
	})
	if err != nil {
		return nil, err
	}
	for subject := range info.State.Subjects {
		rests = append(rests, strings.TrimPrefix(subject, prefix))
	}
	return rests, nil
}

func (s *Store) describe(ctx context.Context, name string) (*jetstream.ObjectInfo, error) {
	return ask(ctx, s, func(ctx context.Context) (*jetstream.ObjectInfo, error) {
		return s.store.GetInfo(ctx, name, jetstream.GetObjectInfoShowDeleted())
	})
}

// ask repeats a request for as long as it goes unanswered.
func ask[T any](ctx context.Context, s *Store, request func(context.Context) (T, error)) (T, error) {
	for refusals := 0; ; {
		tryCtx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
		answer, err := request(tryCtx)
		cancel()
		if _, refused := errors.AsType[jetstream.JetStreamError](err); refused && !errors.Is(err, jetstream.ErrNoStreamResponse) {
			refusals++
		}
		if err == nil || refusals > s.refusalLimit || status.Code(err) == codes.ResourceExhausted || s.bus.Conn.IsClosed() {
			return answer, err
		}
		if !bus.Pause(ctx) {
			return answer, ctx.Err()
		}
	}
}

package blob

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

func TestMain(m *testing.M) {
	natsproc.Main()
	m.Run()
}

var large = bytes.Repeat([]byte("large\x00\xff"), 200_000)

// openStore stands for one process.
func openStore(t *testing.T, server *natsproc.Cluster) *Store {
	log := slog.New(slog.DiscardHandler)
	b, err := bus.Connect(server.URL(), 1, log)
	require.NoError(t, err)
	t.Cleanup(b.Close)
	j, err := journal.Open(t.Context(), b, journal.Options{Kinds: []journal.Kind{record.Blobs}, Log: log})
	require.NoError(t, err)
	t.Cleanup(j.Close)
	s, err := NewStore(t.Context(), b, j)
	require.NoError(t, err)
	return s
}

func upload(t *testing.T, s *Store, data []byte) string {
	digest, err := s.Upload(t.Context(), bytes.NewReader(data))
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf("sha256:%x", sha256.Sum256(data)), digest)
	return digest
}

func requireHolds(t *testing.T, s *Store, digest string, want []byte) {
	t.Helper()
	object, err := s.Open(t.Context(), digest)
	require.NoError(t, err)
	defer object.Close()
	got, err := io.ReadAll(object)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got))
}

// beginCollection decides to remove a blob. finish reports whether that still held, and then deletes the object.
func beginCollection(t *testing.T, s *Store, digest string) (finish func() bool) {
	require.NoError(t, s.journal.Sync(t.Context()))
	tx := s.journal.Begin()
	object := record.Blobs.Get(tx, digest).Object
	record.Blobs.Delete(tx, digest)
	return func() bool {
		applied, err := tx.Commit(t.Context())
		require.NoError(t, err)
		if applied {
			require.NoError(t, s.objects.Delete(t.Context(), object))
		}
		return applied
	}
}

func TestAnotherProcessReadsWhatWasUploaded(t *testing.T) {
	server := natsproc.Start(t, 1)
	writer, reader := openStore(t, server), openStore(t, server)
	for _, data := range [][]byte{nil, {0}, large} {
		digest := upload(t, writer, data)
		requireHolds(t, reader, digest, data)
		require.EqualValues(t, len(data), record.Blobs.Get(reader.journal, digest).Size)
	}
	_, err := reader.Open(t.Context(), "sha256:0")
	require.Equal(t, codes.NotFound, status.Code(err))
}

func TestContentIsUploadedOnlyIfItIsLarge(t *testing.T) {
	s := openStore(t, natsproc.Start(t, 1))
	for _, size := range []int{0, 1, maxInline, maxInline + 1, len(large)} {
		var content *storev1.Content
		require.NoError(t, s.journal.Update(t.Context(), func(tx *journal.Tx) (err error) {
			content, err = s.Put(t.Context(), tx, large[:size])
			return err
		}))
		require.Equal(t, size == 0, content == nil)
		require.Equal(t, size > maxInline, content.GetDigest() != "")
		got, err := s.Get(t.Context(), content)
		require.NoError(t, err)
		require.True(t, bytes.Equal(large[:size], got))
	}
}

func TestTheSameContentUploadedAtOnceIsKeptOnce(t *testing.T) {
	server := natsproc.Start(t, 1)
	stores := []*Store{openStore(t, server), openStore(t, server), openStore(t, server)}
	var uploads errgroup.Group
	for _, s := range append(stores, stores...) {
		uploads.Go(func() error {
			digest, err := s.Upload(t.Context(), bytes.NewReader(large))
			if err == nil {
				_, err = s.Get(t.Context(), &storev1.Content{Place: &storev1.Content_Digest{Digest: digest}})
			}
			return err
		})
	}
	require.NoError(t, uploads.Wait())
	requireHolds(t, stores[0], upload(t, stores[0], large), large)
	kept, err := stores[0].objects.List(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, kept, 1)
}

func TestANewReferenceDefeatsACollectionDecidedBeforeIt(t *testing.T) {
	server := natsproc.Start(t, 1)
	user, collector := openStore(t, server), openStore(t, server)
	digest := upload(t, user, large)
	for name, refer := range map[string]func(context.Context, *journal.Tx) error{
		"Keep": func(_ context.Context, tx *journal.Tx) error { return Keep(tx, digest) },
		"Put": func(ctx context.Context, tx *journal.Tx) error {
			_, err := user.Put(ctx, tx, large)
			return err
		},
		"Upload": func(ctx context.Context, _ *journal.Tx) error {
			_, err := user.Upload(ctx, bytes.NewReader(large))
			return err
		},
	} {
		finish := beginCollection(t, collector, digest)
		require.NoError(t, user.journal.Update(t.Context(), func(tx *journal.Tx) error { return refer(t.Context(), tx) }))
		require.False(t, finish(), name)
		requireHolds(t, collector, digest, large)
	}
}

func TestACollectionDefeatsAReferenceDecidedBeforeIt(t *testing.T) {
	server := natsproc.Start(t, 1)
	user, collector := openStore(t, server), openStore(t, server)
	digest := upload(t, user, large)
	overtaken := func(refer func(*journal.Tx) error) error {
		finish := sync.OnceValue(beginCollection(t, collector, digest))
		return user.journal.Update(t.Context(), func(tx *journal.Tx) error {
			defer func() { require.True(t, finish()) }()
			return refer(tx)
		})
	}

	require.NoError(t, overtaken(func(tx *journal.Tx) error {
		_, err := user.Put(t.Context(), tx, large)
		return err
	}), "Put has the bytes, so it uploads them again")
	requireHolds(t, collector, digest, large)

	err := overtaken(func(tx *journal.Tx) error { return Keep(tx, digest) })
	require.Equal(t, codes.NotFound, status.Code(err))
}

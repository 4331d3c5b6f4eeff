package journal

import (
	"context"
	"flag"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/disk"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

// patience is only ever used up by a test that fails.
const patience = 3 * time.Minute

var (
	numbers = tableOf[*wrapperspb.Int64Value]("number")
	files   = tableOf[*wrapperspb.BytesValue]("file")
	quiet   = slog.New(slog.DiscardHandler)
)

func TestMain(m *testing.M) {
	natsproc.Main()
	workerMain()
	// The command line is read later, and overrides these. Tests here mostly wait for NATS.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.steps": "80", "test.parallel": "4"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func tableOf[V proto.Message](kind string) Table[string, V] {
	same := func(name string) string { return name }
	return NewTable[string, V](kind, same, same)
}

// site is NATS for one test. Each journal opened on it has its own connection, as a process would.
type site struct {
	*natsproc.Cluster
	t       testing.TB
	ctx     context.Context
	servers int
}

func newSite(t testing.TB, servers int) *site {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return &site{natsproc.Start(t, servers), t, ctx, servers}
}

func (s *site) connect() *bus.Bus {
	b, err := bus.Connect(s.URL(), s.servers, quiet)
	require.NoError(s.t, err)
	s.t.Cleanup(b.Close)
	return b
}

func (s *site) tryOpen(kinds ...Kind) (*Journal, error) {
	j, err := Open(s.ctx, s.connect(), Options{Kinds: kinds, Log: quiet})
	if err == nil {
		s.t.Cleanup(j.Close)
	}
	return j, err
}

func (s *site) open(kinds ...Kind) *Journal {
	s.t.Helper()
	j, err := s.tryOpen(kinds...)
	require.NoError(s.t, err)
	return j
}

func (s *site) commit(j *Journal, write func(*Tx)) {
	s.t.Helper()
	require.NoError(s.t, j.Update(s.ctx, func(tx *Tx) error {
		write(tx)
		return nil
	}))
}

func (s *site) put(j *Journal, name string, value int64) {
	s.t.Helper()
	s.commit(j, func(tx *Tx) { numbers.Put(tx, name, wrapperspb.Int64(value)) })
}

// current returns every number, as of now.
func (s *site) current(j *Journal) map[string]int64 {
	s.t.Helper()
	require.NoError(s.t, j.Sync(s.ctx))
	values := map[string]int64{}
	for name, value := range numbers.All(j) {
		values[name] = value.Value
	}
	return values
}

// snapshot takes one, and returns the last message that it covers.
func (s *site) snapshot(j *Journal) uint64 {
	s.t.Helper()
	at, err := j.Snapshot(s.ctx, disk.NewWork)
	require.NoError(s.t, err)
	return at.Sequence()
}

func (s *site) stream() jetstream.Stream {
	stream, err := s.connect().JetStream.Stream(s.ctx, Stream)
	require.NoError(s.t, err)
	return stream
}

// cutThrough removes the stream's front, up to and including a message.
func (s *site) cutThrough(sequence uint64) {
	require.NoError(s.t, s.stream().Purge(s.ctx, jetstream.WithPurgeSequence(sequence+1)))
}

// await returns what a channel yields.
func await[T any](s *site, from <-chan T) (value T) {
	s.t.Helper()
	select {
	case value = <-from:
	case <-s.ctx.Done():
		require.FailNow(s.t, "waited in vain")
	}
	return value
}

func (s *site) eventually(what string, condition func() bool) {
	s.t.Helper()
	for !condition() {
		require.NoError(s.t, s.ctx.Err(), "waited in vain for %s", what)
		time.Sleep(2 * time.Millisecond)
	}
}

func increment(name string) func(*Tx) error {
	return func(tx *Tx) error {
		numbers.Put(tx, name, wrapperspb.Int64(numbers.Get(tx, name).GetValue()+1))
		return nil
	}
}

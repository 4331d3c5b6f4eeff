package test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// trappedCluster is a cluster in which each service reaches NATS through a relay of its own.
type trappedCluster struct {
	*installation
	relays map[string]*trapRelay
	// bus and journal are the test's own, with no relay.
	bus     *bus.Bus
	journal *journal.Journal
}

func startTrappedCluster(t *testing.T) *trappedCluster {
	t.Helper()
	o := &installation{t: t, dir: scratch(t), nats: natsproc.Start(t, 1), services: map[string]*process{}}
	c := &trappedCluster{installation: o, relays: map[string]*trapRelay{}}
	log := slog.New(slog.DiscardHandler)
	var err error
	c.bus, err = bus.Connect(o.nats.URL(), 1, log)
	require.NoError(t, err)
	t.Cleanup(c.bus.Close)
	for _, name := range serviceNames {
		c.relays[name] = startNATSTrapRelay(t, c.bus.Conn)
		o.services[name] = o.serve(name, "--nats", c.relays[name].url)
	}
	o.connect("http://"+o.services["gateway"].awaitOutput(`msg=serving .*address=(\S+)`), o.path("admin.token"))
	c.journal, err = journal.Open(o.ctx, c.bus, journal.Options{Log: log})
	require.NoError(t, err)
	t.Cleanup(c.journal.Close)
	return c
}

// run gives a subtest the same cluster, and a deadline of its own. A failure ends the whole test, as
// the cluster is then in no known state.
func (c *trappedCluster) run(name string, test func(*trappedCluster)) {
	passed := c.t.Run(name, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		sub, o := *c, *c.installation
		sub.installation, o.t, o.ctx = &o, t, metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+o.token)
		test(&sub)
	})
	if !passed {
		c.t.FailNow()
	}
}

// live returns the journal, read up to the present.
func (c *trappedCluster) live() *journal.Journal {
	c.t.Helper()
	require.NoError(c.t, c.journal.Sync(c.ctx))
	return c.journal
}

// applied returns every transaction that the journal has applied, in order.
func (c *trappedCluster) applied() (all []*storev1.Transaction) {
	c.t.Helper()
	present := c.live().Position()
	err := c.journal.Replay(c.ctx, 0, func(reached journal.Position, entries []journal.Entry) error {
		for _, entry := range entries {
			if entry.Applied {
				all = append(all, entry.Transaction)
			}
		}
		if reached >= present {
			return io.EOF
		}
		return nil
	})
	require.ErrorIs(c.t, err, io.EOF)
	return all
}

// whileUnavailable repeats a call for as long as its service is away.
func whileUnavailable[T any](t testing.TB, call func() (T, error)) (answer T) {
	t.Helper()
	var err error
	await(t, "a call to be answered", func() bool {
		answer, err = call()
		return status.Code(err) != codes.Unavailable
	})
	require.NoError(t, err)
	return answer
}

// storedOutput is output for a time when event-ingest may be away.
func (c *trappedCluster) storedOutput(id int64) string {
	c.t.Helper()
	return whileUnavailable(c.t, func() (string, error) {
		var output []byte
		stream, err := c.jobs.ReadOutput(c.ctx, &outlastv1.ReadOutputRequest{Id: id})
		for err == nil {
			var piece *outlastv1.ReadOutputResponse
			piece, err = stream.Recv()
			output = append(output, piece.GetData()...)
		}
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return string(output), err
	})
}

// transactionsIn finds none in a message that is no batch of the journal.
func transactionsIn(m *outbound) []*storev1.Transaction {
	batch := &storev1.Batch{}
	if !strings.HasPrefix(m.subject, "outlast.journal.") || proto.Unmarshal(m.data, batch) != nil {
		return nil
	}
	return batch.Transactions
}

// putsOf returns the records of a table that some transactions write.
func putsOf[K comparable, V proto.Message](table journal.Table[K, V], transactions []*storev1.Transaction) (values []V) {
	for _, tx := range transactions {
		for _, write := range tx.Writes {
			if write.Kind != table.Kind() || write.Delete {
				continue
			}
			if value, err := table.Decode(write.Value); err == nil {
				values = append(values, value.(V))
			}
		}
	}
	return values
}

// putting matches a batch that writes some such record.
func putting[K comparable, V proto.Message](table journal.Table[K, V], such func(V) bool) func(*outbound) bool {
	return func(m *outbound) bool { return slices.ContainsFunc(putsOf(table, transactionsIn(m)), such) }
}

// puttingJob matches a batch that writes a job of some kind and status.
func puttingJob(kind outlastv1.JobKind, status outlastv1.JobStatus) func(*outbound) bool {
	return putting(record.Jobs, func(j *storev1.Job) bool { return j.Kind == kind && j.Status == status })
}

package triggers

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/service"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// patience is only ever used up by a test that fails.
const patience = 2 * time.Minute

func TestMain(m *testing.M) {
	natsproc.Main()
	m.Run()
}

// A replica has a connection and a journal of its own, as a process would.
type replica struct {
	journal  *journal.Journal
	blobs    *blob.Store
	keeper   *secret.Keeper
	registry *metrics.Registry
	// scheduler is a second one, which the test drives.
	scheduler *scheduler
	conn      grpc.ClientConnInterface
}

// A site has two replicas and no other service, so its jobs stay queued. The test plays the catalog.
type site struct {
	t *testing.T
	// ctx is a superuser's.
	ctx context.Context
	replica
	other replica
}

func newSite(t *testing.T, options ...fx.Option) site {
	server, keyFile := natsproc.Start(t, 1), filepath.Join(t.TempDir(), "secret.key")
	require.NoError(t, os.WriteFile(keyFile, []byte(secret.NewKeyLine()), 0o600))
	start := func() (r replica) {
		log := slog.New(slog.NewTextHandler(t.Output(), nil))
		b, err := bus.Connect(server.URL(), 1, log)
		require.NoError(t, err)
		t.Cleanup(b.Close)
		var network *rpc.Network
		app := fxtest.New(t, fx.NopLogger, fx.Supply(b, log),
			service.Process(service.Replica{Version: "test", Weight: cluster.DefaultWeight, KeyFile: keyFile}, Module, fx.Options(options...)),
			fx.Provide(newScheduler), fx.Populate(&r.scheduler, &r.journal, &r.blobs, &r.keeper, &r.registry, &network))
		t.Cleanup(app.RequireStart().RequireStop)
		r.conn = network.Conn(cluster.Triggers)
		return r
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return site{t, access.With(rpc.WithCaller(ctx, "operator"), access.Superuser), start(), start()}
}

// run shares the site with a subtest. They mostly wait for the clock, so all run at once.
func (s site) run(tests map[string]func(*testing.T, site)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { s.t.Run(name, func(t *testing.T) { test(t, site{t, s.ctx, s.replica, s.other}) }) })
	}
	running.Wait()
}

func (s site) define(text string) record.Ref { return s.defineAt(time.Now(), text) }

// defineAt takes a definition in protobuf's text format, and returns once both replicas have it.
func (s site) defineAt(applied time.Time, text string) (ref record.Ref) {
	require.NoError(s.t, s.journal.Update(s.ctx, func(tx *journal.Tx) error {
		def := &outlastv1.Definition{}
		require.NoError(s.t, prototext.Unmarshal([]byte(text), def))
		def.Kind = manifest.KindOf(def)
		ref = definition.RefTo(def.Kind, def.Organization, def.Name)
		for _, value := range secret.Values(def) {
			sealed, err := s.keeper.Seal(tx, ref.Organization, value.GetValue())
			require.NoError(s.t, err)
			value.Value, value.Sealed = nil, sealed.Sealed
		}
		data, err := proto.Marshal(def)
		require.NoError(s.t, err)
		body, err := s.blobs.Put(s.ctx, tx, data)
		record.Definitions.Put(tx, ref, &storev1.Definition{Body: body, Applied: timestamppb.New(applied)})
		record.Names.Put(tx, ref.Name, &storev1.Name{Uses: []*storev1.NameUse{{Kind: ref.Kind, Organization: ref.Organization}}})
		return err
	}))
	require.NoError(s.t, s.other.journal.Sync(s.ctx))
	return ref
}

// await returns a timetable once it satisfies holds.
func (s site) await(ref record.Ref, holds func(*storev1.Timetable) bool) *storev1.Timetable {
	s.t.Helper()
	for {
		tx := s.journal.Begin()
		table := record.Timetables.Get(tx, ref)
		if table != nil && holds(table) {
			return table
		}
		tx.AwaitChange(s.ctx, nil)
		require.NoError(s.t, s.ctx.Err(), "the timetable is %v", table)
	}
}

func hasHad(n int64, outcome outlastv1.Occurrence_Outcome) func(*storev1.Timetable) bool {
	return func(table *storev1.Timetable) bool { return table.Totals[outcome.String()] >= n }
}

func (s site) jobs(wanted func(*storev1.Job) bool) (jobs []*storev1.Job) {
	require.NoError(s.t, s.journal.Sync(s.ctx))
	for _, j := range record.Jobs.All(s.journal) {
		if wanted(j) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (s site) variablesOf(id int64) string {
	require.NoError(s.t, s.journal.Sync(s.ctx))
	text, err := s.blobs.Get(s.ctx, record.Specs.Get(s.journal, id).GetExtraVars())
	require.NoError(s.t, err)
	return string(text)
}

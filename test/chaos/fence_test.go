package chaos

import (
	"io"
	"log/slog"
	"os/exec"
	"slices"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed/procs"
)

// fencedDecisions reads Outlast's own journal. The jobs' marks cannot show a
// deposed leader's decision unless it breaks a limit, and the agent hides even that for its own capacity.
func fencedDecisions(a *audit) {
	var term journal.Position
	inTerm := func(e *storev1.Expectation) bool { return e.Kind == record.Leaders.Kind() && e.Version == uint64(term) }
	placed, onNode := map[int64]*storev1.Attempt{}, map[string]int{}
	a.replayJournal(func(entry journal.Entry, write *storev1.Write) {
		if write.Kind == record.Leaders.Kind() {
			term = entry.Position
		}
		if write.Kind != record.Jobs.Kind() || write.Delete {
			return
		}
		j := &storev1.Job{}
		require.NoError(a.t, proto.Unmarshal(write.Value, j))
		if !job.Active(j) {
			j.Attempt = nil
		}
		before, now := placed[j.Id], j.Attempt
		placed[j.Id] = now
		onNode[before.GetNode()]--
		onNode[now.GetNode()]++
		if now == nil || now.Id == before.GetId() {
			return
		}
		if !slices.ContainsFunc(entry.Transaction.Expects, inTerm) {
			a.failf("at %s, job %d was placed by a decision that is not bound to the leader's term", entry.Position, j.Id)
		}
		if onNode[now.Node] > nodeCapacity {
			a.problem("limits", "at %s, %s was given %d jobs at once", entry.Position, now.Node, onNode[now.Node])
		}
	})
	if len(placed) != len(a.jobs) {
		a.failf("the journal has %d jobs, and the API %d", len(placed), len(a.jobs))
	}
}

// replayJournal shows visit every write that was applied.
func (s *site) replayJournal(visit func(journal.Entry, *storev1.Write)) {
	quiet := slog.New(slog.DiscardHandler)
	b, err := bus.Connect(s.nats.URL(), natsServers, quiet)
	require.NoError(s.t, err)
	defer b.Close()
	j, err := journal.Open(s.ctx, b, journal.Options{Log: quiet})
	require.NoError(s.t, err)
	defer j.Close()
	present := j.Position()
	require.ErrorIs(s.t, j.Replay(s.ctx, 0, func(reached journal.Position, entries []journal.Entry) error {
		for _, entry := range entries {
			for _, write := range entry.Transaction.Writes {
				if entry.Applied {
					visit(entry, write)
				}
			}
		}
		if reached >= present {
			return io.EOF
		}
		return nil
	}), io.EOF)
}

// keepJournal leaves a readable copy with the logs.
func (s *site) keepJournal() {
	dump := exec.CommandContext(s.ctx, *binary, "journal", "dump")
	dump.Env = procs.Environ(s.serverEnv(s.gateways[0])...)
	output, _ := dump.CombinedOutput()
	s.write("logs/journal", string(output))
}

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// fencedDecisions is the one check that reads Outlast's own journal. The jobs' marks cannot show a
// deposed leader's decision unless it breaks a limit, and the agent hides even that for its own capacity.
func fencedDecisions(a *audit) {
	const leaderKey = "leader/task-manager"
	type attempt struct{ ID, Node string }
	var term string
	placed := map[string]attempt{}
	onNode := map[string]int{}
	for _, entry := range a.dumpJournal() {
		for _, write := range entry.Writes {
			if entry.Applied && write.Key == leaderKey {
				term = entry.Position
			}
			if !entry.Applied || write.Deleted || !strings.HasPrefix(write.Key, "job/") {
				continue
			}
			var j struct {
				Status  string
				Attempt attempt
			}
			require.NoError(a.t, json.Unmarshal([]byte(write.Value), &j))
			if j.Status != "waiting" && j.Status != "running" {
				j.Attempt = attempt{}
			}
			before := placed[write.Key]
			onNode[before.Node]--
			onNode[j.Attempt.Node]++
			if placed[write.Key] = j.Attempt; j.Attempt.ID == "" || j.Attempt == before {
				continue
			}
			if !slices.ContainsFunc(entry.Expects, func(e *outlastv1.JournalExpectation) bool { return e.Key == leaderKey && e.Version == term }) {
				a.failf("at %s, %s was placed by a decision that is not bound to the leader's term", entry.Position, write.Key)
			}
			if count := onNode[j.Attempt.Node]; count > nodeCapacity {
				a.problem("limits", "at %s, %s was given %d jobs at once", entry.Position, j.Attempt.Node, count)
			}
		}
	}
	if len(placed) < len(a.jobs) {
		a.failf("the journal shows only %d of %d jobs", len(placed), len(a.jobs))
	}
}

// dumpJournal also leaves a copy with the logs.
func (a *audit) dumpJournal() (entries []*outlastv1.DumpJournalResponse) {
	a.clients.persist("dump the journal", func(ctx context.Context) error {
		entries = nil
		stream, err := outlastv1.NewJournalServiceClient(a.clients.conn()).DumpJournal(ctx, &outlastv1.DumpJournalRequest{})
		return drain(stream, err, func(entry *outlastv1.DumpJournalResponse) { entries = append(entries, entry) })
	})
	var text []byte
	for _, entry := range entries {
		for _, write := range entry.Writes {
			text = fmt.Appendln(text, entry.Time.AsTime().Local().Format(clock), entry.Position, entry.Author, entry.Applied, write.Key, write.Value)
		}
	}
	require.NoError(a.t, os.WriteFile(a.path("logs/journal"), text, 0o644))
	return entries
}

package journal

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func TestAnObserverSeesItsOwnWritesAndConflicts(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j, other := s.open().As("author"), s.open()
	var outcomes []Outcome
	j.Observe(func(outcome Outcome) { outcomes = append(outcomes, outcome) })

	require.NoError(t, j.Update(s.ctx, increment("n")))
	loser := j.Begin()
	require.NoError(t, increment("n")(loser))
	s.put(other, "n", 10)
	applied, err := loser.Commit(s.ctx)
	require.NoError(t, err)
	require.False(t, applied)
	require.NoError(t, j.Update(s.ctx, increment("n")))
	s.commit(j, func(tx *Tx) {
		numbers.Delete(tx, "n")
		files.Put(tx, "f", wrapperspb.Bytes(nil))
	})

	// By now, the journal holds none of those values.
	var seen []string
	for _, outcome := range outcomes {
		line := fmt.Sprint(outcome.Author, " ", outcome.Applied)
		for written := range numbers.WrittenBy(outcome) {
			line += fmt.Sprintf(" %d to %d", written.Before.GetValue(), written.After.Value)
		}
		seen = append(seen, line)
	}
	assert.Equal(t, []string{"author true 0 to 1", "author false", "author true 10 to 11", "author true"}, seen)
}

package journal

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// shown is a write as Replay shows it.
type shown struct {
	position Position
	text     string
}

var errEnough = errors.New("enough")

// replayed returns the writes from a position up to the present.
func (s *site) replayed(j *Journal, after Position) (writes []shown) {
	require.NoError(s.t, j.Sync(s.ctx))
	end, previous := j.Position(), after
	err := j.Replay(s.ctx, after, func(reached Position, entries []Entry) error {
		require.GreaterOrEqual(s.t, reached, previous)
		previous = reached
		for _, entry := range entries {
			for _, write := range entry.Transaction.Writes {
				writes = append(writes, shown{entry.Position, fmt.Sprint(entry.Transaction.Author, " ", numbers.KeyOf(write), " ", entry.Applied)})
			}
		}
		if reached >= end {
			return errEnough
		}
		return nil
	})
	require.ErrorIs(s.t, err, errEnough)
	return writes
}

// writeStory sends a batch twice, whose second transaction loses to its first, and returns what
// Replay should show of it.
func (s *site) writeStory(j *Journal, name string) []shown {
	create := func(author string) *storev1.Transaction {
		return &storev1.Transaction{
			Author: author, ReadPosition: uint64(j.Position()),
			Expects: []*storev1.Expectation{{Kind: "number", Name: name}},
			Writes:  []*storev1.Write{{Kind: "number", Name: name}},
		}
	}
	data, err := j.stream.encode(s.ctx, &storev1.Batch{
		Format: format, Writer: name, Number: 1, Transactions: []*storev1.Transaction{create("winner"), create("loser")},
	})
	require.NoError(s.t, err)
	sequence, err := j.stream.publish(s.ctx, data)
	require.NoError(s.t, err)
	_, err = j.stream.publish(s.ctx, data)
	require.NoError(s.t, err)
	require.NoError(s.t, j.Sync(s.ctx))
	require.NoError(s.t, j.As("editor").Update(s.ctx, increment(name)))
	return []shown{
		{positionOf(sequence, 0), "winner " + name + " true"},
		{positionOf(sequence, 1), "loser " + name + " false"},
		{numbers.Version(j, name), "editor " + name + " true"},
	}
}

func TestReplayGoesOnFromAnyPosition(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	story := s.writeStory(j, "a")
	cut := s.snapshot(j)
	story = append(story, s.writeStory(j, "b")...)
	s.snapshot(j)
	story = append(story, s.writeStory(j, "c")...)

	positions := []Position{0}
	for _, write := range story {
		positions = append(positions, write.position)
	}
	for sequence := range j.Position().Sequence() + 1 {
		positions = append(positions, endOf(sequence))
	}
	after := func(position Position) []shown {
		return slices.DeleteFunc(slices.Clone(story), func(write shown) bool { return write.position <= position })
	}
	for _, position := range positions {
		require.Equal(t, fmt.Sprint(after(position)), fmt.Sprint(s.replayed(j, position)), "after %s", position)
	}

	s.cutThrough(cut)
	for _, position := range positions {
		want := after(position)
		if position < endOf(cut) {
			want = append([]shown{{story[0].position, "snapshot a true"}}, after(endOf(cut))...)
		}
		require.Equal(t, fmt.Sprint(want), fmt.Sprint(s.replayed(j, position)), "after %s, with the front cut", position)
	}
}

func TestAReplayThatFallsBehindMissesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	names := make(chan string)
	from := j.Position()
	go func() {
		_ = j.Replay(s.ctx, from, func(_ Position, entries []Entry) error {
			for _, entry := range entries {
				names <- entry.Transaction.Writes[0].Name
			}
			return nil
		})
	}()
	s.put(j, "first", 1)
	require.Equal(t, "first", await(s, names))
	const large = maxMessage - 1024
	const count = maxFeedBytes/large + 4
	overflow := func(first int) {
		for i := range count {
			s.commit(j, func(tx *Tx) { files.Put(tx, fmt.Sprint(first+i), wrapperspb.Bytes(make([]byte, large))) })
		}
	}
	overflow(0)
	for i := range 2 * count {
		require.Equal(t, fmt.Sprint(i), await(s, names))
		if i == 1 {
			overflow(count) // again, while it reads the stream
		}
	}
	s.put(j, "last", 1)
	require.Equal(t, "last", await(s, names))
}

func TestReplayFollowsTheFutureThroughAnOutage(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	s.Kill(0)
	names := make(chan string, 10)
	go func() {
		_ = j.Replay(s.ctx, 0, func(_ Position, entries []Entry) error {
			for _, entry := range entries {
				names <- entry.Transaction.Writes[0].Name
			}
			return nil
		})
	}()
	for _, name := range []string{"a", "b", "c"} {
		s.Restart(0)
		s.commit(j, func(tx *Tx) { numbers.Put(tx, name, wrapperspb.Int64(1)) })
		require.Equal(t, name, await(s, names))
	}
}

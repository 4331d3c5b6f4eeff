package journal

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func changesOf(changes Changes) map[string]Change[string, *wrapperspb.Int64Value] {
	byName := map[string]Change[string, *wrapperspb.Int64Value]{}
	for change := range numbers.In(changes) {
		byName[change.Key] = change
	}
	return byName
}

func TestAWatcherGetsTheLatestOfEachRecordOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	s.put(j, "edited", 1)
	s.put(j, "deleted", 1)
	s.put(j, "untouched", 1)
	created := numbers.Version(j, "edited")
	w := j.Watch(numbers)
	await(s, w.Ready())
	require.Len(t, changesOf(w.Take()), 3)

	s.commit(j, func(tx *Tx) { files.Put(tx, "unwatched", wrapperspb.Bytes(nil)) })
	require.Empty(t, w.Ready())
	s.put(j, "edited", 2)
	s.put(j, "edited", 3)
	s.commit(j, func(tx *Tx) { numbers.Delete(tx, "deleted") })
	await(s, w.Ready())
	taken := w.Take()
	require.Equal(t, j.Position(), taken.Position)
	require.Equal(t, map[string]Change[string, *wrapperspb.Int64Value]{
		"edited":  {Key: "edited", Value: numbers.Get(j, "edited"), Version: numbers.Version(j, "edited"), Created: created},
		"deleted": {Key: "deleted"},
	}, changesOf(taken))
	require.Empty(t, changesOf(w.Take()))

	w.Close()
	s.put(j, "edited", 4)
	require.Empty(t, w.Ready())
}

func TestAWatcherNeverSeesHalfATransaction(t *testing.T) {
	t.Parallel()
	const rounds = 200
	s := newSite(t, 1)
	writer, reader := s.open(), s.open()
	var writing errgroup.Group
	writing.Go(func() (err error) {
		for round := int64(1); round <= rounds && err == nil; round++ {
			err = writer.Update(s.ctx, func(tx *Tx) error {
				for name := 'a'; name <= 'z'; name++ {
					numbers.Put(tx, string(name), wrapperspb.Int64(round))
				}
				return nil
			})
		}
		return err
	})

	ctx, done := context.WithCancel(s.ctx)
	defer done()
	reader.Watch(numbers).Each(ctx, func(changes Changes) {
		changed := changesOf(changes)
		require.Contains(t, []int{0, 26}, len(changed))
		for _, change := range changed {
			require.Equal(t, changed["a"].Version, change.Version)
		}
		if changed["a"].Value.GetValue() == rounds {
			done()
		}
	})
	require.NoError(t, writing.Wait())
	require.NoError(t, s.ctx.Err())
}

func TestOutdatedYieldsOnlyForWhatWasRead(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j, other := s.open(), s.open()
	tx := j.Begin()
	numbers.Get(tx, "read")
	outdated, stop := tx.Outdated()
	s.put(j, "other", 1)
	require.Empty(t, outdated)
	s.put(other, "read", 1)
	await(s, outdated)
	stop()
	require.Empty(t, j.waiters)

	already, stop := tx.Outdated()
	defer stop()
	require.Len(t, already, 1)
}

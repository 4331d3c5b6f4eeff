package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

func TestWhatArrivesDuringAWriteSharesTheNext(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	// With NATS down, the first batch stays in flight while the others arrive.
	s.Kill(0)
	var writers errgroup.Group
	writers.Go(func() error { return j.Sync(s.ctx) })
	s.eventually("a batch in flight", func() bool {
		j.mu.RLock()
		defer j.mu.RUnlock()
		return j.inFlight.batch.Number == 2
	})
	const count = maxBatchTransactions + 10
	for i := range count {
		writers.Go(func() error { return j.Update(s.ctx, increment(fmt.Sprint(i))) })
	}
	abandoned, abandon := context.WithCancel(s.ctx)
	gaveUp := make(chan error)
	go func() { gaveUp <- j.Update(abandoned, increment("abandoned")) }()
	s.eventually("all to queue", func() bool {
		j.outbox.mu.Lock()
		defer j.outbox.mu.Unlock()
		return len(j.outbox.queue) == count+1
	})
	abandon()
	require.ErrorIs(t, <-gaveUp, context.Canceled)
	s.Restart(0)
	require.NoError(t, writers.Wait())

	messages := map[uint64]bool{}
	for name := range s.current(j) {
		messages[numbers.Version(j, name).Sequence()] = true
	}
	require.Len(t, messages, 2)
	require.Len(t, s.current(j), count, "what was abandoned before it was sent is never sent")
}

func TestATransactionMayBeLargerThanAMessage(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	writer, reader := s.open(), s.open()
	require.False(t, writer.SnapshotDue())
	large := make([]byte, minSnapshotGrowth+1)
	_, _ = rand.Read(large)
	s.commit(writer, func(tx *Tx) { files.Put(tx, "large", wrapperspb.Bytes(large)) })

	for _, j := range []*Journal{writer, reader, s.open()} {
		require.NoError(t, j.Sync(s.ctx))
		require.True(t, string(large) == string(files.Get(j, "large").GetValue()))
		require.True(t, j.SnapshotDue())
	}
	s.snapshot(writer)
	require.False(t, writer.SnapshotDue())
	require.True(t, string(large) == string(files.Get(s.open(), "large").GetValue()))
}

func TestAReaderCatchesUpOnMoreThanItAsksForAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	// The sizes lie on both sides of what a message holds.
	for size := maxMessage - 200; size < maxMessage; size += 10 {
		s.commit(j, func(tx *Tx) { files.Put(tx, "file", wrapperspb.Bytes(make([]byte, size))) })
	}
	require.Len(t, files.Get(s.open(), "file").Value, maxMessage-10)
}

func TestCommitFailsOnAnyChangeToWhatWasRead(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j, other := s.open(), s.open()
	s.put(j, "present", 1)
	for name, test := range map[string]struct {
		read    string
		change  func()
		applied bool
	}{
		"another record": {"present", func() { s.put(other, "else", 1) }, true},
		"the same value": {"present", func() { s.put(other, "present", 1) }, false},
		"created":        {"new", func() { s.put(other, "new", 1) }, false},
		"created and deleted": {"brief", func() {
			s.put(other, "brief", 1)
			s.commit(other, func(tx *Tx) { numbers.Delete(tx, "brief") })
		}, false},
		"begun before the horizon": {"present", func() {
			s.put(other, "else", 1)
			s.snapshot(other)
			s.snapshot(other)
		}, false},
	} {
		require.NoError(t, j.Sync(s.ctx))
		tx := j.Begin()
		numbers.Get(tx, test.read)
		numbers.Put(tx, name, wrapperspb.Int64(1))
		test.change()
		applied, err := tx.Commit(s.ctx)
		require.NoError(t, err)
		require.Equal(t, test.applied, applied, name)
		require.Equal(t, test.applied, s.current(other)[name] == 1, name)
	}
}

func TestARefusalNeverRestsOnStaleRecords(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j, other := s.open(), s.open()
	var refusals []error
	err := j.Update(s.ctx, func(tx *Tx) error {
		numbers.Put(tx, "unwanted", wrapperspb.Int64(1))
		refusals = append(refusals, fmt.Errorf("saw %d", numbers.Get(tx, "n").GetValue()))
		if len(refusals) == 1 {
			s.put(other, "n", 7)
		}
		return refusals[len(refusals)-1]
	})
	require.EqualError(t, err, "saw 7")
	require.Equal(t, map[string]int64{"n": 7}, s.current(j))

	before := j.Position()
	require.NoError(t, j.React(s.ctx, func(*Tx) error { return nil }))
	require.Equal(t, before, j.Position(), "a reaction that does nothing writes nothing")
}

func TestATransactionReadsItsOwnWrites(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	s.put(j, "gone", 1)
	s.commit(j, func(tx *Tx) {
		numbers.Delete(tx, "gone")
		require.Nil(t, numbers.Edit(tx, "gone"))
		numbers.Put(tx, "empty", &wrapperspb.Int64Value{})
		require.NotNil(t, numbers.Get(tx, "empty"))
		require.NoError(t, errors.Join(increment("n")(tx), increment("n")(tx)))
	})
	require.Equal(t, map[string]int64{"empty": 0, "n": 2}, s.current(s.open()))
}

func TestANameThatIsNotTextFailsOnlyItsOwnTransaction(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	for _, use := range []func(*Tx){
		func(tx *Tx) { numbers.Get(tx, "\xff") },
		func(tx *Tx) { numbers.Expect(tx, "\xff", 0) },
		func(tx *Tx) { numbers.Delete(tx, "\xff") },
	} {
		err := j.Update(s.ctx, func(tx *Tx) error {
			use(tx)
			return increment("n")(tx)
		})
		require.EqualError(t, err, `"\xff" cannot name a number record: it is not valid UTF-8`)
	}
	require.Empty(t, s.current(j))
}

func TestFieldsOfANewerReleaseSurviveAnEdit(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	// Both messages begin with a string.
	newer, older := tableOf[*storev1.Expectation]("thing"), tableOf[*wrapperspb.StringValue]("thing")
	newProcess, oldProcess := s.open(newer), s.open(older)
	s.commit(newProcess, func(tx *Tx) { newer.Put(tx, "x", &storev1.Expectation{Kind: "before", Version: 42}) })

	require.NoError(t, oldProcess.Sync(s.ctx))
	shared := older.Get(oldProcess, "x")
	s.commit(oldProcess, func(tx *Tx) {
		edited := older.Edit(tx, "x")
		edited.Value = "after"
		older.Put(tx, "x", edited)
	})
	require.Equal(t, "before", shared.Value)

	require.NoError(t, newProcess.WaitFor(s.ctx, oldProcess.Position()))
	require.Equal(t, "after", newer.Get(newProcess, "x").Kind)
	require.EqualValues(t, 42, newer.Get(newProcess, "x").Version)
}

func TestAProcessReadsOnlyTheKindsThatItKeeps(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open(files)
	require.Panics(t, func() { numbers.Get(j, "n") })
	_, refusal := j.Snapshot(s.ctx, disk.NewWork)
	require.ErrorContains(t, refusal, "needs the values of every kind")
}

func TestReadingResumesAfterNATSRestarts(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	writer, idle := s.open(), s.open()
	for round := range int64(3) {
		s.Restart(0)
		s.put(writer, "n", round)
		require.NoError(t, idle.WaitFor(s.ctx, writer.Position()))
		require.Equal(t, round, numbers.Get(idle, "n").Value)
	}
}

func TestTheOnlyWriterReadsWhatItWasNotToldOf(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	b := s.connect()
	b.Exclusive = true
	j, err := Open(s.ctx, b, Options{Log: quiet})
	require.NoError(t, err)
	defer j.Close()
	// To it, another's write is like one of its own whose acknowledgement was lost.
	for other, round := s.open(), int64(1); round <= 2; round++ {
		require.NoError(t, other.Update(s.ctx, increment("shared")))
		require.NoError(t, j.Update(s.ctx, increment("shared")))
		require.Equal(t, map[string]int64{"shared": 2 * round}, s.current(j))
	}
}

func TestProcessesThatStartAtOnceShareOneJournal(t *testing.T) {
	t.Parallel()
	for _, servers := range []int{1, 3} {
		t.Run(fmt.Sprintf("%d servers", servers), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, servers)
			var journals [9]*Journal
			var starting errgroup.Group
			for i := range journals {
				b := s.connect()
				starting.Go(func() (err error) {
					if journals[i], err = Open(s.ctx, b, Options{Log: quiet}); err != nil {
						return err
					}
					t.Cleanup(journals[i].Close)
					return journals[i].Update(s.ctx, increment("started"))
				})
			}
			require.NoError(t, starting.Wait())
			for _, j := range journals {
				require.Equal(t, journals[0].ID(), j.ID())
				require.Equal(t, map[string]int64{"started": 9}, s.current(j))
			}
			require.Equal(t, servers, s.stream().CachedInfo().Config.Replicas)
		})
	}
}

func TestCloseReleasesEveryoneWhoWaits(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	s.Kill(0)
	ended := make(chan error, 3)
	go func() { ended <- j.Update(s.ctx, increment("n")) }()
	go func() { ended <- j.WaitFor(s.ctx, endOf(100)) }()
	go func() { ended <- j.Replay(s.ctx, 0, func(Position, []Entry) error { return nil }) }()
	j.Close()
	for range cap(ended) {
		require.ErrorIs(t, await(s, ended), ErrClosed)
	}
	require.NoError(t, s.ctx.Err())
}

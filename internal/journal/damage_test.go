package journal

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

func (s *site) requireStops(j *Journal, message string) {
	s.t.Helper()
	await(s, j.Done())
	require.ErrorContains(s.t, j.Err(), message)
	require.ErrorContains(s.t, j.Update(s.ctx, increment("n")), message)
}

func (s *site) requireNoStart(message string) {
	s.t.Helper()
	_, err := s.tryOpen()
	require.ErrorContains(s.t, err, message)
}

// backUp returns a function that puts a folder of the server's back as it is now. The server is
// down after that.
func (s *site) backUp(folder string) (restore func()) {
	saved := s.t.TempDir()
	s.Kill(0)
	require.NoError(s.t, os.CopyFS(saved, os.DirFS(folder)))
	s.Restart(0)
	return func() {
		s.Kill(0)
		require.NoError(s.t, os.RemoveAll(folder))
		require.NoError(s.t, os.CopyFS(folder, os.DirFS(saved)))
	}
}

func (s *site) streamFolder() string { return s.Dir(0) + "/jetstream/$G/streams/" + Stream }

func TestAStartNeedsNothingFromBeforeTheSnapshot(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	s.put(j, "early", 1)
	s.put(j, "deleted", 1)
	s.snapshot(j)
	s.commit(j, func(tx *Tx) { numbers.Delete(tx, "deleted") })
	cut := s.snapshot(j)
	s.put(j, "late", 2)
	require.NoError(t, j.Sync(s.ctx))
	s.cutThrough(cut)

	for _, started := range []*Journal{s.open(), s.open(numbers)} {
		require.Equal(t, map[string]int64{"early": 1, "late": 2}, s.current(started))
		require.Equal(t, numbers.Version(j, "early"), numbers.Version(started, "early"))
	}
}

func TestAGapStopsAStart(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	s.put(j, "n", 1)
	s.put(j, "n", 2)
	s.cutThrough(2)
	s.requireNoStart("the journal lacks messages 1 to 2; start this process again")
}

func TestAGapStopsAReaderThatFellBehind(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	s.put(j, "n", 1)
	s.put(j, "n", 2)
	err := j.stream.replay(s.ctx, 0, func(reached Position, _ []Entry) error {
		if reached == endOf(1) {
			// Too much for the reader to have been sent ahead.
			for range 600 {
				require.NoError(t, j.Sync(s.ctx))
			}
			s.cutThrough(600)
		}
		return nil
	})
	require.ErrorContains(t, err, " to 600; start this process again to load a newer snapshot")
}

func TestAReplacedStreamStopsItsReaders(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	old := s.open()
	s.put(old, "old", 1)
	require.NoError(t, s.connect().JetStream.DeleteStream(s.ctx, Stream))
	go func() { _ = old.Update(s.ctx, increment("stray")) }()
	replacement := s.open()

	s.requireStops(old, "NATS now holds another journal")
	require.Empty(t, s.current(replacement))
}

func TestALostStreamIsNotTakenForANewInstallation(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	s.snapshot(j)
	j.Close()
	require.NoError(t, s.connect().JetStream.DeleteStream(s.ctx, Stream))
	s.requireNoStart("the journal ends at message 0, but a snapshot shows that it reached 1: NATS has lost data; restore")
}

func TestAStreamCutShortStopsAStartAndAWriter(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	restore := s.backUp(s.streamFolder())
	for value := range int64(5) {
		s.put(j, "n", value)
	}
	s.snapshot(j)
	restore()
	s.Restart(0)

	// Were a refused start to write, enough of them would hide the loss.
	for range 10 {
		s.requireNoStart("the journal ends at message 1, but a snapshot shows that it reached")
	}
	require.Error(t, j.Update(s.ctx, increment("n")))
	s.requireStops(j, "NATS has lost data; restore its data from a backup")
}

func TestAStartWaitsForAServerThatLags(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	lag := s.backUp(s.streamFolder())
	s.put(j, "n", 5)
	s.snapshot(j)
	j.Close()
	catchUp := s.backUp(s.streamFolder())
	lag()
	s.Restart(0)

	b, opened := s.connect(), make(chan error, 1)
	b.Replicas = 2
	replicated, err := openStream(s.ctx, b, quiet, configOf("unused"))
	require.NoError(t, err)
	require.Equal(t, 1, replicated.copies, "the flag counts only for a new stream")
	b.Replicas, replicated.copies = 1, 3
	go func() {
		var err error
		j, err = replicated.open(s.ctx, Options{Log: quiet})
		opened <- err
	}()
	s.eventually("it has asked many times", func() bool { return len(opened) > 0 || b.Conn.Stats().OutMsgs > 40 })
	require.Empty(t, opened)
	catchUp()
	s.Restart(0)
	require.NoError(t, await(s, opened))
	defer j.Close()
	require.Equal(t, map[string]int64{"n": 5}, s.current(j))
}

func TestAStreamCutShortAndWrittenAgainStopsAnIdleReader(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	writer := s.open()
	restore := s.backUp(s.streamFolder())
	idle := s.open()
	s.put(writer, "lost", 1)
	require.NoError(t, idle.WaitFor(s.ctx, writer.Position()))
	writer.Close()
	restore()
	s.Restart(0)

	newcomer := s.open()
	for range idle.Position().Sequence() {
		s.put(newcomer, "other", 1)
	}
	s.requireStops(idle, "is no longer the one that this process read: NATS has lost data")
}

func TestAMessageThatCannotBeUnderstoodStopsEveryReader(t *testing.T) {
	t.Parallel()
	newer, err := proto.Marshal(&storev1.Batch{Format: format + 1})
	require.NoError(t, err)
	for message, data := range map[string][]byte{
		`message 2 of the journal has format "2", and this release reads format 1; run the release that wrote it`: newer,
		"message 2 of the journal cannot be read": {0xff},
	} {
		s := newSite(t, 1)
		j := s.open()
		_, err = s.connect().JetStream.Publish(s.ctx, subjectOf(j.ID()), data)
		require.NoError(t, err)
		s.requireStops(j, message)
		s.requireNoStart(message)
	}
}

func TestAStreamOfANewerFormatStopsAStart(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.open().Close()
	config := s.stream().CachedInfo().Config
	config.Metadata[formatField] = "2"
	_, err := s.connect().JetStream.UpdateStream(s.ctx, config)
	require.NoError(t, err)
	s.requireNoStart(`the journal has format "2", and this release reads format 1`)
	require.EqualValues(t, 1, s.stream().CachedInfo().State.LastSeq, "nothing more is written")
}

func TestALargeBatchOfANewerFormatStopsEveryReader(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	pointer, err := j.stream.encode(s.ctx, &storev1.Batch{Format: format + 1, Writer: "newer", Number: 1, Transactions: []*storev1.Transaction{
		{Writes: []*storev1.Write{{Value: make([]byte, maxMessage)}}},
	}})
	require.NoError(t, err)
	_, err = j.stream.publish(s.ctx, pointer)
	require.NoError(t, err)
	s.requireStops(j, `message 2 of the journal has format "2"`)
}

func TestAWrongSnapshotStopsAStart(t *testing.T) {
	t.Parallel()
	for message, spoil := range map[string]func(*storev1.SnapshotHeader){
		`the snapshot has format "2"`:       func(h *storev1.SnapshotHeader) { h.Format++ },
		"it belongs to another journal":     func(h *storev1.SnapshotHeader) { h.Journal = "other" },
		"its records do not match its hash": func(h *storev1.SnapshotHeader) { h.Hash++ },
		"it ends before its last record":    func(h *storev1.SnapshotHeader) { h.Records++ },
	} {
		s := newSite(t, 1)
		j := s.open()
		s.put(j, "n", 1)
		j.Close()
		header, records := j.state.export(j.ID())
		spoil(header)
		_, err := j.stream.putSnapshot(s.ctx, disk.NewWork, header, records)
		require.NoError(t, err)
		s.requireNoStart(message)
		require.Equal(t, header.Sequence, s.stream().CachedInfo().State.LastSeq, "nothing more is written")
	}
}

func TestAReaderThatDisagreesWithASnapshotStops(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	sound, astray := s.open(), s.open(numbers)
	astray.mu.Lock()
	astray.state.insert(key{"number", "imagined"}, nil, 1, 1)
	astray.mu.Unlock()
	s.put(sound, "n", 1)
	s.snapshot(sound)

	s.requireStops(astray, "this process disagrees with the snapshot at message 3")
	require.Equal(t, s.current(sound), s.current(s.open()))
}

func TestAClosedConnectionStopsTheJournal(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	j := s.open()
	j.stream.bus.Close()
	s.requireStops(j, "the connection to NATS is closed for good")
}

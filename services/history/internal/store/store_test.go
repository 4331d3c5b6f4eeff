package store

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestOpeningRemovesOnlyHistorysOtherFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "[odd]")
	s, err := Open(dir, "own")
	require.NoError(t, err)
	require.NoError(t, s.Write(t.Context(), Batch{Reached: 7}))
	plant := func(names ...string) {
		for _, name := range names {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		}
	}
	others := []string{"history-1-own-restored.db", "history-1-own-restored.db-wal", "history-1-own-restored.db-shm", "history-2-own.db"}
	unrelated := []string{"history-1-own-restored.db.copy", "history-1-another.db", "notes.db"}
	plant(slices.Concat(others, unrelated)...)
	_, err = Open(dir, "own-restored")
	require.ErrorContains(t, err, "another history service")
	require.NoError(t, s.Close())

	s, err = Open(dir, "own")
	require.NoError(t, err)
	defer s.Close()
	position, err := s.Position(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 7, position)
	for _, name := range others {
		assert.NoFileExists(t, filepath.Join(dir, name))
	}
	for _, name := range append(unrelated, "history-1-own.db") {
		assert.FileExists(t, filepath.Join(dir, name))
	}
}

// Each round stores 1,000 jobs as pending, and then as successful.
func BenchmarkWrite(b *testing.B) {
	s, err := Open(b.TempDir(), "test")
	require.NoError(b, err)
	defer s.Close()
	const jobs = 1000
	for first := int64(1); b.Loop(); first += jobs {
		for _, status := range []job.Status{job.Pending, job.Successful} {
			batch := Batch{Jobs: map[int64]JobRow{}}
			for id := first; id < first+jobs; id++ {
				data, err := proto.Marshal(&storev1.Job{Id: id, Kind: outlastv1.JobKind_job, Status: status, Organization: "o", Template: "t", Finished: timestamppb.Now()})
				require.NoError(b, err)
				batch.Jobs[id] = JobRow{Record: data, Created: journal.Position(id)}
			}
			require.NoError(b, s.Write(b.Context(), batch))
		}
	}
}

func TestANewConnectionReadsBesideAWrite(t *testing.T) {
	s, err := Open(t.TempDir(), "journal")
	require.NoError(t, err)
	defer s.Close()
	writing, err := s.db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	defer func() { _ = writing.Rollback() }()
	_, err = writing.Exec(`UPDATE progress SET position = 7`)
	require.NoError(t, err)

	position, err := s.Position(t.Context())
	require.NoError(t, err, "a reader that takes the write lock also makes writes fail")
	assert.Zero(t, position)
	var vacuum, mode string
	require.NoError(t, s.db.QueryRow(`SELECT * FROM pragma_auto_vacuum, pragma_journal_mode`).Scan(&vacuum, &mode))
	assert.Equal(t, []string{"2", "wal"}, []string{vacuum, mode}, "incremental")
}

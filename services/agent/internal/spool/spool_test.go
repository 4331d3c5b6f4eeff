package spool

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// spooled returns a started spool with a frame for each text, and the file's size after each.
func spooled(t *testing.T, texts ...string) (s *Spool, dir Dir, sizes []int) {
	dir = Dir(filepath.Join(t.TempDir(), "attempt"))
	s, err := Create(dir, &storev1.SpoolOpening{Nonce: "nonce"})
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	require.NoError(t, s.MarkPrepared("/one"))
	require.NoError(t, s.MarkPrepared("/two"))
	require.NoError(t, s.MarkStarted(&storev1.SpoolStart{Supervisor: "name"}))
	for _, text := range texts {
		require.NoError(t, s.Add(&storev1.Frame{Stdout: []byte(text)}))
		require.NoError(t, s.Save())
		size, err := s.Size()
		require.NoError(t, err)
		sizes = append(sizes, int(size))
	}
	return s, dir, sizes
}

func read(t *testing.T, s *Spool, from Cursor, limit int) (Batch, []string) {
	batch, err := s.Read(from, limit)
	require.NoError(t, err)
	texts := []string{}
	for _, frame := range batch.Frames {
		texts = append(texts, string(frame.GetStdout()))
	}
	return batch, texts
}

func TestHead(t *testing.T) {
	s, _, _ := spooled(t, "a")
	head, err := s.Head()
	require.NoError(t, err)
	assert.Equal(t, "nonce", head.Opening.GetNonce())
	assert.Equal(t, []string{"/one", "/two"}, head.Scratch)
	assert.Equal(t, "name", head.Start.GetSupervisor())
}

func TestDamageAtAnyByteLeavesExactlyTheFramesBeforeIt(t *testing.T) {
	texts := []string{"first\n", "", "\x00\xff", "last"}
	s, dir, sizes := spooled(t, texts...)
	whole, err := os.ReadFile(dir.Spool())
	require.NoError(t, err)
	for at := range whole {
		intact := 0
		for sizes[intact] <= at {
			intact++
		}
		flipped := append([]byte{}, whole...)
		flipped[at] ^= 0x10
		for _, damaged := range [][]byte{whole[:at], flipped} {
			require.NoError(t, os.WriteFile(dir.Spool(), damaged, 0o600))
			survey, err := s.Survey()
			require.NoError(t, err)
			require.NoError(t, s.Cut(survey.End))
			require.NoError(t, s.Add(&storev1.Frame{Stdout: []byte("added")}))
			require.NoError(t, s.Save())
			_, got := read(t, s, Cursor{}, 1<<20)
			require.Equal(t, append(texts[:intact:intact], "added"), got, "byte %d", at)
		}
	}
}

func TestNumbersAreTheSameFromAnyCursor(t *testing.T) {
	texts := []string{"1", "2", "3", "4"}
	s, _, _ := spooled(t, texts...)
	for from := range int64(6) {
		known, err := s.Skip(Cursor{}, from)
		require.NoError(t, err)
		for to := range int64(6) {
			cursor, err := s.Skip(known, to)
			require.NoError(t, err)
			require.Equal(t, min(to, 4), cursor.Frames)
			_, got := read(t, s, cursor, 1<<20)
			require.Equal(t, texts[cursor.Frames:], got)
		}
	}
}

func TestReadStopsAtItsLimitButNeverEmptyHanded(t *testing.T) {
	s, _, _ := spooled(t, "1", "2", strings.Repeat("3", 100))
	batch, got := read(t, s, Cursor{}, 50)
	assert.Equal(t, []string{"1", "2"}, got)
	assert.True(t, batch.Full)
	batch, got = read(t, s, batch.Next, 50)
	assert.Len(t, got, 1)
	assert.False(t, batch.Full)
}

func TestAnyExplanationFitsInAFrame(t *testing.T) {
	s, _, _ := spooled(t)
	require.NoError(t, s.Add(&storev1.Frame{Ending: &storev1.Ending{Explanation: "a" + strings.Repeat("é", MaxFrame), Notes: []string{"\xff"}}}))
	require.NoError(t, s.Save())
	batch, _ := read(t, s, Cursor{}, 1)
	assert.Less(t, len(batch.Ending().GetExplanation()), 5<<10)
	assert.Equal(t, []string{"\uFFFD"}, batch.Ending().GetNotes())
}

package cache

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func digestOf(t *testing.T, content string) string {
	digest, err := Digest(strings.NewReader(content))
	require.NoError(t, err)
	return digest
}

// use reads content through the cache, and reports whether it had to be downloaded.
func use(t *testing.T, c *Cache, content string) (downloaded bool) {
	file, err := c.Open(t.Context(), digestOf(t, content), func(w io.Writer) error {
		downloaded = true
		_, err := io.WriteString(w, content)
		return err
	})
	require.NoError(t, err)
	defer file.Close()
	got, err := io.ReadAll(file)
	require.NoError(t, err)
	require.Equal(t, content, string(got))
	return downloaded
}

func open(t *testing.T, dir string) *Cache {
	c, err := New(dir, 8)
	require.NoError(t, err)
	return c
}

func TestLeastRecentlyUsedGoesFirst(t *testing.T) {
	dir := t.TempDir()
	c := open(t, dir)
	var downloads []string
	for _, content := range []string{"aaaa", "bbbb", "aaaa", "cccc", "aaaa", "bbbb"} {
		if use(t, c, content) {
			downloads = append(downloads, content)
		}
	}
	assert.Equal(t, []string{"aaaa", "bbbb", "cccc", "bbbb"}, downloads)

	use(t, open(t, dir), "larger than the whole cache")
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, files)
}

func TestFilesOfAnEarlierRunAreChecked(t *testing.T) {
	dir := t.TempDir()
	use(t, open(t, dir), "aaaa")
	assert.False(t, use(t, open(t, dir), "aaaa"))
	require.NoError(t, os.Truncate(filepath.Join(dir, strings.TrimPrefix(digestOf(t, "aaaa"), digestPrefix)), 2))
	assert.True(t, use(t, open(t, dir), "aaaa"))
}

func TestFailedDownloadIsNotKept(t *testing.T) {
	c := open(t, t.TempDir())
	cut := errors.New("connection lost")
	for result, want := range map[error]error{cut: cut, nil: errMismatch} {
		_, err := c.Open(t.Context(), digestOf(t, "aaaa"), func(w io.Writer) error {
			_, err := io.WriteString(w, "aa")
			return errors.Join(err, result)
		})
		assert.ErrorIs(t, err, want)
	}
	assert.True(t, use(t, c, "aaaa"))
}

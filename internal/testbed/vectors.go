package testbed

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var vectorFiles = []string{"capacity.jsonl", "scheduling.jsonl", "workflow-runs.jsonl"}

// Vectors returns the lines of a file of AWX's answers, from the folder OUTLAST_VECTORS or else from
// testdata. That folder may hold only some of the files, but must hold one.
func Vectors(t *testing.T, name string) (lines [][]byte) {
	t.Helper()
	given := os.Getenv("OUTLAST_VECTORS")
	dir := cmp.Or(given, "testdata")
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	if given != "" && !has(name) && slices.ContainsFunc(vectorFiles, has) {
		t.Skipf("OUTLAST_VECTORS has other vectors, but no %s", name)
	}
	data, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err, "OUTLAST_VECTORS must be the absolute path of a folder with any of %v", vectorFiles)
	for line := range bytes.Lines(data) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			lines = append(lines, line)
		}
	}
	require.NotEmpty(t, lines, "%s has no vectors", name)
	return lines
}

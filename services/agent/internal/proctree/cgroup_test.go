//go:build linux

package proctree

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// A plain folder will do: all that the two share is mkdir, flock and rmdir.
func TestASweepTakesNoCgroupThatIsBeingMade(t *testing.T) {
	parent, tries := t.TempDir(), 0
	dir, err := newCgroupIn(parent, "new", func(path string) (*os.File, error) {
		switch tries++; tries {
		case 1: // before it is opened
			sweep(parent)
		case 2: // after it is opened, and before it is locked
			defer sweep(parent)
			return os.Open(path)
		}
		return lockCgroup(path)
	})
	require.NoError(t, err)
	defer dir.Close()
	sweep(parent)
	require.DirExists(t, dir.Name())
}

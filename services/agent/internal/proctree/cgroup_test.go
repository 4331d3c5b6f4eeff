//go:build linux

package proctree

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A plain folder will do: all that the two share is mkdir, flock and rmdir.
func TestASweepTakesNoCgroupThatIsBeingMade(t *testing.T) {
	parent := t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	defer stop()
	sweeper.Go(func() {
		for ctx.Err() == nil {
			sweep(parent)
		}
	})
	for i := range 3000 {
		dir, err := newCgroupIn(parent, fmt.Sprint(i))
		require.NoError(t, err)
		require.DirExists(t, dir.Name())
		require.NoError(t, dir.Close())
	}
}

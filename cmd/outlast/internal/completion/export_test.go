package completion

import (
	"testing"
	"time"
)

// SetPatience holds until the test ends.
func SetPatience(t *testing.T, d time.Duration) {
	before := patience
	patience = d
	t.Cleanup(func() { patience = before })
}

// ArgumentValues is keyed by commands' names, which only a test can check.
var ArgumentValues = argumentValues

package definition

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRetentionNeedsAUnitThatCannotBeMistaken(t *testing.T) {
	for text, want := range map[string]time.Duration{"": 0, "90d": 90 * 24 * time.Hour, "12 H": 12 * time.Hour, "5s": 5 * time.Second} {
		got, err := Retention(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"90", "3m", "0d", "-1d", "1.5d", "d", "90 days", "999999d", "é"} {
		_, err := Retention(text)
		assert.ErrorContains(t, err, "such as 90d", text)
	}
}

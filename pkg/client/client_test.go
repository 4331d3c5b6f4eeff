package client

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheTokenMayComeFromAFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	t.Setenv("OUTLAST_SERVER", "http://outlast.example")
	t.Setenv("OUTLAST_CA_CERT", "")
	t.Setenv("OUTLAST_TOKEN", "")
	t.Setenv("OUTLAST_TOKEN_FILE", file)
	_, err := FromEnvironment()
	assert.ErrorContains(t, err, "OUTLAST_TOKEN_FILE: open "+file)

	require.NoError(t, os.WriteFile(file, []byte("\r\n"), 0o600))
	_, err = FromEnvironment()
	assert.ErrorContains(t, err, file+" is empty")

	require.NoError(t, os.WriteFile(file, []byte("\uFEFFsaved\r\n"), 0o600))
	for variable, want := range map[string]string{"": "saved", "given": "given"} {
		t.Setenv("OUTLAST_TOKEN", variable)
		config, err := FromEnvironment()
		require.NoError(t, err)
		assert.Equal(t, want, config.Token)
	}
}

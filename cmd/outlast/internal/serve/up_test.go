package serve

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
)

func TestUpWarnsOfFlagsThatItSeemsToHaveLost(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	dir, address := t.TempDir(), listener.Addr().String()
	warnings := func(f upFlags) string {
		var out strings.Builder
		f.door.Listener = listener
		f.warnOfChanges(&out, dir)
		return out.String()
	}
	wasAt := func(url string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, connect.ServerFile), []byte(url+"\n"), 0o600))
	}
	assert.Empty(t, warnings(upFlags{listen: address}), "at the first start")

	wasAt("http://" + address)
	assert.Empty(t, warnings(upFlags{listen: address, noAgent: true}))
	assert.Contains(t, warnings(upFlags{listen: address}), "give --no-agent")
	require.NoError(t, os.Mkdir(filepath.Join(dir, agentFolder), 0o700))
	assert.Empty(t, warnings(upFlags{listen: address}))

	wasAt("https://outlast.example:7711")
	assert.Contains(t, warnings(upFlags{listen: address}), "was last at https://outlast.example:7711")
	assert.Empty(t, warnings(upFlags{listen: "127.0.0.1:0"}), "any port was asked for")
}

package bus

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

func TestAConnectionLeavesAServerThatIsCutOffFromItsCluster(t *testing.T) {
	t.Parallel()
	nowhere := fmt.Sprint("127.0.0.1:", natsproc.ReservePort(t))
	servers := natsproc.StartVia(t, 3, func(from, to int, address string) string {
		if from == 0 || to == 0 {
			return nowhere
		}
		return address
	})
	// A connection picks its first server at random.
	for {
		b, err := Connect(servers.URL(), 3, quiet)
		require.NoError(t, err)
		t.Cleanup(b.Close)
		if b.Conn.ConnectedServerName() == "0" {
			require.Eventually(t, b.reachesClusterLeader, 2*time.Minute, 100*time.Millisecond)
			require.NotEqual(t, "0", b.Conn.ConnectedServerName())
			return
		}
	}
}

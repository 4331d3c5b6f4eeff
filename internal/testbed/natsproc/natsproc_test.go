package natsproc

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/bus"
)

func TestMain(m *testing.M) {
	Main()
	m.Run()
}

func TestServersComeBackWithTheirPortsAndStreams(t *testing.T) {
	for _, servers := range []int{1, 3} {
		t.Run(fmt.Sprint(servers), func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			log := slog.New(slog.DiscardHandler)
			cluster := Start(t, servers)
			b, err := bus.Connect(cluster.URL(), servers, log)
			require.NoError(t, err)
			defer b.Close()
			_, err = b.Stream(ctx, jetstream.StreamConfig{Name: "KEPT", Description: "first"})
			require.NoError(t, err)

			for i := range servers {
				cluster.Kill(i)
			}
			_, err = bus.Connect(cluster.URL(), servers, log)
			require.Error(t, err)
			for i := range servers {
				cluster.Restart(i)
			}

			stream, err := b.Stream(ctx, jetstream.StreamConfig{Name: "KEPT", Description: "second"})
			require.NoError(t, err)
			require.Equal(t, "first", stream.CachedInfo().Config.Description)
			require.Equal(t, servers, stream.CachedInfo().Config.Replicas)
		})
	}
}

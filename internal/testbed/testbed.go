// Package testbed runs services for their tests, in the test's process and on a real NATS server.
package testbed

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"
	"google.golang.org/grpc"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/service"
)

// Bed is a running process, with a journal that keeps every table.
type Bed struct {
	Bus     *bus.Bus
	Journal *journal.Journal
	Network Network
}

// Network stands in for a gateway.
type Network struct{ *rpc.Network }

// Conn returns a connection whose calls are a superuser's, unless their context has other rights.
func (n Network) Conn(service cluster.Service) grpc.ClientConnInterface {
	return superuserConn{n.Network.Conn(service)}
}

type superuserConn struct{ conn grpc.ClientConnInterface }

func (c superuserConn) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	return c.conn.Invoke(withRights(ctx), method, request, response, options...)
}

func (c superuserConn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.conn.NewStream(withRights(ctx), desc, method, options...)
}

func withRights(ctx context.Context) context.Context {
	if access.Of(ctx) == access.Nobody {
		return access.With(ctx, access.Superuser)
	}
	return ctx
}

// Start runs some services' modules, and any other options, until the test ends.
func Start(t testing.TB, options ...fx.Option) *Bed {
	t.Helper()
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	server, err := bus.StartServer(t.TempDir(), log)
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	bed := &Bed{}
	bed.Bus, err = server.Connect()
	require.NoError(t, err)
	t.Cleanup(bed.Bus.Close)

	keyFile := filepath.Join(t.TempDir(), "secret.key")
	require.NoError(t, os.WriteFile(keyFile, []byte(secret.NewKeyLine()), 0o600))
	app := fxtest.New(t, fx.NopLogger, fx.Supply(bed.Bus, log),
		service.Process(service.Replica{Version: "test", Weight: cluster.DefaultWeight, KeyFile: keyFile}, append(options, service.Module("test", nil))...),
		fx.Populate(&bed.Journal, &bed.Network.Network))
	app.RequireStart()
	t.Cleanup(app.RequireStop)
	return bed
}

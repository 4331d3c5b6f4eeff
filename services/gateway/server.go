package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/soheilhy/cmux"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/rpc"
)

const headerTimeout = 10 * time.Second

// errStopping ends a stream wherever the stop meets it. CANCELED would tell its caller not to try again.
var errStopping = status.Error(codes.Unavailable, "the gateway is stopping; try again")

// needed are the services without which some job or call would get nowhere.
var needed = []cluster.Service{
	cluster.Catalog, cluster.History, cluster.DependencyManager, cluster.TaskManager,
	cluster.WorkflowManager, cluster.Placement, cluster.EventIngest, cluster.Reaper,
}

var everyService = append([]cluster.Service{cluster.Gateway}, needed...)

type server struct {
	config  Config
	door    door
	metrics *publicMetrics
	bus     *bus.Bus
	journal *journal.Journal
	members *cluster.Membership
	log     *slog.Logger
}

func newServer(config Config, d door, m *publicMetrics, b *bus.Bus, j *journal.Journal, members *cluster.Membership, log *slog.Logger) *server {
	return &server{config, d, m, b, j, members, log}
}

// serve tells gRPC from REST by how a connection begins, so that each has its own, faster, server.
func (s *server) serve(ctx context.Context) error {
	life, end := context.WithCancel(context.Background())
	defer end()
	handler, err := s.httpHandler(life)
	if err != nil {
		return err
	}
	checks := health.NewServer()
	grpcServer := newGRPCServer(life, s.door, checks)
	httpServer := &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	port := cmux.New(s.listener())
	port.SetReadTimeout(headerTimeout)
	grpcListener, httpListener := port.Match(cmux.HTTP2()), port.Match(cmux.Any())

	// Each of the three ends when the listener does, and port says why.
	failed := make(chan error, 1)
	go func() { _ = grpcServer.Serve(grpcListener) }()
	go func() { _ = httpServer.Serve(httpListener) }()
	go func() { failed <- port.Serve() }()
	select {
	case <-ctx.Done():
	case err := <-failed:
		return fmt.Errorf("listen on %s: %w", s.config.Listener.Addr(), err)
	}

	checks.Shutdown()
	time.Sleep(s.config.StopDelay)
	end()
	port.Close()
	var stopping sync.WaitGroup
	stopping.Go(func() { rpc.StopServer(grpcServer, rpc.StopGrace) })
	grace, cancel := context.WithTimeout(context.Background(), rpc.StopGrace)
	defer cancel()
	if httpServer.Shutdown(grace) != nil {
		_ = httpServer.Close()
	}
	stopping.Wait()
	return nil
}

func (s *server) listener() net.Listener {
	if s.config.Certificate == nil {
		return s.config.Listener
	}
	config := s.config.Certificate.Config()
	// A gRPC client offers only h2. Any other must get HTTP/1.1, or it would be taken for one.
	config.NextProtos = []string{"http/1.1", "h2"}
	return tls.NewListener(s.config.Listener, config)
}

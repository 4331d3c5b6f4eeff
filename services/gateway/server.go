package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/soheilhy/cmux"
	"google.golang.org/grpc/health"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/disk"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/services/gateway/internal/awxapi"
	"github.com/outlast-run/outlast/services/gateway/internal/console"
)

const headerTimeout = 10 * time.Second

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

// httpHandler ends a request that follows output with life.
func (s *server) httpHandler(life context.Context) (http.Handler, error) {
	rest, err := newRESTHandler(s.door)
	mux := http.NewServeMux()
	mux.Handle("/", guarded(rest, s.admitAccount))
	console.Route(mux)
	mux.Handle("/api/", awxapi.New(s.door, s.admitAccount, s.config.Certificate != nil))
	s.routeLogins(mux, rest)
	s.routeWebhooks(mux)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.writeReadiness)
	mux.Handle("GET /metrics", s.forAuditors(promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{})))
	mux.Handle("GET /debug/pprof/", s.forAuditors(http.HandlerFunc(pprof.Index)))
	mux.Handle("GET /debug/pprof/profile", s.forAuditors(http.HandlerFunc(pprof.Profile)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A job's output must never be taken for a page.
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if s.members.Own().Stopping {
			// Closing an idle connection would race with its next request.
			w.Header().Set("Connection", "close")
		}
		if r.URL.Query().Has("follow") {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(life, cancel)()
			r = r.WithContext(ctx)
		}
		mux.ServeHTTP(w, r)
	}), err
}

func (s *server) writeReadiness(w http.ResponseWriter, r *http.Request) {
	if s.members.Own().Stopping {
		http.Error(w, "stopping", http.StatusServiceUnavailable)
		return
	}
	var missing []string
	if !s.bus.Conn.IsConnected() {
		missing = append(missing, "NATS")
	}
	for _, service := range needed {
		if replicas, _ := s.members.Of(service); len(replicas) == 0 {
			missing = append(missing, string(service))
		}
	}
	if len(missing) > 0 {
		http.Error(w, "waiting for "+strings.Join(missing, ", "), http.StatusServiceUnavailable)
		return
	}
	// Neither answer gives the path or the numbers, as this page needs no token.
	switch {
	case s.bus.Stalled() != nil:
		http.Error(w, "waiting for room: NATS can store nothing", http.StatusServiceUnavailable)
	case s.bus.CheckRoom(r.Context(), disk.NewWork) != nil:
		// A load balancer must still send cancels, reads and agents here.
		fmt.Fprintln(w, "ready, but refusing new work: NATS is short of room")
	default:
		fmt.Fprintln(w, "ready")
	}
}

// admitAccount refuses all but accounts before any of the request is read. Their roles are checked when it is passed on.
func (s *server) admitAccount(ctx context.Context) error {
	who, err := authenticate(ctx, s.journal)
	if err == nil && who.bounds != nil {
		return who.bounds.refusal
	}
	return err
}

func (s *server) forAuditors(next http.Handler) http.Handler {
	return guarded(next, func(ctx context.Context) error {
		who, err := s.door.identify(ctx)
		if err != nil {
			return err
		}
		return who.checkIn(auditors, "read metrics and profiles")
	})
}

func guarded(next http.Handler, admit func(context.Context) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := admit(withAuthorization(r.Context(), r.Header.Values("Authorization"))); err != nil {
			refuse(w, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

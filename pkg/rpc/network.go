package rpc

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/test/bufconn"

	"github.com/outlast-run/outlast/pkg/cluster"
)

// windowBytes is fixed, which spares each call the pings that would tune it.
const windowBytes = 4 << 20

// Network is a process's gRPC servers, and its connections to the other services.
type Network struct {
	members *cluster.Membership
	key     Key
	log     *slog.Logger
	// listener, if there is one, serves the process's only service.
	listener net.Listener
	// life ends when the servers begin to stop.
	life context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	servers map[cluster.Service]*server
	peers   map[cluster.Service]*peer
}

type server struct {
	*grpc.Server
	listener net.Listener
}

// NewNetwork serves one service on listener or, if that is nil, all of them in memory.
func NewNetwork(members *cluster.Membership, key Key, listener net.Listener, log *slog.Logger) *Network {
	n := &Network{
		members: members, key: key, listener: listener, log: log,
		servers: map[cluster.Service]*server{}, peers: map[cluster.Service]*peer{},
	}
	n.life, n.stop = context.WithCancel(context.Background())
	return n
}

// Server returns where a service registers what it serves. Call it before Start.
func (n *Network) Server(service cluster.Service) grpc.ServiceRegistrar { return n.server(service) }

func (n *Network) server(service cluster.Service) *server {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.servers[service] == nil {
		s := &server{listener: n.listener, Server: grpc.NewServer(append(ServerOptions(),
			grpc.UnaryInterceptor(n.serveCall), grpc.StreamInterceptor(n.serveStream))...)}
		if s.listener == nil {
			s.listener = bufconn.Listen(128 << 10)
		}
		checks := health.NewServer()
		checks.SetServingStatus(string(service), healthv1.HealthCheckResponse_SERVING)
		healthv1.RegisterHealthServer(s, checks)
		reflection.Register(s)
		n.servers[service] = s
	}
	return n.servers[service]
}

// ServerOptions are the settings of every gRPC server of Outlast.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.MaxRecvMsgSize(MaxMessageBytes),
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(4 * windowBytes),
		// Workers keep their grown stacks from one call to the next.
		grpc.NumStreamWorkers(32),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 20 * time.Second, Timeout: 20 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	}
}

// Start begins to serve.
func (n *Network) Start() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, s := range n.servers {
		// Serve retries passing failures, and otherwise returns only on Stop.
		go func() { _ = s.Serve(s.listener) }()
	}
}

// Stop ends the streams at once, and gives single calls a moment to finish.
func (n *Network) Stop() {
	n.stop()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, s := range n.servers {
		StopServer(s.Server)
	}
	for _, p := range n.peers {
		_ = p.conn.Close()
	}
}

// StopServer gives the calls in flight a moment to finish.
func StopServer(s *grpc.Server) {
	deadline := time.AfterFunc(2*time.Second, s.Stop)
	defer deadline.Stop()
	s.GracefulStop()
}

package rpc

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/rpc/internal/direct"
)

// windowBytes is fixed, which spares each call the pings that would tune it.
const windowBytes = 4 << 20

// maxHeaderBytes leaves room for a caller's rights, which name each definition that it has a role on.
const maxHeaderBytes = 16 << 20

// Network is a process's gRPC servers, and its connections to the other services.
type Network struct {
	members  *cluster.Membership
	key      Key
	log      *slog.Logger
	endpoint Endpoint
	observe  func(Call)
	// life ends when the servers begin to stop.
	life context.Context
	stop context.CancelFunc
	// calling ends after that, when this process makes no more calls.
	calling     context.Context
	stopCalling context.CancelFunc

	mu        sync.Mutex
	direct    map[cluster.Service]*direct.Server
	listening *listeningServer
	// servers are all of those.
	servers []server
	peers   map[cluster.Service]*peer
	// replicas is by name.
	replicas map[string]*grpc.ClientConn
}

type server interface {
	Start()
	Stop(grace time.Duration)
}

// Endpoint is how a process is reached by the others. With the zero value, it holds every service that it calls.
type Endpoint struct {
	// Listener serves its one service. A gateway serves no other process in this way.
	Listener net.Listener
	// TLS, if set, is for both ends of each connection.
	TLS *tls.Config
}

// inMemory reports whether a service is called within this process.
func (e Endpoint) inMemory(service cluster.Service) bool {
	return e.Listener == nil || service == cluster.Gateway
}

func (e Endpoint) transport() credentials.TransportCredentials {
	if e.TLS == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(e.TLS)
}

// NewNetwork serves nothing until Start.
func NewNetwork(members *cluster.Membership, key Key, endpoint Endpoint, log *slog.Logger) *Network {
	n := &Network{
		members: members, key: key, endpoint: endpoint, log: log,
		direct: map[cluster.Service]*direct.Server{}, peers: map[cluster.Service]*peer{}, replicas: map[string]*grpc.ClientConn{},
	}
	n.life, n.stop = context.WithCancel(context.Background())
	n.calling, n.stopCalling = context.WithCancel(context.Background())
	return n
}

// Server returns where a service registers what it serves. Call it before Start.
func (n *Network) Server(service cluster.Service) grpc.ServiceRegistrar {
	if n.endpoint.inMemory(service) {
		return n.directServer(service)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listening == nil {
		n.listening = n.newListeningServer(service)
		n.servers = append(n.servers, n.listening)
	}
	return n.listening
}

func (n *Network) directServer(service cluster.Service) *direct.Server {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.direct[service] == nil {
		n.direct[service] = direct.NewServer(n.serveCall, n.serveStream)
		n.servers = append(n.servers, n.direct[service])
	}
	return n.direct[service]
}

// listeningServer serves the other processes.
type listeningServer struct {
	*grpc.Server
	listener net.Listener
}

func (n *Network) newListeningServer(service cluster.Service) *listeningServer {
	s := grpc.NewServer(append(ServerOptions(), grpc.Creds(n.endpoint.transport()), grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ChainUnaryInterceptor(n.serveCall, n.admitCall), grpc.ChainStreamInterceptor(n.serveStream, n.admitStream))...)
	checks := health.NewServer()
	checks.SetServingStatus(string(service), healthv1.HealthCheckResponse_SERVING)
	healthv1.RegisterHealthServer(s, checks)
	reflection.Register(s)
	return &listeningServer{s, n.endpoint.Listener}
}

func (s *listeningServer) Start() {
	// Serve retries passing failures, and otherwise returns only on Stop.
	go func() { _ = s.Serve(s.listener) }()
}

func (s *listeningServer) Stop(grace time.Duration) { StopServer(s.Server, grace) }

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
		s.Start()
	}
}

// StopServing ends the endless streams at once, and lets other calls finish. Those may still make calls.
func (n *Network) StopServing() {
	n.stop()
	n.mu.Lock()
	servers := slices.Clone(n.servers)
	n.mu.Unlock()
	var stopping sync.WaitGroup
	for _, s := range servers {
		stopping.Go(func() { s.Stop(StopGrace) })
	}
	stopping.Wait()
}

// Stop is StopServing, and then ends this process's own calls.
func (n *Network) Stop() {
	n.StopServing()
	n.stopCalling()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.peers {
		_ = p.conn.Close()
	}
}

// StopGrace is how long a server that stops lets its calls run on.
const StopGrace = 6 * time.Second

// StopServer takes no new call, and lets those in flight finish.
func StopServer(s *grpc.Server, grace time.Duration) {
	deadline := time.AfterFunc(grace, s.Stop)
	defer deadline.Stop()
	s.GracefulStop()
}

package rpc

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/attributes"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/cluster"
)

func (n *Network) dialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithTransportCredentials(n.endpoint.transport()),
		grpc.WithPerRPCCredentials(n.key),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessageBytes)),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(4 * windowBytes),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, MaxDelay: 250 * time.Millisecond},
			MinConnectTimeout: 5 * time.Second,
		}),
	}
}

// Replica returns a connection to one live replica. It is kept for as long as that is heard of.
func (n *Network) Replica(service cluster.Service, name string) (grpc.ClientConnInterface, error) {
	p, named := &peer{service: service, members: n.members}, func(member cluster.Member) bool { return member.Replica == name }
	members, _ := p.replicas()
	i := slices.IndexFunc(members, named)
	if i < 0 {
		return nil, status.Errorf(codes.Unavailable, "replica %s is not heard of", name)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if conn := n.replicas[name]; conn != nil {
		return conn, nil
	}
	conn, err := grpc.NewClient("passthrough:///"+members[i].Address, append(n.dialOptions(), grpc.WithContextDialer(p.dial), p.balancing("round_robin"))...)
	if err != nil {
		return nil, err
	}
	n.replicas[name] = conn
	go func() {
		p.awaitAbsence(n.calling, named)
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.replicas, name)
		// By then dial has failed the calls in flight as UNAVAILABLE. Closing would make them CANCELED.
		time.AfterFunc(partingTime, func() { _ = conn.Close() })
	}()
	return conn, nil
}

// Conn returns a connection whose calls spread over the live replicas of a service.
func (n *Network) Conn(service cluster.Service) grpc.ClientConnInterface {
	if n.endpoint.inMemory(service) {
		return n.directServer(service)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.peers[service] != nil {
		return n.peers[service]
	}
	p := &peer{service: service, members: n.members}
	conn, err := grpc.NewClient(p.Scheme()+":///"+string(service), append(n.dialOptions(), grpc.WithResolvers(p), grpc.WithContextDialer(p.dial), p.balancing(byShare))...)
	if err != nil {
		panic(err) // Only the options above can be wrong: nothing is dialled yet.
	}
	p.conn, n.peers[service] = conn, p
	return p
}

// peer is a connection to one service, and the resolver of that service's addresses.
type peer struct {
	service cluster.Service
	members *cluster.Membership
	conn    *grpc.ClientConn
	// shares is by address.
	shares atomic.Pointer[map[string]float64]
}

func (p *peer) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	if err := p.await(ctx); err != nil {
		return err
	}
	return p.conn.Invoke(ctx, method, request, response, options...)
}

func (p *peer) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if err := p.await(ctx); err != nil {
		return nil, err
	}
	return p.conn.NewStream(ctx, desc, method, options...)
}

// balancing calls only the processes that say they are this service. A killed replica stays announced for
// a few seconds, in which another process may get its address, and would refuse its calls for good.
func (p *peer) balancing(policy string) grpc.DialOption {
	return grpc.WithDefaultServiceConfig(fmt.Sprintf(
		`{"loadBalancingConfig": [{%q: {}}], "healthCheckConfig": {"serviceName": %q}}`, policy, p.service))
}

func (p *peer) replicas() ([]cluster.Member, <-chan struct{}) { return p.members.Of(p.service) }

func (p *peer) await(ctx context.Context) error {
	if p.conn.GetState() == connectivity.Ready {
		return nil
	}
	// gRPC would fail the call at once, for a replica that has gone, while it connects to the one that has come.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p.conn.Connect()
	for state := p.conn.GetState(); state != connectivity.Ready && p.conn.WaitForStateChange(ctx, state); {
		state = p.conn.GetState()
	}
	if members, _ := p.replicas(); len(members) == 0 {
		return status.Errorf(codes.Unavailable, "no %s is running; start one with `outlast serve %[1]s`", p.service)
	}
	return nil
}

func (p *peer) Scheme() string { return "outlast" }

func (p *peer) Build(_ resolver.Target, conn resolver.ClientConn, _ resolver.BuildOptions) (resolver.Resolver, error) {
	closed := make(addressFeed)
	go func() {
		for {
			members, changed := p.replicas()
			var state resolver.State
			shares := map[string]float64{}
			for _, replica := range cluster.Standings(members) {
				if replica.CatchingUp && replica.Share == 0 {
					continue // The picker would take it while the others connect, and the call would hang.
				}
				state.Addresses = append(state.Addresses, resolver.Address{Addr: replica.Address, Attributes: attributes.New(peerKey{}, p)})
				shares[replica.Address] += replica.Share
			}
			p.shares.Store(&shares)
			// An empty list is refused, and the next change brings a new one.
			_ = conn.UpdateState(state)
			select {
			case <-changed:
			case <-closed:
				return
			}
		}
	}()
	return closed, nil
}

// addressFeed is closed when gRPC no longer wants addresses.
type addressFeed chan struct{}

func (addressFeed) ResolveNow(resolver.ResolveNowOptions) {}
func (f addressFeed) Close()                              { close(f) }

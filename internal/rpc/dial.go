package rpc

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/outlast-run/outlast/internal/cluster"
)

// partingTime lets a replica that stops cleanly answer the calls that it has.
const partingTime = time.Second

// dial returns a connection that is closed when its replica is no longer heard of. By itself, gRPC
// would only send it no new calls. Those in flight would hang on a frozen replica until a keepalive
// failed, and on one that is cut off from NATS, and still answers pings, for as long as that lasts.
func (p *peer) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	open, closed := context.WithCancel(context.Background())
	go func() {
		p.awaitAbsence(open, func(member cluster.Member) bool { return member.Address == address })
		_ = conn.Close()
	}()
	return watchedConn{conn, closed}, nil
}

func (p *peer) awaitAbsence(ctx context.Context, meant func(cluster.Member) bool) {
	var parted <-chan time.Time
	for {
		members, changed := p.replicas()
		if slices.ContainsFunc(members, meant) {
			parted = nil
		} else if parted == nil {
			parted = time.After(partingTime)
		}
		select {
		case <-changed:
		case <-parted:
			return
		case <-ctx.Done():
			return
		}
	}
}

type watchedConn struct {
	net.Conn
	closed context.CancelFunc
}

func (c watchedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

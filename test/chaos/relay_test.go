package chaos

import (
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A link is one part's network. Its connections pass through relays on loopback, where a fault can
// cut them or hold them up.
type link struct {
	// The fault that is at work on the link holds this.
	sync.Mutex
	name string

	mu      sync.Mutex
	changed *sync.Cond
	held    [2]bool
	pipes   map[*pipe]bool
}

// A direction is one of the two ways in which bytes cross a link.
type direction int

const (
	outward direction = iota
	inward
)

type pipe struct {
	ends             [2]net.Conn
	stranded, closed bool
}

func newLink(t *testing.T, name string) *link {
	l := &link{name: name, pipes: map[*pipe]bool{}}
	l.changed = sync.NewCond(&l.mu)
	t.Cleanup(l.cut)
	return l
}

// relay returns an address that leads to the servers in turn, passing over those that refuse, as a
// load balancer does.
func (l *link) relay(t *testing.T, servers ...string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for turn := listener.Addr().(*net.TCPAddr).Port / 2; ; turn++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.connect(client, servers, turn)
		}
	}()
	return listener.Addr().String()
}

func (l *link) connect(client net.Conn, servers []string, turn int) {
	for i := range servers {
		if server, err := net.Dial("tcp", servers[(turn+i)%len(servers)]); err == nil {
			p := &pipe{ends: [2]net.Conn{client, server}}
			l.change(func() { l.pipes[p] = true })
			go l.carry(p, outward)
			l.carry(p, inward)
			return
		}
	}
	_ = client.Close()
}

func (l *link) carry(p *pipe, way direction) {
	defer l.change(func() { l.close(p) })
	buffer := make([]byte, 64<<10)
	for {
		n, err := p.ends[way].Read(buffer)
		l.mu.Lock()
		for (l.held[way] || p.stranded) && !p.closed {
			l.changed.Wait()
		}
		l.mu.Unlock()
		if err != nil {
			return
		}
		if _, err := p.ends[1-way].Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (l *link) change(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.changed.Broadcast()
}

func (l *link) close(p *pipe) {
	p.closed = true
	delete(l.pipes, p)
	_, _ = p.ends[outward].Close(), p.ends[inward].Close()
}

// cut closes every connection, and drops what was held up.
func (l *link) cut() {
	l.change(func() {
		for p := range l.pipes {
			l.close(p)
		}
	})
}

// hold lets nothing pass in some directions, not even the end of a connection. On release, it all
// arrives late.
func (l *link) hold(ways ...direction) (release func()) {
	l.change(func() {
		for _, way := range ways {
			l.held[way] = true
		}
	})
	return func() { l.change(func() { l.held = [2]bool{} }) }
}

// strand silences the present connections for good, as a firewall does that has forgotten them.
// New ones work.
func (l *link) strand() {
	l.change(func() {
		for p := range l.pipes {
			p.stranded = true
		}
	})
}

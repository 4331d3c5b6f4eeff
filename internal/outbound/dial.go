package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"syscall"
)

// Dial opens a TCP connection. Each address is judged as it is about to be dialled, so a name cannot be checked as one
// address and used as another.
func (l AllowList) Dial(ctx context.Context, host string, port uint16) (net.Conn, error) {
	if err := l.Check(host, port); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var refusal error
	var allowed bool
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		dialled, err := netip.ParseAddrPort(address)
		if err == nil {
			err = l.checkAddress(host, dialled.Addr(), dialled.Port())
		}
		mu.Lock()
		defer mu.Unlock()
		refusal, allowed = err, allowed || err == nil
		return err
	}}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(int(port))))
	mu.Lock()
	defer mu.Unlock()
	switch {
	case err == nil:
		return conn, nil
	case refusal != nil && !allowed:
		return nil, refusal
	case errors.Is(err, ErrNotAllowed):
		// The dialer reports its first failure. An address that is allowed may answer next time.
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: fmt.Errorf("none of the allowed addresses of %s answers on port %d", host, port)}
	}
	return nil, err
}

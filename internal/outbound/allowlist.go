// Package outbound limits where the services connect on a user's word, to the Installation's `allowed_hosts`.
//
// Its errors name a host and a port, and never the rest of a URL or what a server said, which may hold a secret.
package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/journal"
)

// ErrNotAllowed is in every refusal.
var ErrNotAllowed = errors.New("not allowed by the Installation's allowed_hosts")

// guarded are the addresses of this machine and of clouds' metadata services. Neither a name nor a wider network allows one.
var guarded = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("::/128"),
	netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128"),
	netip.MustParsePrefix("169.254.0.0/16"), netip.MustParsePrefix("fe80::/10"),
	netip.MustParsePrefix("100.100.100.200/32"), netip.MustParsePrefix("168.63.129.16/32"),
	netip.MustParsePrefix("fd00:ec2::/32"), netip.MustParsePrefix("fd20:ce::254/128"), netip.MustParsePrefix("fd00:c1::a9fe:a9fe/128"),
}

// nat64 addresses lead to the IPv4 address in their last four bytes.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// AllowList says where connections may go. The zero value allows nothing.
type AllowList struct{ entries []entry }

// Allowing reads `allowed_hosts`. An entry that CheckEntry refuses allows nothing.
func Allowing(hosts []string) (list AllowList) {
	for _, text := range hosts {
		if parsed, err := parseEntry(text); err == nil {
			list.entries = append(list.entries, parsed)
		}
	}
	return list
}

// Load returns the list as it is now. The process must keep record.Definitions.
func Load(ctx context.Context, from journal.Reader, definitions *definition.Store) (AllowList, error) {
	installation, err := definitions.Installation(ctx, from)
	return Allowing(installation.GetAllowedHosts()), err
}

// Check refuses a host that is not allowed, whatever it resolves to. It does no I/O, so Dial may yet refuse a name that passes.
func (l AllowList) Check(host string, port uint16) error {
	if address, err := netip.ParseAddr(host); err == nil {
		return l.checkAddress(host, address, port)
	}
	if l.names(host, port) || slices.ContainsFunc(l.entries, func(e entry) bool { return e.network.IsValid() && e.hasPort(port) }) {
		return nil
	}
	return notListed(host, port)
}

// checkUnresolved is for a host that a proxy will resolve.
func (l AllowList) checkUnresolved(host string, port uint16) error {
	if _, err := netip.ParseAddr(host); err != nil && !l.names(host, port) {
		return notListed(host, port)
	}
	return l.Check(host, port)
}

// checkAddress judges one of the addresses of a host, which may be that address itself.
func (l AllowList) checkAddress(host string, address netip.Addr, port uint16) error {
	if address = address.WithZone("").Unmap(); nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	leastBits := 0
	if i := slices.IndexFunc(guarded, func(network netip.Prefix) bool { return network.Contains(address) }); i >= 0 {
		leastBits = guarded[i].Bits()
	}
	named := l.names(host, port)
	switch {
	case slices.ContainsFunc(l.entries, func(e entry) bool {
		return e.hasPort(port) && e.network.Contains(address) && e.network.Bits() >= leastBits
	}):
		return nil
	case named && (leastBits == 0 || address.IsLoopback() && canonical(host) == "localhost"):
		return nil
	case named:
		return fmt.Errorf("%s resolves to %s, a local or metadata address, which is %w unless it is listed itself; an admin can add %q",
			host, address, ErrNotAllowed, netip.AddrPortFrom(address, port).String())
	}
	return notListed(host, port)
}

// names reports whether a host is listed by its name.
func (l AllowList) names(host string, port uint16) bool {
	name := canonical(host)
	return isName(name) && slices.ContainsFunc(l.entries, func(e entry) bool {
		domain, wild := strings.CutPrefix(e.name, "*")
		return e.hasPort(port) && (name == e.name || wild && strings.HasSuffix(name, domain))
	})
}

func notListed(host string, port uint16) error {
	target := net.JoinHostPort(host, strconv.Itoa(int(port)))
	return fmt.Errorf("%s is %w; an admin can add %q to that list", target, ErrNotAllowed, target)
}

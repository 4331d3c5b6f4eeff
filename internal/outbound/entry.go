package outbound

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const maxNameBytes = 253

// The last label begins with a letter, as resolvers take 127.1 or 0x7f000001 for an address.
var namePattern = regexp.MustCompile(`^([a-z0-9_][a-z0-9_-]*\.)*[a-z][a-z0-9_-]*$`)

// entry has a name, which may begin with `*.`, or else a network. Port 0 stands for all.
type entry struct {
	name    string
	network netip.Prefix
	port    uint16
}

func (e entry) hasPort(port uint16) bool { return e.port == 0 || e.port == port }

// CheckEntry says what is wrong with an entry of `allowed_hosts`.
func CheckEntry(text string) error {
	_, err := parseEntry(text)
	return err
}

func parseEntry(text string) (e entry, err error) {
	host := strings.TrimSpace(text)
	if strings.Contains(host, "://") {
		return e, errors.New("is a URL; give only its host, and its port if you like, as in hooks.example.com:443")
	}
	if before, port, split := net.SplitHostPort(host); split == nil {
		if e.port, err = parsePort(port); err != nil {
			return e, err
		}
		host = before
	} else if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}

	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		e.network = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
		return e, nil
	}
	if network, err := netip.ParsePrefix(host); err == nil && !network.Addr().Is4In6() {
		if e.network = network; network != network.Masked() {
			return e, fmt.Errorf("could mean the network %s or the address %s; give one of the two", network.Masked(), network.Addr())
		}
		return e, nil
	}
	switch e.name = canonical(host); {
	case e.name == "*":
		return e, errors.New("cannot be * alone; to allow every host but local ones, give 0.0.0.0/0 and ::/0")
	case !isName(strings.TrimPrefix(e.name, "*.")):
		return e, errors.New("is no host; give a name in ASCII, *.example.com, an address or a network such as 10.0.0.0/8, each with :PORT if you like")
	}
	return e, nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("has a port that is no number from 1 to 65535; mend it, or leave it out")
	}
	return uint16(port), nil
}

// canonical lowers only ASCII, so that no other letter turns into one.
func canonical(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, strings.TrimSuffix(name, "."))
}

func isName(name string) bool { return len(name) <= maxNameBytes && namePattern.MatchString(name) }

// IsHost reports whether a text is a host's name or address, and nothing more.
func IsHost(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil || isName(canonical(text))
}

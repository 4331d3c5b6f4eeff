package outbound

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Nothing here is resolved or dialled.

func TestEntries(t *testing.T) {
	for _, text := range []string{
		"hooks.example.com", " Hooks.Example.COM.:443\n", "*.example.com:8443", "localhost", "my_host", "192.0.2.7", "192.0.2.7:25",
		"10.0.0.0/8", "10.0.0.0/8:443", "2001:db8::1", "[2001:db8::1]", "[2001:db8::1]:443", "2001:db8::/32", "[2001:db8::/32]:443",
	} {
		assert.NoError(t, CheckEntry(text), text)
	}
	for text, want := range map[string]string{
		"https://example.com": "is a URL", "example.com:0": "port", "example.com:https": "port", "example.com:65536": "port", "example.com:": "port",
		"*": "0.0.0.0/0", "10.1.2.3/8": "the network 10.0.0.0/8 or the address 10.1.2.3", "": "is no host", "a.*.com": "is no host",
		"*example.com": "is no host", ".example.com": "is no host", "example.com/path": "is no host", "a.com,b.com": "is no host",
		"10.0.0.256": "is no host", "010.0.0.1": "is no host", "10.0.*": "is no host", "bücher.example": "ASCII",
	} {
		assert.ErrorContains(t, CheckEntry(text), want, text)
	}
}

func TestWhatMayBeDialled(t *testing.T) {
	const everything = "0.0.0.0/0 ::/0"
	for _, c := range []struct {
		list, host, dialled string
		allowed             bool
	}{
		{"", "example.com", "192.0.2.1:443", false},
		{"example.com", "EXAMPLE.com.", "192.0.2.1:443", true},
		{"example.com", "example.com", "10.0.0.1:443", true},
		{"example.com", "a.example.com", "192.0.2.1:443", false},
		{"example.com:443", "example.com", "192.0.2.1:80", false},
		{"*.example.com", "a.b.example.com", "192.0.2.1:443", true},
		{"*.example.com", "example.com", "192.0.2.1:443", false},
		{"*.example.com", "badexample.com", "192.0.2.1:443", false},
		{"k.example", "\u212a.example", "192.0.2.1:443", false},
		{"10.0.0.0/8", "inside.example", "10.1.1.1:443", true},
		{"10.0.0.0/8", "inside.example", "11.1.1.1:443", false},
		{"10.0.0.0/8:25", "10.1.1.1", "10.1.1.1:443", false},
		{"10.0.0.0/8", "::ffff:10.1.1.1", "[::ffff:10.1.1.1]:443", true},
		{"[2001:db8::/32]:443", "2001:db8::1", "[2001:db8::1]:443", true},

		{"example.com", "example.com", "127.0.0.1:443", false},
		{"example.com", "example.com", "0.0.0.0:443", false},
		{"example.com", "example.com", "169.254.1.1:80", false},
		{"example.com", "example.com", "[::ffff:169.254.1.1]:80", false},
		{"example.com", "example.com", "[64:ff9b::169.254.1.1]:80", false},
		{"example.com", "example.com", "[fe80::1%eth0]:80", false},
		{"example.com 127.0.1.1", "example.com", "127.0.1.1:25", true},
		{"localhost", "localhost", "[::1]:80", true},
		{"localhost", "localhost", "169.254.1.1:80", false},
		{"localhost", "127.0.0.1", "127.0.0.1:80", false},
		{everything, "example.com", "192.0.2.1:443", true},
		{everything, "127.0.0.1", "127.0.0.1:80", false},
		{everything, "::", "[::]:80", false},
		{everything, "example.com", "169.254.1.1:80", false},
		{"fd00::/8", "fd00:ec2::1", "[fd00:ec2::1]:80", false},
		{"example.com", "example.com", "[fd20:ce::254]:80", false},
		{"169.254.0.0/16", "169.254.1.1", "169.254.1.1:80", true},
	} {
		list, dialled := Allowing(strings.Fields(c.list)), netip.MustParseAddrPort(c.dialled)
		err := list.checkAddress(c.host, dialled.Addr(), dialled.Port())
		if c.allowed {
			assert.NoError(t, err, "%v", c)
			assert.NoError(t, list.Check(c.host, dialled.Port()), "apply refuses what may be dialled: %v", c)
		} else {
			assert.ErrorIs(t, err, ErrNotAllowed, "%v", c)
		}
	}
}

func TestWhatIsKnownWithoutResolving(t *testing.T) {
	list := Allowing([]string{"example.com", "10.0.0.0/8:25"})
	assert.EqualError(t, list.Check("example.org", 443), `example.org:443 is not allowed by the Installation's allowed_hosts; an admin can add "example.org:443" to that list`)
	assert.NoError(t, list.Check("example.org", 25), "it may resolve into the network")
	assert.ErrorIs(t, list.checkUnresolved("example.org", 25), ErrNotAllowed)
	assert.NoError(t, list.checkUnresolved("10.0.0.1", 25))
}

func TestABadURLIsNotQuoted(t *testing.T) {
	for _, text := range []string{"s3cret", "ftp://a/s3cret", "https:///s3cret", "https://a/%s3cret", "https://a:s3cret/", "https://a:99999/s3cret", "http://2130706433/s3cret"} {
		if _, err := ParseURL(text); assert.Error(t, err, text) {
			assert.NotContains(t, err.Error(), "s3cret")
		}
	}
}

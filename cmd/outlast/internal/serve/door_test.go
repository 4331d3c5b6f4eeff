package serve

import (
	"crypto/x509"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/certs"
)

// boundTo is a listener that only has an address.
type boundTo struct {
	net.Listener
	ip string
}

func (b boundTo) Addr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(b.ip), Port: 7700} }

func TestTheAnnouncedHostIsCertifiedAndLeadsToTheListener(t *testing.T) {
	s := secrets{dir: t.TempDir(), hosts: []string{"*.example.org", "outlast.example.com", "cp1.example.com", "192.0.2.1"}}
	require.NoError(t, s.make())
	door := doorFlags{certFile: s.path("gateway", certs.CertFile), keyFile: s.path("gateway", certs.KeyFile)}
	for _, test := range []struct{ asked, bound, want string }{
		{"", "::", "127.0.0.1"},
		{"192.0.2.1", "192.0.2.1", "192.0.2.1"},
		{"192.0.2.2", "192.0.2.2", "outlast.example.com"},
		{"127.0.1.1", "127.0.1.1", "outlast.example.com"},
		{"cp1.example.com", "192.0.2.2", "cp1.example.com"},
		{"cp1.example.org", "192.0.2.2", "cp1.example.org"},
		{"cp1", "192.0.2.2", "outlast.example.com"},
	} {
		require.NoError(t, door.complete(boundTo{ip: test.bound}))
		assert.Equal(t, "https://"+test.want+":7700", door.localURL(test.asked+":7700"), test)
	}

	for name, want := range map[string]string{"localhost": "localhost", "gateway": "gateway", "*.example.org": "127.0.0.1"} {
		assert.Equal(t, want, certifiedHost(&x509.Certificate{DNSNames: []string{name}}, net.IPv4(127, 0, 0, 1), ""), "with a certificate of one's own")
	}
}

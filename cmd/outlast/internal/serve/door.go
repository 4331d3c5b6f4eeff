package serve

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/outlast-run/outlast/internal/certs"
	"github.com/outlast-run/outlast/services/gateway"
)

// maxStopDelay leaves time to stop within stopTimeout.
const maxStopDelay = 30 * time.Second

// doorFlags are a gateway's, under `up` too.
type doorFlags struct {
	gateway.Config
	certFile, keyFile string
	// plaintext is also for the other services.
	plaintext bool
}

func (f *doorFlags) register(flags *pflag.FlagSet, only string) {
	flags.StringVar(&f.certFile, "tls-cert", "", only+"the `FILE` with the certificate for https; a new one is picked up as it runs")
	flags.StringVar(&f.keyFile, "tls-key", "", only+"the `FILE` with that certificate's key")
	flags.BoolVar(&f.plaintext, "allow-plaintext", false, "serve without TLS beyond this machine, where tokens can be overheard")
}

// complete gives the gateway its listener and its certificate.
func (f *doorFlags) complete(listener net.Listener) (err error) {
	switch f.Listener = listener; {
	case f.StopDelay > maxStopDelay:
		return fmt.Errorf("--stop-delay is out of range; give 0s to %s", maxStopDelay)
	case f.certFile == "" && f.keyFile == "":
		return f.checkPlaintext(listener, "--tls-cert and --tls-key")
	case f.certFile == "" || f.keyFile == "":
		return errors.New("--tls-cert and --tls-key go together; give both")
	}
	f.Certificate, err = certs.LoadPair(f.certFile, f.keyFile)
	return err
}

func (f *doorFlags) checkPlaintext(listener net.Listener, remedy string) error {
	if f.plaintext || listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		return nil
	}
	return fmt.Errorf("other machines can reach %s, and its traffic would not be encrypted; give %s (`outlast secrets` makes the files), or --allow-plaintext",
		listener.Addr(), remedy)
}

// localURL is where a client on this machine finds the gateway that was told to listen there.
func (f *doorFlags) localURL(listen string) string {
	address := *f.Listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if f.Certificate == nil {
		return "http://" + address.String()
	}
	asked, _, _ := net.SplitHostPort(listen)
	return "https://" + net.JoinHostPort(certifiedHost(f.Certificate.Current().Leaf, address.IP, asked), strconv.Itoa(address.Port))
}

// certifiedHost picks, of the hosts that the certificate is good for, the likeliest to lead to ip. With none it is ip,
// so that a client's error says what the certificate lacks.
func certifiedHost(leaf *x509.Certificate, ip net.IP, asked string) string {
	names := leaf.DNSNames
	// `outlast secrets` puts these first in every certificate, whether or not they lead anywhere.
	if len(names) > len(deployedGatewayNames) && slices.Equal(names[:len(deployedGatewayNames)], deployedGatewayNames) {
		names = names[len(deployedGatewayNames):]
	}
	for _, host := range slices.Concat([]string{ip.String(), asked}, names) {
		elsewhere := host == "localhost" && !ip.Equal(net.IPv4(127, 0, 0, 1)) && !ip.Equal(net.IPv6loopback)
		if !elsewhere && !strings.Contains(host, "*") && leaf.VerifyHostname(host) == nil {
			return host
		}
	}
	return ip.String()
}

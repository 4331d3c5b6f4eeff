package serve

import (
	"errors"
	"fmt"
	"net"
	"strconv"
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

// localURL is where a client on this machine finds the gateway.
func (f *doorFlags) localURL() string {
	address := *f.Listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if f.Certificate == nil {
		return "http://" + address.String()
	}
	if leaf := f.Certificate.Current().Leaf; leaf.VerifyHostname(address.IP.String()) != nil && len(leaf.DNSNames) > 0 {
		return "https://" + net.JoinHostPort(leaf.DNSNames[0], strconv.Itoa(address.Port))
	}
	return "https://" + address.String()
}

package connect

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const maxMessageBytes = 64 << 20

// Target is a server, and the token to show it.
type Target struct {
	// Authorities, if set, are those that it is known by, in PEM form.
	Authorities []byte
	roots       *x509.CertPool

	server address
	token  string
	// dataDir is set if the server is that folder's, and tokenFile if the token is.
	dataDir, tokenFile string
	// movable is set if only the folder named the server, which may then come back on another port.
	movable bool
}

// URL is the server's.
func (t Target) URL() string { return t.server.String() }

// IsLoopback reports whether that URL means another machine to each that uses it.
func (t Target) IsLoopback() bool {
	host, _, _ := net.SplitHostPort(t.server.hostPort)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// Dial returns a connection, which connects on its first call and again whenever it is lost.
func (t Target) Dial() (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	if t.server.scheme == "https" {
		transport = credentials.NewTLS(&tls.Config{RootCAs: t.roots})
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithPerRPCCredentials(bearer(t.token)),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes), grpc.MaxCallSendMsgSize(maxMessageBytes)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
		// A server that is frozen or cut off closes nothing, so only its silence tells.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
	}
	if t.movable {
		options = append(options, grpc.WithContextDialer(t.dialByFolder))
	}
	// With passthrough the name is looked up at each attempt; gRPC's own resolver waits 30 s between.
	return grpc.NewClient("passthrough:///"+t.server.hostPort, options...)
}

func (t Target) dialByFolder(ctx context.Context, _ string) (net.Conn, error) {
	server, err := serverOf(t.dataDir)
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "tcp", server.hostPort)
}

// transportFailure matches what gRPC itself says when a connection fails. Nothing but the text
// tells that from a server's own UNAVAILABLE, and only the wording of an error rests on it.
var transportFailure = regexp.MustCompile(`^(connection error|error reading|closing transport|connection closed|write tcp|failed to write)`)

// Explain adds cause and remedy to a refused token or a failed connection. Other errors pass.
func (t Target) Explain(err error) error {
	failure := status.Convert(err)
	switch {
	case failure.Code() == codes.Unauthenticated && t.tokenFile != "":
		return fmt.Errorf("%s refused %s: another Outlast may have that address now; set OUTLAST_DATA to its folder, or set OUTLAST_TOKEN", t.server, t.tokenName())
	case failure.Code() == codes.Unauthenticated:
		return fmt.Errorf("%s refused the token: set OUTLAST_TOKEN to one of its own, such as that in its data folder's %s", t.server, TokenFile)
	case failure.Code() == codes.Unavailable && transportFailure.MatchString(failure.Message()):
		remedy := "check that it runs, and that --server or OUTLAST_SERVER is right"
		switch text := failure.Message(); {
		case strings.Contains(text, "x509: "):
			remedy = "call it by a name in its certificate, and give --ca-cert or OUTLAST_CA_CERT the authority that signed that"
		case strings.Contains(text, "does not look like a TLS handshake"):
			remedy = "it does not take TLS, so write http://"
		case t.dataDir != "":
			remedy = fmt.Sprintf("start it with `outlast up --data %s`", t.dataDir)
		case t.server.scheme == "http" && strings.Contains(text, "server preface"):
			remedy += "; if it takes TLS, write https://"
		}
		return fmt.Errorf("cannot reach Outlast at %s (%s): %s", t.server, rootCause(failure.Message()), remedy)
	}
	return err
}

// rootCause picks the few words that matter from gRPC's chain of causes.
func rootCause(message string) string {
	if strings.Contains(message, "server preface") {
		return "nothing there answers gRPC"
	}
	causes := strings.Split(message, ": ")
	return strings.Trim(causes[len(causes)-1], `"\`)
}

func (t Target) tokenName() string {
	if t.tokenFile != "" {
		return "the token in " + t.tokenFile
	}
	return "the token"
}

type bearer string

// GetRequestMetadata leaves a call alone that has a token of its own.
func (b bearer) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	if own, _ := metadata.FromOutgoingContext(ctx); b == "" || own["authorization"] != nil {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }

package connect

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"regexp"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/certs"
	"github.com/outlast-run/outlast/pkg/client"
)

// Target is a server, and the token to show it.
type Target struct {
	// Authorities, if set, are those that it is known by, in PEM form.
	Authorities []byte
	roots       *x509.CertPool
	caFile      string

	server address
	token  string
	// dataDir is set if the server is that folder's, and tokenFile if the token is.
	dataDir, tokenFile string
	// loggedIn is the account, if the token is a saved login.
	loggedIn string
	// movable is set if only the folder named the server, which may then come back on another port.
	movable bool
}

// trust reads the authorities from the file that is given, or else from the one that a login was made with.
func (t *Target) trust(file string, login *Login) (err error) {
	if t.caFile = file; file == "" && login != nil {
		t.caFile = login.CACert
	}
	if t.caFile == "" {
		return nil
	}
	if t.Authorities, t.roots, err = certs.ReadAuthorities(t.caFile); err != nil {
		return fmt.Errorf("--ca-cert: %w", err)
	}
	return nil
}

// URL is the server's.
func (t Target) URL() string { return t.server.String() }

// IsLoopback reports whether that URL means another machine to each that uses it.
func (t Target) IsLoopback() bool {
	host, _, _ := net.SplitHostPort(t.server.hostPort)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// CanBeOverheard reports whether calls cross a network without TLS.
func (t Target) CanBeOverheard() bool { return t.server.scheme == "http" && !t.IsLoopback() }

// Dial returns a connection, which connects on its first call and again whenever it is lost.
func (t Target) Dial() (*grpc.ClientConn, error) {
	var options []grpc.DialOption
	if t.movable {
		options = append(options, grpc.WithContextDialer(t.dialByFolder))
	}
	c, err := client.New(client.Config{Server: t.URL(), Token: t.token, TLS: &tls.Config{RootCAs: t.roots}}, options...)
	if err != nil {
		return nil, err
	}
	return c.ClientConn, nil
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
	case failure.Code() == codes.Unauthenticated && t.loggedIn != "":
		return fmt.Errorf("%s refused %s: %s, or forget it with `outlast logout`", t.server, t.tokenName(), failure.Message())
	case failure.Code() == codes.Unauthenticated && t.token != "":
		return fmt.Errorf("%s refused the token: %s", t.server, failure.Message())
	case failure.Code() == codes.Unavailable && transportFailure.MatchString(failure.Message()):
		remedy := "check that it runs, and that --server or OUTLAST_SERVER is right"
		switch text := failure.Message(); {
		case strings.Contains(text, "x509: "):
			remedy = "call it by a name in its certificate, and give --ca-cert or OUTLAST_CA_CERT the authority that signed that"
		case strings.Contains(text, "does not look like a TLS handshake"):
			remedy = "it does not take TLS, so write http://"
		case t.dataDir != "":
			remedy = fmt.Sprintf("if it has stopped, start `outlast up` again with the flags and variables that it had; its data folder is %s", t.dataDir)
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
	// x509's guess, when two authorities have one name, as all from `outlast secrets` do.
	message, _, _ = strings.Cut(message, " (possibly because")
	causes := strings.Split(message, ": ")
	return strings.Trim(causes[len(causes)-1], `"\`)
}

func (t Target) tokenName() string {
	if t.tokenFile != "" {
		return "the token in " + t.tokenFile
	}
	if t.loggedIn != "" {
		return "your login as " + t.loggedIn
	}
	return "the token"
}

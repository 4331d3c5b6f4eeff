// Package connect finds the server that a client or an agent should talk to, and dials it.
package connect

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"

	"github.com/outlast-run/outlast/pkg/certs"
)

// Flags is what the user said about the server. What is empty comes from the data folder.
type Flags struct {
	Server string
	Token  string
	// CACert is a file with the certificates by which an https server is known. Empty means the system's.
	CACert string
	// Tokenless lets Resolve do without a token, for an agent that may have one of its own.
	Tokenless bool
	// Data is the folder of an `outlast up`. Empty means OUTLAST_DATA, or else DefaultDataDir.
	// Register gives it no flag, as an agent's --data is a folder of its own.
	Data string
}

// Register adds --server, --token and --ca-cert.
func (f *Flags) Register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Server, "server", "", "the server's `URL`, as http://HOST:PORT (default: that of the local \"outlast up\")")
	flags.StringVar(&f.Token, "token", "", "the `TOKEN` to show it; OUTLAST_TOKEN keeps it out of the process list")
	AllowFile(flags, "token")
	flags.StringVar(&f.CACert, "ca-cert", "", "the `FILE` with the authority that signed the server's certificate (default: the system's)")
}

// Dial resolves the flags and returns a connection, which connects on its first call.
func (f *Flags) Dial() (*grpc.ClientConn, error) {
	target, err := f.Resolve()
	if err != nil {
		return nil, err
	}
	return target.Dial()
}

// Resolve settles which server to call, with which token.
func (f *Flags) Resolve() (Target, error) {
	target := Target{token: strings.TrimSpace(f.Token)}
	var err error
	if server := strings.TrimSpace(f.Server); server != "" {
		if target.server, err = parseServer(server); err != nil {
			return Target{}, err
		}
	}
	if f.CACert != "" {
		if target.Authorities, target.roots, err = certs.ReadAuthorities(f.CACert); err != nil {
			return Target{}, fmt.Errorf("--ca-cert: %w", err)
		}
	}
	if target.server == (address{}) || target.token == "" {
		if err := f.complete(&target); f.Tokenless && errors.Is(err, errNoToken) {
			return target, nil
		} else if err != nil {
			return Target{}, err
		}
	}
	if target.token == "" || strings.ContainsFunc(target.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Target{}, fmt.Errorf("%s is not one word of plain ASCII, as tokens are: copy it again", target.tokenName())
	}
	return target, nil
}

var errNoToken = errors.New("there is no token")

// complete takes what target lacks from the data folder.
func (f *Flags) complete(target *Target) error {
	dir, local, err := f.localServer()
	switch {
	case target.server == (address{}):
		if err != nil {
			return err
		}
		target.server, target.movable = local, true
	case err != nil || target.server != local:
		// A folder's admin token goes to that folder's server and to no other.
		return fmt.Errorf("%w for %s: set OUTLAST_TOKEN, or give --token", errNoToken, target.server)
	}
	target.dataDir = dir
	if target.token == "" {
		target.tokenFile = filepath.Join(dir, TokenFile)
		target.token, err = readSetting(dir, TokenFile)
	}
	return err
}

func (f *Flags) localServer() (dir string, server address, err error) {
	if dir = cmp.Or(f.Data, os.Getenv("OUTLAST_DATA")); dir == "" {
		if dir, err = DefaultDataDir(); err != nil {
			return "", address{}, err
		}
	}
	server, err = serverOf(dir)
	return dir, server, err
}

// serverOf returns where the `outlast up` of a data folder last listened.
func serverOf(dir string) (address, error) {
	text, err := readSetting(dir, ServerFile)
	if err != nil {
		return address{}, err
	}
	server, err := parseServer(text)
	if err != nil {
		return address{}, fmt.Errorf("%s: %w", filepath.Join(dir, ServerFile), err)
	}
	return server, nil
}

// address is a server's URL, in a form that can be compared.
type address struct{ scheme, hostPort string }

func (a address) String() string { return a.scheme + "://" + a.hostPort }

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// CheckServer fails for what is not a server's URL.
func CheckServer(text string) error {
	_, err := parseServer(text)
	return err
}

func parseServer(text string) (address, error) {
	// The text is not repeated here, as it may hold a password.
	if strings.Contains(text, "@") {
		return address{}, errors.New("a server's address takes no user or password: write http://HOST:PORT, and set OUTLAST_TOKEN")
	}
	malformed := fmt.Errorf("%q is not a server's address: write http://HOST:PORT or https://HOST:PORT", text)
	u, err := url.Parse(text)
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return address{}, malformed
	}
	port := cmp.Or(u.Port(), defaultPorts[u.Scheme])
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return address{}, malformed
	}
	return address{u.Scheme, net.JoinHostPort(strings.ToLower(u.Hostname()), port)}, nil
}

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

	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
)

// Flags is what the user said about the server. What is empty comes from the data folder.
type Flags struct {
	Server string
	Token  string
	// CACert is a file with the certificates by which an https server is known. Empty means the system's.
	CACert string
	// Tokenless lets Resolve do without a token, for an agent that may have one of its own. It never takes a login.
	Tokenless bool
	// Data is the folder of an `outlast up`. Empty means OUTLAST_DATA, or else DefaultDataDir.
	// Register gives it no flag, as an agent's --data is a folder of its own.
	Data string
}

// Register adds --server, --token and --ca-cert.
func (f *Flags) Register(flags *pflag.FlagSet) {
	f.RegisterServer(flags)
	flags.StringVar(&f.Token, "token", "", "the `TOKEN` to show it; OUTLAST_TOKEN keeps it out of the process list")
	flagenv.AllowFile(flags, "token")
}

// RegisterServer leaves out --token.
func (f *Flags) RegisterServer(flags *pflag.FlagSet) {
	flags.StringVar(&f.Server, "server", "", "the server's `URL`, as http://HOST:PORT (default: that of the local \"outlast up\")")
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

// Resolve settles which server to call, and with which token: the one that is given, or else the user's login for that
// server, or else the admin token of the data folder whose server it is.
func (f *Flags) Resolve() (Target, error) {
	token := strings.TrimSpace(f.Token)
	target, err := f.locate(token == "")
	if err != nil {
		return Target{}, err
	}
	var login *Login
	if token == "" && !f.Tokenless {
		if login, err = target.SavedLogin(); err != nil {
			return Target{}, err
		}
	}
	switch {
	case token != "":
		target.token = token
	case login != nil:
		// A login goes to the address that gave it, and to no other.
		target.token, target.loggedIn, target.movable = login.Token, login.Account, false
	case target.dataDir != "":
		target.tokenFile = filepath.Join(target.dataDir, TokenFile)
		if target.token, err = readSetting(target.dataDir, TokenFile); err != nil {
			return Target{}, err
		}
	case !f.Tokenless:
		return Target{}, fmt.Errorf("there is no token for %s: run `outlast login`, set OUTLAST_TOKEN, or give --token", target.server)
	default:
		err = target.trust(f.CACert, nil)
		return target, err
	}
	if target.token == "" || strings.ContainsFunc(target.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Target{}, fmt.Errorf("%s is not one word of plain ASCII, as tokens are: copy it again", target.tokenName())
	}
	err = target.trust(f.CACert, login)
	return target, err
}

// ForLogin settles which server to log in to or out of. The target has no token. The login is nil if none is saved, or
// it cannot be read.
func (f *Flags) ForLogin() (Target, *Login, error) {
	target, err := f.locate(true)
	if err != nil {
		return Target{}, nil, err
	}
	target.movable = false
	login, _ := target.SavedLogin()
	err = target.trust(f.CACert, login)
	return target, login, err
}

// locate finds the server: the one that is given, or else the data folder's, or else that of the user's only login.
func (f *Flags) locate(lacksToken bool) (target Target, err error) {
	if server := strings.TrimSpace(f.Server); server != "" {
		if target.server, err = parseServer(server); err != nil || !lacksToken {
			return target, err
		}
		if dir, local, err := f.localServer(); err == nil && local == target.server {
			target.dataDir = dir
		}
		return target, nil
	}
	target.dataDir, target.server, err = f.localServer()
	if err == nil || !lacksToken || f.Tokenless || f.chosenFolder() != "" {
		target.movable = true
		return target, err
	}
	switch servers := savedServers(); len(servers) {
	case 0:
		return Target{}, err
	case 1:
		return Target{server: servers[0]}, nil
	default:
		return Target{}, fmt.Errorf("you are logged in to several servers, %v: choose one with OUTLAST_SERVER or --server", servers)
	}
}

func (f *Flags) chosenFolder() string { return cmp.Or(f.Data, os.Getenv("OUTLAST_DATA")) }

func (f *Flags) localServer() (dir string, server address, err error) {
	if dir = f.chosenFolder(); dir == "" {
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

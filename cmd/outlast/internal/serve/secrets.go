package serve

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/internal/certs"
	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/tokens"
)

const authorityKeyFile = "ca.key"

var dnsName = regexp.MustCompile(`^(\*\.)?[\w-]+(\.[\w-]+)*$`)

// deployedGatewayNames lead to a gateway only from within docker-compose.yml's network, or deploy/'s cluster.
var deployedGatewayNames = []string{"gateway", "gateway.outlast"}

func secretsCommand() *cobra.Command {
	var s secrets
	command := &cobra.Command{
		Use:   "secrets DIR",
		Short: "Make the certificates, passwords, tokens and key for a cluster",
		Long: `Make a certificate authority, and a folder in DIR for each part of a cluster with only what that part needs:

  authority  its key, which only this command needs
  services   their certificate, and the passwords of NATS and Redis
  key        the key under which secrets are stored, for catalog, task-manager, triggers and notifier
  gateway    its certificate, the admin's token and a join token
  nats       its certificate, and its password as a line of configuration
  redis      the same
  agent      the authority's certificate, and the join token

What is there already is kept. Certificates last two years.`,
		Example: "  outlast secrets secrets --host outlast.example.com\n  outlast secrets secrets --renew",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one folder: write `outlast secrets DIR`")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			s.dir = args[0]
			if err := s.make(); err != nil {
				return err
			}
			fmt.Fprintf(command.OutOrStdout(), "Wrote %s in %s. For a client:\n  export OUTLAST_CA_CERT=%q OUTLAST_TOKEN_FILE=%q\n",
				english.Plural(s.written, "file", ""), s.dir, s.path("agent", certs.CAFile), s.path("gateway", "admin.token"))
			fmt.Fprintln(command.OutOrStdout(), "For a client of `outlast up`, the token is the admin.token of its data folder instead.")
			return nil
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&s.hosts, "host", nil, "a `NAME` or address at which clients reach the gateway; may be repeated")
	flags.StringSliceVar(&s.storeHosts, "store-host", nil, "a `NAME` or address of NATS or Redis, beside nats and redis; may be repeated")
	flags.BoolVar(&s.renew, "renew", false, "sign new certificates with the same authority and names")
	return command
}

// secrets fills a folder. After a failure, its steps do nothing.
type secrets struct {
	dir               string
	hosts, storeHosts []string
	renew             bool

	written int
	err     error
}

func (s *secrets) make() error {
	for _, host := range slices.Concat(s.hosts, s.storeHosts) {
		if net.ParseIP(host) == nil && !dnsName.MatchString(host) {
			return fmt.Errorf("%q is no host; give a name or an address alone, such as outlast.example.com", host)
		}
	}
	authority := s.authority()
	local := []string{"localhost", "127.0.0.1", "::1"}
	s.certify(authority, "services", []string{certs.ServicesName})
	s.certify(authority, "gateway", slices.Concat(deployedGatewayNames, local, s.hosts))
	for store, line := range map[string]string{"nats": "OUTLAST_NATS_PASSWORD: %q\n", "redis": "requirepass %q\n"} {
		s.certify(authority, store, slices.Concat([]string{store, "*." + store}, local, s.storeHosts))
		s.put(fmt.Appendf(nil, line, s.secret("outlast_", "services", store+".password")), store, "password.conf")
	}
	s.secret(tokens.AdminPrefix, "gateway", "admin.token")
	s.put([]byte(s.secret(tokens.JoinPrefix, "gateway", "join.token")), "agent", "join.token")
	s.trust(authority, "agent")
	if s.get("key", keyFile) == nil {
		s.put([]byte(secret.NewKeyLine()), "key", keyFile)
	}
	return s.err
}

func (s *secrets) authority() certs.Issued {
	authority := certs.Issued{Cert: s.get("authority", certs.CAFile), Key: s.get("authority", authorityKeyFile)}
	_, unusable := tls.X509KeyPair(authority.Cert, authority.Key)
	for _, part := range []string{"services", "gateway", "nats", "redis", "agent"} {
		if trusted := s.get(part, certs.CAFile); trusted != nil && (unusable != nil || !bytes.Contains(trusted, authority.Cert)) {
			s.err = cmp.Or(s.err, fmt.Errorf("%s lacks the authority that %s trusts; put it back, or start afresh in another folder", s.path("authority"), s.path(part)))
		}
	}
	if s.err == nil && unusable != nil {
		authority, s.err = certs.NewAuthority()
		s.put(authority.Key, "authority", authorityKeyFile)
		s.put(authority.Cert, "authority", certs.CAFile)
	}
	return authority
}

// trust keeps a file that is there, to which other authorities may have been added.
func (s *secrets) trust(authority certs.Issued, part string) {
	if s.get(part, certs.CAFile) == nil {
		s.put(authority.Cert, part, certs.CAFile)
	}
}

// certify keeps a certificate that has all the names. A new one also has those of the old.
func (s *secrets) certify(authority certs.Issued, part string, names []string) {
	s.trust(authority, part)
	if old, err := tls.X509KeyPair(s.get(part, certs.CertFile), s.get(part, certs.KeyFile)); err == nil {
		had := slices.Clone(old.Leaf.DNSNames)
		for _, ip := range old.Leaf.IPAddresses {
			had = append(had, ip.String())
		}
		added := slices.DeleteFunc(names, func(name string) bool { return slices.Contains(had, name) || old.Leaf.VerifyHostname(name) == nil })
		if len(added) == 0 && !s.renew {
			return
		}
		names = slices.Concat(had, added)
	}
	if s.err != nil {
		return
	}
	var issued certs.Issued
	issued, s.err = authority.Sign(names...)
	s.put(issued.Key, part, certs.KeyFile)
	s.put(issued.Cert, part, certs.CertFile)
}

// secret writes no line feed, which a variable filled from the file would keep.
func (s *secrets) secret(prefix string, names ...string) string {
	if kept := strings.TrimSpace(string(s.get(names...))); kept != "" {
		return kept
	}
	made := tokens.New(prefix)
	s.put([]byte(made), names...)
	return made
}

func (s *secrets) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

// get returns nil for a file that is missing.
func (s *secrets) get(names ...string) []byte {
	data, err := os.ReadFile(s.path(names...))
	if !errors.Is(err, fs.ErrNotExist) {
		s.err = cmp.Or(s.err, err)
	}
	return data
}

func (s *secrets) put(data []byte, names ...string) {
	if bytes.Equal(s.get(names...), data) || s.err != nil {
		return
	}
	if s.err = os.MkdirAll(filepath.Dir(s.path(names...)), 0o700); s.err == nil {
		s.written, s.err = s.written+1, renameio.WriteFile(s.path(names...), data, 0o600)
	}
}

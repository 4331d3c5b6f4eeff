// Package certs reads and makes the certificates of an installation.
package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// ServicesName is in the certificate that the services show each other. It is never looked up.
const ServicesName = "services.outlast.internal"

// A folder's files are named as in a Kubernetes Secret that cert-manager fills.
const (
	CAFile   = "ca.crt"
	CertFile = "tls.crt"
	KeyFile  = "tls.key"
)

// rereadInterval is how soon a renewed certificate is in use.
const rereadInterval = time.Second

// Pair is a certificate and its key, as their files hold them now.
type Pair struct {
	certFile, keyFile string

	mu      sync.Mutex
	current *tls.Certificate
	read    time.Time
}

// LoadPair fails if the files cannot be used now. Later, it keeps the last pair that could.
func LoadPair(certFile, keyFile string) (*Pair, error) {
	loaded, err := readPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot use the certificate %s with the key %s: %w", certFile, keyFile, err)
	}
	return &Pair{certFile: certFile, keyFile: keyFile, current: &loaded, read: time.Now()}, nil
}

func readPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := readPEM(certFile)
	key, keyErr := readPEM(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

func readPEM(file string) ([]byte, error) {
	text, err := os.ReadFile(file)
	return bytes.TrimPrefix(text, []byte("\uFEFF")), err
}

// Current has its Leaf set.
func (p *Pair) Current() *tls.Certificate {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.read) > rereadInterval {
		if loaded, err := readPair(p.certFile, p.keyFile); err == nil {
			p.current = &loaded
		}
		p.read = time.Now()
	}
	return p.current
}

// Config shows the pair, as a server or as a client.
func (p *Pair) Config() *tls.Config {
	return &tls.Config{
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.Current(), nil },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return p.Current(), nil },
	}
}

// ReadAuthorities returns the PEM in a file, and a pool of its certificates alone.
func ReadAuthorities(file string) ([]byte, *x509.CertPool, error) {
	text, err := readPEM(file)
	if err != nil {
		return nil, nil, err
	}
	var onlyCertificates []byte // A key in the same file must not be passed on.
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == certificateBlock {
			onlyCertificates = append(onlyCertificates, pem.EncodeToMemory(block)...)
		}
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(onlyCertificates) {
		return nil, nil, fmt.Errorf("%s holds no certificate in PEM form, which begins with -----BEGIN CERTIFICATE-----", file)
	}
	return onlyCertificates, pool, nil
}

// Identity is what a service shows, and whom it trusts.
type Identity struct {
	*Pair
	own, withPublic *x509.CertPool
}

// LoadIdentity reads a folder with the three files.
func LoadIdentity(dir string) (*Identity, error) {
	text, own, err := ReadAuthorities(filepath.Join(dir, CAFile))
	if err != nil {
		return nil, err
	}
	pair, err := LoadPair(filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile))
	if err != nil {
		return nil, err
	}
	if err := pair.Current().Leaf.VerifyHostname(ServicesName); err != nil {
		return nil, fmt.Errorf("%s is not for the DNS name %s, by which services know each other", pair.certFile, ServicesName)
	}
	withPublic, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	withPublic.AppendCertsFromPEM(text)
	return &Identity{pair, own, withPublic}, nil
}

// Mutual is for both ends of a call between services.
func (i *Identity) Mutual() *tls.Config {
	config := i.Config()
	config.MinVersion, config.ServerName = tls.VersionTLS13, ServicesName
	config.RootCAs, config.ClientCAs, config.ClientAuth = i.own, i.own, tls.RequireAndVerifyClientCert
	// The authority also signs for NATS, Redis and the gateway, and perhaps for much else.
	config.VerifyConnection = func(state tls.ConnectionState) error { return state.PeerCertificates[0].VerifyHostname(ServicesName) }
	return config
}

// ForStores is for NATS and Redis, which may be someone else's. A nil identity gives nil.
func (i *Identity) ForStores() *tls.Config {
	if i == nil {
		return nil
	}
	config := i.Config()
	config.RootCAs = i.withPublic
	return config
}

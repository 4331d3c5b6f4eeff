package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"
)

const (
	certificateBlock = "CERTIFICATE"
	year             = 365 * 24 * time.Hour
	// Apple's clients refuse a server's certificate that lasts longer than 825 days.
	authorityLife, leafLife = 10 * year, 2 * year
)

// Issued is a certificate and its key, in PEM form.
type Issued struct{ Cert, Key []byte }

// NewAuthority makes one that signs for one installation.
func NewAuthority() (Issued, error) {
	return issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Outlast authority"}, NotAfter: time.Now().Add(authorityLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
}

// Sign makes a certificate for some DNS names and IP addresses, good for servers and clients.
func (authority Issued) Sign(names ...string) (Issued, error) {
	signer, err := tls.X509KeyPair(authority.Cert, authority.Key)
	if err != nil {
		return Issued{}, err
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: names[0]}, NotAfter: time.Now().Add(leafLife), KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, name)
		}
	}
	return issue(leaf, &signer)
}

// issue takes nil for a certificate that signs itself.
func issue(template *x509.Certificate, signer *tls.Certificate) (Issued, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Issued{}, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-time.Hour) // for clocks that are behind
	cert, certErr := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	keyBytes, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return Issued{
		Cert: pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: cert}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}),
	}, errors.Join(certErr, keyErr)
}

// Package sshagent offers a job its SSH key as ssh-agent would, so that the key is never in a file.
package sshagent

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// Serve listens at the key's socket until stop is called. An error is worded for the job's owner.
func Serve(key *storev1.SshKey) (stop func(), err error) {
	keyring, err := load(key)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", key.GetSocket())
	if err != nil {
		return nil, err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_ = agent.ServeAgent(keyring, conn) // It fails when the client hangs up.
			}()
		}
	}()
	return func() {
		listener.Close()
		// A process that could not be ended may still be connected.
		_ = keyring.RemoveAll()
	}, nil
}

func load(key *storev1.SshKey) (agent.Agent, error) {
	private, err := unlock(clean(key.GetPrivateKey()), key.GetPassphrase())
	if err != nil {
		return nil, err
	}
	keyring := agent.NewKeyring()
	if text := clean(key.GetCertificate()); len(text) > 0 {
		public, _, _, _, err := ssh.ParseAuthorizedKey(text)
		if err != nil {
			return nil, errors.New("ssh_public_key_data is no certificate: give the content of the key's -cert.pub file")
		}
		// The field's name suggests the key's public half, which is harmless.
		if certificate, ok := public.(*ssh.Certificate); ok && keyring.Add(agent.AddedKey{PrivateKey: private, Certificate: certificate}) != nil {
			return nil, errors.New("ssh_public_key_data is the certificate of another key than ssh_key_data: have this one signed")
		}
	}
	return keyring, keyring.Add(agent.AddedKey{PrivateKey: private})
}

func clean(text string) []byte {
	return []byte(strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")))
}

// unlock returns one of crypto's private keys, which have no type in common.
func unlock(key []byte, passphrase string) (private any, err error) {
	private, err = ssh.ParseRawPrivateKey(key)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		// No prompt takes a line break, so it is that of the file which held the passphrase.
		if passphrase = strings.TrimRight(passphrase, "\r\n"); passphrase == "" {
			return nil, errors.New("the key has a passphrase: give it as the credential's ssh_key_unlock")
		}
		private, err = ssh.ParseRawPrivateKeyWithPassphrase(key, []byte(passphrase))
	}
	switch {
	case errors.Is(err, x509.IncorrectPasswordError):
		return nil, errors.New("ssh_key_unlock is not the key's passphrase: correct the credential")
	case err != nil:
		return nil, fmt.Errorf("ssh_key_data cannot be read (%w): give an RSA, ECDSA or Ed25519 private key, as `ssh-keygen -p -f FILE` rewrites it", err)
	}
	return private, nil
}

// Package vault reads secrets from the key-value engines of HashiCorp Vault and OpenBao.
package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/outlast-run/outlast/internal/outbound"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Server has the inputs of a lookup credential.
type Server struct {
	URL, Namespace, CACert string
	// Without a Token, it logs in by the AppRole that is mounted at AuthPath.
	Token, AuthPath, RoleID, SecretID string
	// Versioned is for version 2 of the engine.
	Versioned bool
}

// Session serves one claim. It logs in once and reads each secret once, so a user and a password that lie together
// are of one version. Its errors are fit to show.
type Session struct {
	server  Server
	allowed outbound.AllowList
	secrets map[place]keys
}

type place struct {
	path    string
	version int32
}

type keys map[string]json.RawMessage

// NewSession makes no call yet.
func NewSession(server Server, allowed outbound.AllowList) *Session {
	return &Session{server: server, allowed: allowed, secrets: map[place]keys{}}
}

// Get returns a string as it is, null as nothing, and any other value as JSON. After a fault that may pass, it tries
// again until ctx ends.
func (s *Session) Get(ctx context.Context, lookup *outlastv1.Lookup) (string, error) {
	if err := s.logIn(ctx); err != nil {
		return "", fmt.Errorf("cannot log in by AppRole: %w", err)
	}
	at := place{strings.Join(partsOf(lookup.SecretBackend, lookup.SecretPath), "/"), lookup.SecretVersion}
	if s.secrets[at] == nil {
		secret, err := s.read(ctx, lookup)
		if err != nil {
			return "", fmt.Errorf("cannot read %.200s: %w", at.path, err)
		}
		s.secrets[at] = secret
	}
	value, found := s.secrets[at][lookup.SecretKey]
	if !found {
		return "", fmt.Errorf("%.200s has no key %.80q; add it there, or correct the secret_key", at.path, lookup.SecretKey)
	}
	text := ""
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return text, nil
}

func partsOf(paths ...string) []string {
	return strings.FieldsFunc(strings.Join(paths, "/"), func(r rune) bool { return r == '/' })
}

func (s *Session) logIn(ctx context.Context) error {
	if s.server.Token != "" {
		return nil
	}
	// The token is not revoked afterwards, as that would also revoke any dynamic secret that it has read.
	answer, err := s.call(ctx, call{
		method: http.MethodPost, path: partsOf("auth", s.server.AuthPath, "login"),
		body: map[string]string{"role_id": s.server.RoleID, "secret_id": s.server.SecretID},
	})
	if refused, ok := errors.AsType[refusal](err); ok && slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound}, refused.code) {
		return fmt.Errorf("%w; check the role_id, secret_id and default_auth_path", err)
	}
	if s.server.Token = answer.Auth.ClientToken; err == nil && s.server.Token == "" {
		return errNotVault
	}
	return err
}

func (s *Session) read(ctx context.Context, lookup *outlastv1.Lookup) (keys, error) {
	reading := call{method: http.MethodGet, path: partsOf(lookup.SecretBackend, lookup.SecretPath)}
	if s.server.Versioned {
		reading.path = slices.Insert(reading.path, max(1, len(partsOf(lookup.SecretBackend))), "data")
	}
	if lookup.SecretVersion != 0 {
		reading.query = url.Values{"version": {strconv.Itoa(int(lookup.SecretVersion))}}
	}
	answer, err := s.call(ctx, reading)
	switch refused, _ := errors.AsType[refusal](err); {
	case refused.code == http.StatusNotFound:
		return nil, fmt.Errorf("%w; check the path and version, and that api_version is that of the engine", err)
	case refused.code == http.StatusForbidden:
		return nil, fmt.Errorf("%w; check that the token has not expired, and that its policy lets it read %.200s", err, strings.Join(reading.path, "/"))
	case err != nil:
		return nil, err
	}
	// As in AWX, version 2 can also be read as version 1, with `data` in the path.
	secret := answer.Data
	if s.server.Versioned || len(secret) == 2 && secret["data"] != nil && secret["metadata"] != nil && slices.Contains(reading.path, "data") {
		secret = nil
		_ = json.Unmarshal(answer.Data["data"], &secret) // What is no object leaves it nil.
	}
	if secret == nil {
		return nil, errNotVault
	}
	return secret, nil
}

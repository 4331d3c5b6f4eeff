package vault

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/outlast-run/outlast/internal/outbound"
)

const (
	// tryPatience leaves time for another try after a connection that hangs.
	tryPatience = 8 * time.Second
	// maxAnswer is twice the largest entry that Vault's own storage takes by default.
	maxAnswer = 2 << 20
)

var (
	errNotVault = errors.New("the answer is not one of Vault's; check the url and the api_version")
	errTooLarge = errors.New("the answer is past the limit of 2 MiB; keep this value in a secret of its own")
)

type call struct {
	method string
	path   []string
	query  url.Values
	body   map[string]string
}

type answer struct {
	Data keys
	Auth struct {
		ClientToken string `json:"client_token"`
	}
	Errors []string
}

// A refusal is an answer other than OK.
type refusal struct {
	code int
	said string
}

func (r refusal) Error() string {
	text := fmt.Sprintf("Vault answered %d %s", r.code, http.StatusText(r.code))
	if r.said != "" {
		text += fmt.Sprintf(" (%.200s)", r.said)
	}
	if r.code/100 == 3 {
		text += ", and redirects are not followed; give the url of the active server, or of a load balancer"
	}
	return text
}

// mayPass is true while Vault is sealed, busy or behind its leader, and for a failed connection that a second might mend.
func mayPass(err error) bool {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.code >= http.StatusInternalServerError || refused.code == http.StatusTooManyRequests || refused.code == http.StatusPreconditionFailed
	}
	_, unknown := errors.AsType[x509.UnknownAuthorityError](err)
	_, misnamed := errors.AsType[x509.HostnameError](err)
	return !unknown && !misnamed && !errors.Is(err, outbound.ErrNotAllowed) && !errors.Is(err, errNotVault) && !errors.Is(err, errTooLarge)
}

func (s *Session) call(ctx context.Context, c call) (answer, error) {
	target, err := outbound.ParseURL(s.server.URL)
	if err != nil {
		return answer{}, fmt.Errorf("the url %w", err)
	}
	// People paste the address with its /v1, too.
	prefix := strings.TrimSuffix(strings.TrimRight(target.Path, "/"), "/v1")
	target = &url.URL{Scheme: target.Scheme, Host: target.Host, Path: prefix + "/v1/" + strings.Join(c.path, "/"), RawQuery: c.query.Encode()}

	var last error
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 50*time.Millisecond, 2*time.Second
	got, err := backoff.Retry(ctx, func() (answer, error) {
		got, err := s.try(ctx, c, target)
		// A try that the deadline cuts short says less than the one before.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if err != nil && !mayPass(err) {
			err = backoff.Permanent(err)
		}
		return got, err
	}, backoff.WithBackOff(pauses))
	if err != nil {
		return answer{}, cmp.Or(last, err)
	}
	return got, nil
}

func (s *Session) try(ctx context.Context, c call, target *url.URL) (got answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, tryPatience)
	defer cancel()
	var body []byte
	if c.body != nil {
		body, _ = json.Marshal(c.body) // It takes any strings.
	}
	request, err := http.NewRequestWithContext(ctx, c.method, target.String(), bytes.NewReader(body))
	if err != nil {
		return got, err
	}
	for name, value := range map[string]string{"X-Vault-Request": "true", "X-Vault-Token": s.server.Token, "X-Vault-Namespace": s.server.Namespace} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	trust := &tls.Config{}
	if s.server.CACert != "" {
		trust.RootCAs = x509.NewCertPool()
		trust.RootCAs.AppendCertsFromPEM([]byte(s.server.CACert))
	}
	response, err := s.allowed.Do(request, trust)
	if err != nil {
		return got, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	switch invalid := json.Unmarshal(text, &got); {
	case response.StatusCode != http.StatusOK:
		return got, refusal{response.StatusCode, s.withoutSecrets(strings.Join(got.Errors, "; "))}
	case err != nil:
		return got, fmt.Errorf("the answer of %s broke off", target.Hostname())
	case len(text) > maxAnswer:
		return got, errTooLarge
	case invalid != nil:
		return got, errNotVault
	}
	return got, nil
}

// withoutSecrets also puts a message on one line.
func (s *Session) withoutSecrets(said string) string {
	for _, secret := range []string{s.server.Token, s.server.SecretID} {
		if secret != "" {
			said = strings.ReplaceAll(said, secret, "********")
		}
	}
	return strings.Join(strings.Fields(said), " ")
}

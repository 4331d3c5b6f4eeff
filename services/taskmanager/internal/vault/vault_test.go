package vault

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/outbound"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var loopback = outbound.Allowing([]string{"127.0.0.1"})

func at(path, key string) *outlastv1.Lookup {
	return &outlastv1.Lookup{SecretPath: path, SecretKey: key}
}

// answering starts a server that gives each call the same answer, and counts them.
func answering(t *testing.T, code int, body string) (url string, calls *atomic.Int32) {
	calls = &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL, calls
}

func TestASessionLogsInOnceAndReadsEachSecretOnce(t *testing.T) {
	calls := make(chan string, 10)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var login map[string]string
		_ = json.NewDecoder(r.Body).Decode(&login)
		calls <- strings.Join([]string{r.Method, r.RequestURI, r.Header.Get("X-Vault-Namespace"), r.Header.Get("X-Vault-Token") + login["role_id"] + login["secret_id"]}, " ")
		_, _ = io.WriteString(w, `{"auth": {"client_token": "token"}, "data": {"data": {"user": "me", "port": 9007199254740993, "none": null}}}`)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	settings := Server{URL: server.URL + "/proxy/v1/", Namespace: "ops", AuthPath: "/roles/", RoleID: "role", SecretID: "+secret", Versioned: true}

	_, err := NewSession(settings, loopback).Get(t.Context(), at("kv/db", "user"))
	require.ErrorContains(t, err, "is not trusted")

	settings.CACert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	session := NewSession(settings, loopback)
	var got []string
	for _, lookup := range []*outlastv1.Lookup{
		at("/kv/db", "user"), at("kv/db", "port"), at("kv/db", "none"), {SecretBackend: "team/kv", SecretPath: "a b?#%", SecretKey: "user", SecretVersion: 3},
	} {
		text, err := session.Get(t.Context(), lookup)
		require.NoError(t, err)
		got = append(got, text)
	}
	assert.Equal(t, []string{"me", "9007199254740993", "", "me"}, got)
	require.Len(t, calls, 3)
	assert.Equal(t, []string{
		"POST /proxy/v1/auth/roles/login ops role+secret", "GET /proxy/v1/kv/data/db ops token", "GET /proxy/v1/team/kv/data/a%20b%3F%23%25?version=3 ops token",
	}, []string{<-calls, <-calls, <-calls})
}

func TestWhatWouldFailAgainIsTriedOnce(t *testing.T) {
	for _, c := range []struct {
		code       int
		body, want string
	}{
		{http.StatusForbidden, `{"errors": ["no\n\thunter2"]}`, "cannot read kv/db: Vault answered 403 Forbidden (no ********); check that the token has not expired"},
		{http.StatusNotFound, `{"errors": []}`, "Vault answered 404 Not Found; check the path"},
		{http.StatusTemporaryRedirect, "", "redirects are not followed"},
		{http.StatusOK, `{"data": {"other": "hunter2"}}`, `kv/db has no key "user"`},
		{http.StatusOK, "<html>hunter2", "not one of Vault's"},
		{http.StatusOK, "{}", "not one of Vault's"},
		{http.StatusOK, strings.Repeat(" ", maxAnswer) + "{}", "past the limit of 2 MiB"},
	} {
		url, calls := answering(t, c.code, c.body)
		_, err := NewSession(Server{URL: url, Token: "hunter2"}, loopback).Get(t.Context(), at("kv/db", "user"))
		if assert.ErrorContains(t, err, c.want) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
		assert.EqualValues(t, 1, calls.Load(), c.want)
	}
}

func TestOnlyAnAllowedHostIsCalled(t *testing.T) {
	url, calls := answering(t, http.StatusOK, `{"data": {"user": "me"}}`)
	_, err := NewSession(Server{URL: url, Token: "token"}, outbound.AllowList{}).Get(t.Context(), at("kv/db", "user"))
	assert.ErrorIs(t, err, outbound.ErrNotAllowed)
	assert.Zero(t, calls.Load())
}

func TestAPassingFaultIsTriedAgainUntilTheDeadline(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch calls.Add(1) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2, 4:
			http.Error(w, `{"errors": ["Vault is sealed"]}`, http.StatusServiceUnavailable)
		case 3:
			_, _ = io.WriteString(w, `{"data": {"user": "me"}}`)
		default:
			cancel()
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	session := NewSession(Server{URL: server.URL, Token: "token"}, loopback)
	text, err := session.Get(ctx, at("kv/db", "user"))
	require.NoError(t, err)
	assert.Equal(t, "me", text)

	_, err = session.Get(ctx, at("kv/other", "user"))
	assert.EqualError(t, err, "cannot read kv/other: Vault answered 503 Service Unavailable (Vault is sealed)")
}

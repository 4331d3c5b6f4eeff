package connect

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

func dataFolder(t *testing.T, dir, url, token string) string {
	require.NoError(t, os.MkdirAll(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, ServerFile), []byte(url+"\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, TokenFile), []byte(token+"\r\n"), 0o600))
	return dir
}

func TestDefaultDataDir(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for xdg, want := range map[string]string{"/xdg": "/xdg/outlast", "": "/home/me/.local/share/outlast", "relative": "/home/me/.local/share/outlast"} {
		t.Setenv("XDG_DATA_HOME", xdg)
		dir, err := DefaultDataDir()
		require.NoError(t, err)
		assert.Equal(t, want, dir)
	}
}

// Resolve only reads files: none of these addresses is dialled.
func TestResolve(t *testing.T) {
	base := t.TempDir()
	t.Setenv("XDG_DATA_HOME", base)
	ownConfigFolder(t)
	dataFolder(t, filepath.Join(base, "outlast"), "http://home.invalid:1", "home")
	other := dataFolder(t, t.TempDir(), "http://other.invalid:2", "other")
	empty := t.TempDir()

	for name, c := range map[string]struct {
		flags                  Flags
		variable               string
		server, token, refusal string
	}{
		"default folder":            {server: "http://home.invalid:1", token: "home"},
		"folder by variable":        {variable: other, server: "http://other.invalid:2", token: "other"},
		"folder by flag":            {flags: Flags{Data: other}, variable: empty, server: "http://other.invalid:2", token: "other"},
		"both given":                {flags: Flags{Server: "HTTPS://Far.invalid/", Token: " t\n"}, variable: empty, server: "https://far.invalid:443", token: "t"},
		"IPv6":                      {flags: Flags{Server: "http://[::1]:5", Token: "t"}, server: "http://[::1]:5", token: "t"},
		"token alone":               {flags: Flags{Token: "t"}, server: "http://home.invalid:1", token: "t"},
		"the folder's own server":   {flags: Flags{Server: "http://home.invalid:1/"}, server: "http://home.invalid:1", token: "home"},
		"another server":            {flags: Flags{Server: "http://far.invalid:1"}, refusal: "no token for http://far.invalid:1"},
		"another port":              {flags: Flags{Server: "http://home.invalid:2"}, refusal: "no token for"},
		"a server and no folder":    {flags: Flags{Server: "http://far.invalid:1"}, variable: empty, refusal: "no token for"},
		"nothing":                   {variable: empty, refusal: "start one with `outlast up`"},
		"no scheme":                 {flags: Flags{Server: "far.invalid:7", Token: "t"}, refusal: "write http://HOST:PORT"},
		"a path":                    {flags: Flags{Server: "http://far.invalid/v1", Token: "t"}, refusal: "write http://HOST:PORT"},
		"no such port":              {flags: Flags{Server: "http://far.invalid:70000", Token: "t"}, refusal: "write http://HOST:PORT"},
		"a password":                {flags: Flags{Server: "http://me:hush@far.invalid", Token: "t"}, refusal: "takes no user or password"},
		"a token that is two lines": {flags: Flags{Token: "hush\nhush"}, refusal: "copy it again"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("OUTLAST_DATA", c.variable)
			target, err := c.flags.Resolve()
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				assert.NotContains(t, err.Error(), "hush")
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.server, target.server.String())
			assert.Equal(t, c.token, target.token)
		})
	}
}

func call(t *testing.T, flags Flags) error {
	target, err := flags.Resolve()
	require.NoError(t, err)
	conn, err := target.Dial()
	require.NoError(t, err)
	defer conn.Close()
	_, err = grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	return target.Explain(err)
}

func TestFailuresNameTheirRemedy(t *testing.T) {
	ownConfigFolder(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		switch metadata.ValueFromIncomingContext(ctx, "authorization")[0] {
		case "Bearer right":
			return handle(ctx, request)
		case "Bearer unlucky":
			return nil, status.Error(codes.Unavailable, "history is away")
		}
		return nil, status.Error(codes.Unauthenticated, "unknown token")
	}))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	url := "http://" + listener.Addr().String()
	stale := dataFolder(t, t.TempDir(), url, "stale")

	require.NoError(t, call(t, Flags{Server: url, Token: "right"}))
	assert.ErrorContains(t, call(t, Flags{Server: url, Token: "wrong"}), url+" refused the token: unknown token")
	assert.ErrorContains(t, call(t, Flags{Data: stale}), "refused the token in "+filepath.Join(stale, TokenFile))
	assert.Equal(t, "history is away", status.Convert(call(t, Flags{Server: url, Token: "unlucky"})).Message())

	server.Stop()
	assert.EqualError(t, call(t, Flags{Data: stale}),
		"cannot reach Outlast at "+url+" (connection refused): if it has stopped, start `outlast up` again with the flags and variables that it had; its data folder is "+stale)
	assert.ErrorContains(t, call(t, Flags{Server: url, Token: "right"}), "(connection refused): check that it runs")

	website := httptest.NewServer(http.NotFoundHandler())
	defer website.Close()
	assert.ErrorContains(t, call(t, Flags{Server: website.URL, Token: "right"}), "cannot reach Outlast at "+website.URL)
}

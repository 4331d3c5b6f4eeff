package test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A workstation is someone's own home folder, with no token in the environment and no browser.
type workstation struct {
	t    *testing.T
	home string
	env  []string
}

func newWorkstation(t *testing.T, server string) workstation {
	home := t.TempDir()
	return workstation{t, home, []string{
		"HOME=" + home, "XDG_CONFIG_HOME=", "XDG_DATA_HOME=", "DISPLAY=", "WAYLAND_DISPLAY=", "NO_COLOR=1", "OUTLAST_SERVER=" + server,
	}}
}

func (w workstation) cli(args ...string) cliResult { return runCLI(w.t, w.home, w.env, args...) }

func (w workstation) logins() []string {
	files, err := filepath.Glob(filepath.Join(w.home, ".config", "outlast", "logins", "*"))
	require.NoError(w.t, err)
	return files
}

func (w workstation) logIn(input string) *process {
	return startAdjusted(w.t, func(cmd *exec.Cmd) { cmd.Stdin = strings.NewReader(input) }, w.env, "login", "operator")
}

func TestLogin(t *testing.T) {
	t.Parallel()
	provider, err := mockoidc.Run()
	require.NoError(t, err)
	t.Cleanup(func() { _ = provider.Server.Close() })
	o := startUp(t, "--no-agent")
	const password = "correct horse battery"
	o.write("password.txt", password+"\r\n")
	o.write("client-secret.txt", provider.ClientSecret+"\n")
	o.apply(`
{kind: User, name: operator, password: {file: password.txt}}
---
{kind: JobTemplate, name: deploy, command: ["true"]}
---
{kind: Team, name: deployers, users: [operator], oidc_groups: [release]}
---
{kind: RoleAssignment, name: deployers, role: execute, teams: [deployers], job_templates: [deploy]}
---
kind: Installation
name: default
login:
  oidc: {issuer: "` + provider.Issuer() + `", client_id: "` + provider.ClientID + `", client_secret: {file: client-secret.txt}, scopes: [profile, groups]}
`)

	t.Run("a password on a terminal", func(t *testing.T) {
		w := newWorkstation(t, o.url)
		assert.Contains(t, w.cli("jobs").stderr, "run `outlast login`")

		p := startOnTerminal(t, w.env, "login", "operator")
		p.answer("Password: ", "half of i\x03")
		assert.Equal(t, 2, p.wait())
		p.awaitEcho(true)

		p = startOnTerminal(t, w.env, "login", "operator")
		p.answer("Password: ", password+"\r")
		require.Zero(t, p.wait())
		await(t, "the screen", func() bool { return strings.Contains(p.output(), "Logged in to "+o.url+" as operator, until ") })
		assert.NotContains(t, p.output(), "horse")
		require.Len(t, w.logins(), 1)
		info, err := os.Stat(w.logins()[0])
		require.NoError(t, err)
		assert.EqualValues(t, 0o600, info.Mode().Perm())
		assert.Contains(t, w.cli("token", "list").stdout, "login from 127.0.0.1")

		assert.Equal(t, "Logged out of "+o.url+".\n", w.cli("logout").stdout)
		assert.Empty(t, w.logins())
		assert.Empty(t, o.cli("token", "list", "operator").stdout)
	})

	t.Run("a revoked login ends its stream", func(t *testing.T) {
		w := newWorkstation(t, o.url)
		wrong := w.logIn("another password\n")
		assert.Equal(t, 2, wrong.wait())
		assert.Contains(t, wrong.output(), "outlast: the name or the password is wrong")
		for range 2 {
			require.Zero(t, w.logIn(password+"\r\n").wait())
		}
		listed, err := outlastv1.NewAccountServiceClient(o.conn).ListTokens(o.ctx, &outlastv1.ListTokensRequest{Account: "operator"})
		require.NoError(t, err)
		require.Len(t, listed.Tokens, 1, "a login ends the one that it replaces")

		waiting := startProcess(t, w.env, "launch", "deploy", "--wait")
		waiting.awaitOutput(`(?i)waiting|no node`)
		require.Zero(t, o.cli("token", "revoke", listed.Tokens[0].Id).exitCode)
		assert.Equal(t, 2, waiting.wait())
		assert.Regexp(t, "refused your login as operator: .*the login has been revoked.*`outlast login`", waiting.output())
		assert.Zero(t, w.cli("logout").exitCode)
	})

	t.Run("OIDC groups give a role", func(t *testing.T) {
		w := newWorkstation(t, o.url)
		provider.QueueUser(&mockoidc.MockUser{Subject: "1", PreferredUsername: "releaser", Groups: []string{"release"}})
		p := startProcess(t, w.env, "login")
		page := p.awaitOutput(`(http://\S+)\n`)
		visit, err := http.NewRequestWithContext(t.Context(), http.MethodGet, page, nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(visit)
		require.NoError(t, err)
		defer response.Body.Close()
		assert.Equal(t, http.StatusOK, response.StatusCode)
		require.Zero(t, p.wait())
		assert.Contains(t, p.output(), "as oidc:releaser, until")
		assert.Contains(t, w.cli("launch", "deploy", "-o", "json").stdout, `"oidc:releaser"`)
		assert.Regexp(t, `oidc:releaser +enabled .* release`, o.cli("oidc-user", "list").stdout)
		assert.Equal(t, 2, w.cli("oidc-user", "disable", "releaser").exitCode)
		earlier := strings.TrimSpace(w.cli("token", "create").stdout)
		assert.Equal(t, http.StatusOK, o.restAs(earlier, "POST", "/v1/jobs", `{"template": "deploy"}`).status)

		// Over ssh, the browser cannot reach the callback. By now they have left the group.
		provider.QueueUser(&mockoidc.MockUser{Subject: "1", PreferredUsername: "releaser"})
		remote := startOnTerminal(t, w.env, "login")
		visit, err = http.NewRequestWithContext(t.Context(), http.MethodGet, remote.awaitOutput(`(http://\S+)\r\n`), nil)
		require.NoError(t, err)
		response, err = http.DefaultTransport.RoundTrip(visit)
		require.NoError(t, err)
		defer response.Body.Close()
		ended := response.Header.Get("Location")
		remote.answer(`address here.\s+`, strings.Replace(ended, "state=", "state=other", 1)+"\r")
		remote.answer(`That is not where this login ended.*\s+`, ended+"\r")
		require.Zero(t, remote.wait())
		assert.Equal(t, 2, w.cli("launch", "deploy").exitCode)
		assert.Equal(t, http.StatusNotFound, o.restAs(earlier, "POST", "/v1/jobs", `{"template": "deploy"}`).status)

		require.Zero(t, o.cli("oidc-user", "disable", "releaser").exitCode)
		assert.Contains(t, w.cli("jobs").stderr, "refused your login as oidc:releaser")
		assert.Contains(t, o.rest("POST", "/v1/oidc_users/oidc:releaser:enable", "").body, `"oidc:releaser"`)
		assert.Equal(t, http.StatusOK, o.rest("DELETE", "/v1/oidc_users/releaser", "").status)
		assert.NotContains(t, o.rest("GET", "/v1/oidc_users", "").body, "releaser")
	})

	t.Run("over REST and gRPC", func(t *testing.T) {
		in := o.restAs("", "POST", "/v1/login", `{"username": "operator", "password": "`+password+`"}`)
		assert.Contains(t, in.body, `"login from 127.0.0.1"`)
		assert.Equal(t, "no-store", in.header.Get("Cache-Control"))
		accounts, large := outlastv1.NewAccountServiceClient(o.conn), strings.Repeat("x", 17<<10)
		claiming := metadata.AppendToOutgoingContext(t.Context(), "x-forwarded-for", "192.0.2.1")
		response, err := accounts.Login(claiming, &outlastv1.LoginRequest{Username: "operator", Password: password})
		require.NoError(t, err)
		assert.Equal(t, "login from 127.0.0.1", response.Token.Description, "no proxy is trusted")

		assert.Equal(t, http.StatusRequestEntityTooLarge, o.restAs("", "POST", "/v1/login", `{"username": "operator", "password": "`+large+`"}`).status)
		_, err = accounts.Login(t.Context(), &outlastv1.LoginRequest{Username: "operator", Password: large})
		assert.Equal(t, codes.ResourceExhausted, status.Code(err))
		assert.ErrorContains(t, err, "at most 16 KiB")

		const misplaced = "a-password-in-the-wrong-field"
		assert.Equal(t, http.StatusUnauthorized, o.restAs("", "POST", "/v1/login", `{"username": "`+misplaced+`", "password": "x"}`).status)
		const chosen = "a staple of my own"
		changed := o.restAs(response.Secret, "POST", "/v1/me:change_password", `{"current_password": "`+password+`", "new_password": "`+chosen+`"}`)
		assert.Contains(t, changed.body, `"login from 127.0.0.1"`)
		assert.Equal(t, http.StatusUnauthorized, o.restAs(response.Secret, "GET", "/v1/me", "").status)
		assert.Equal(t, http.StatusOK, o.restAs("", "POST", "/v1/login", `{"username": "operator", "password": "`+chosen+`"}`).status)
		assert.Contains(t, o.rest("GET", "/v1/audit?action=changed_password", "").body, `"actor":"operator"`)

		kept := o.server.output()
		require.NoError(t, filepath.WalkDir(o.path("data"), func(path string, _ os.DirEntry, err error) error {
			data, _ := os.ReadFile(path)
			kept += string(data)
			return err
		}))
		require.True(t, strings.Contains(kept, response.Token.Id))
		for _, secret := range []string{password, chosen, misplaced, response.Secret, provider.ClientSecret} {
			assert.False(t, strings.Contains(kept, secret), secret)
		}
	})
}

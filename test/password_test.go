package test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChangingAPassword(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply("{kind: User, name: operator, password: given password}")
	w := newWorkstation(t, o.url)
	assert.Contains(t, w.cli("password").stderr, "run `outlast login USER` first")
	require.Zero(t, w.logIn("given password\n").wait())

	typing := func(again string) *process {
		p := startOnTerminal(t, w.env, "password")
		p.answer("Current password: ", "given password\r")
		p.answer("New password: ", "typed password\r")
		p.answer("The same again: ", again+"\r")
		return p.process
	}
	assert.Equal(t, 2, typing("typed passwrod").wait())
	typed := typing("typed password")
	require.Zero(t, typed.wait())
	assert.NotContains(t, typed.output(), "typed password")
	assert.Contains(t, w.cli("whoami").stdout, "operator", "the new login is saved")

	piping := func(input string) *process {
		return startAdjusted(t, func(cmd *exec.Cmd) { cmd.Stdin = strings.NewReader(input) }, w.env, "password")
	}
	wrong := piping("given password\npiped password\n")
	assert.Equal(t, 2, wrong.wait())
	assert.Contains(t, wrong.output(), "the current password is wrong")
	require.Zero(t, piping("typed password\r\npiped password").wait())
	assert.Zero(t, w.logIn("piped password\n").wait())
}

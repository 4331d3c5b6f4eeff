package test

import (
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

func TestAHangUpEndsNoDaemon(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	require.NoError(t, o.server.cmd.Process.Signal(syscall.SIGHUP))
	o.apply(`{kind: JobTemplate, name: hello, command: ["true"]}`)
	o.server.stop()
	assert.Contains(t, o.server.output(), "Outlast has stopped")
}

func TestCtrlCWhileUpStartsIsAStop(t *testing.T) {
	t.Parallel()
	o := &installation{t: t, dir: scratch(t)}
	up := startProcess(t, nil, "up", "--data", o.path("data"), "--listen", "127.0.0.1:0")
	await(t, "up to claim its folder", func() bool { _, err := os.Stat(o.path("data", "format")); return err == nil })
	require.NoError(t, up.cmd.Process.Signal(os.Interrupt))
	assert.Zero(t, up.wait(), up.output())
}

func TestASecondCtrlCEndsASlowStop(t *testing.T) {
	t.Parallel()
	o := &installation{t: t, dir: scratch(t), nats: natsproc.Start(t, 1)}
	// In a shell's background, the gateway would inherit an ignored SIGINT.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, os.Interrupt)
	gateway := o.serve("gateway", "--stop-delay", "30")
	signal.Stop(caught)
	o.ctx, o.url = t.Context(), "http://"+gateway.awaitOutput(`msg=serving .*address=(\S+)`)
	await(t, "it to serve", func() bool { return o.rest("GET", "/healthz", "").status == 200 })
	await(t, "it to exit", func() bool {
		_ = gateway.cmd.Process.Signal(os.Interrupt)
		return gateway.hasExited()
	})
	assert.Equal(t, -1, gateway.wait(), "the signal ended it")
}

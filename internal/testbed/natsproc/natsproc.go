// Package natsproc runs real NATS servers for tests, each as a process of its own, so that a test
// can kill them. A server is the test binary run again: call Main first in TestMain.
package natsproc

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/procs"
)

// Cluster is one server, or several that replicate. Calls about one server must not overlap.
type Cluster struct {
	t       testing.TB
	servers []*process
}

type process struct {
	settings settings
	logFile  string
	// running is nil while the server is down.
	running *exec.Cmd
}

// Start runs servers on loopback, with JetStream and every write synced, until the test ends. It
// returns once they accept connections; several may then still be electing a leader. A server's
// name is its index.
func Start(t testing.TB, servers int) *Cluster {
	t.Helper()
	return StartVia(t, servers, func(_, _ int, address string) string { return address })
}

// StartVia is Start for a test that comes between the servers. One reaches another only at the
// HOST:PORT that via gives in place of the other's own.
func StartVia(t testing.TB, servers int, via func(from, to int, address string) string) *Cluster {
	t.Helper()
	require.True(t, mainCalled, "call natsproc.Main first in TestMain")
	c := &Cluster{t: t}
	for i := range servers {
		dir := t.TempDir()
		s := settings{Name: strconv.Itoa(i), Dir: filepath.Join(dir, "store"), Port: ReservePort(t)}
		if servers > 1 {
			s.RoutePort, s.DeadPort = ReservePort(t), ReservePort(t)
		}
		c.servers = append(c.servers, &process{settings: s, logFile: filepath.Join(dir, "log")})
	}
	t.Cleanup(c.stop)
	for from, p := range c.servers {
		var routes []string
		for to, other := range c.servers {
			if to != from {
				routes = append(routes, "nats://"+via(from, to, fmt.Sprint("127.0.0.1:", other.settings.RoutePort)))
			}
		}
		p.settings.Routes = strings.Join(routes, ",")
		c.spawn(p)
	}
	for _, p := range c.servers {
		c.await(p)
	}
	return c
}

// URL names every server, separated by commas.
func (c *Cluster) URL() string {
	var urls []string
	for _, p := range c.servers {
		urls = append(urls, urlOf(p.settings.Port))
	}
	return strings.Join(urls, ",")
}

// Dir is a server's store folder, which a test may damage while the server is down.
func (c *Cluster) Dir(i int) string { return c.servers[i].settings.Dir }

// LogFile is where a server's log is, until the test ends.
func (c *Cluster) LogFile(i int) string { return c.servers[i].logFile }

// Signal sends a signal to a server, if it runs. SIGSTOP freezes it, and SIGCONT wakes it.
func (c *Cluster) Signal(i int, signal syscall.Signal) {
	if running := c.servers[i].running; running != nil {
		_ = procs.Signal(running.Process.Pid, signal)
	}
}

// Kill ends a server with SIGKILL, if it runs, and waits until it is gone.
func (c *Cluster) Kill(i int) {
	if p := c.servers[i]; p.running != nil {
		_ = p.running.Process.Kill()
		_ = p.running.Wait()
		p.running = nil
	}
}

// Restart kills a server if it runs, and starts it on the same ports and folder. It returns once
// the server accepts connections.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Kill(i)
	c.spawn(c.servers[i])
	c.await(c.servers[i])
}

func (c *Cluster) spawn(p *process) {
	encoded, err := json.Marshal(p.settings)
	require.NoError(c.t, err)
	self, err := os.Executable()
	require.NoError(c.t, err)
	log, err := os.OpenFile(p.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(c.t, err)
	defer log.Close()

	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), settingsVariable+"="+string(encoded))
	cmd.Stdout, cmd.Stderr = log, log
	// A test that panics or times out runs no clean-up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(c.t, cmd.Start())
	p.running = cmd
}

func (c *Cluster) await(p *process) {
	c.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := nats.Connect(urlOf(p.settings.Port))
		if err == nil {
			conn.Close()
			return
		}
		require.True(c.t, time.Now().Before(deadline), "NATS server %s did not start: %v", p.settings.Name, err)
	}
}

func (c *Cluster) stop() {
	const shown = 4 << 10
	for i, p := range c.servers {
		c.Kill(i)
		if log, err := os.ReadFile(p.logFile); err == nil && c.t.Failed() {
			c.t.Logf("the log of NATS server %d ends with:\n%s", i, log[max(0, len(log)-shown):])
		}
	}
}

func urlOf(port int) string { return fmt.Sprintf("nats://127.0.0.1:%d", port) }

// ReservePort holds a port until the test ends, also while its server is down. Linux gives a bound
// port to no one who asks for a free one, yet lets a server listen on it if both set SO_REUSEADDR.
func ReservePort(t testing.TB) int {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	require.NoError(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	require.NoError(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(socket)
	require.NoError(t, err)
	return address.(*syscall.SockaddrInet4).Port
}

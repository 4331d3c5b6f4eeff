// Package redisproc runs a real redis-server for tests, as a process that can be killed.
package redisproc

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	"github.com/outlast-run/outlast/internal/testbed/procs"
)

// Server keeps its port and its dump through restarts. It is not for concurrent use.
type Server struct {
	Port int
	t    testing.TB
	dir  string
	args []string
	cmd  *exec.Cmd
}

// Start returns once the server listens on loopback. It saves only when told to. Lines of config may follow,
// in which $PORT stands for its port.
func Start(t testing.TB, config ...string) *Server { return start(t, config) }

// StartSentinel runs a Sentinel that knows a server under a name.
func StartSentinel(t testing.TB, name string, master *Server) *Server {
	return start(t, []string{fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 1", name, master.Port), "sentinel down-after-milliseconds " + name + " 1000"}, "--sentinel")
}

func start(t testing.TB, config []string, flags ...string) *Server {
	s := &Server{Port: natsproc.ReservePort(t), t: t, dir: t.TempDir()}
	s.args = append([]string{filepath.Join(s.dir, "redis.conf")}, flags...)
	text := strings.Join(append([]string{"bind 127.0.0.1", "port $PORT"}, config...), "\n")
	if len(flags) == 0 {
		text += "\nsave \"\"\nrepl-diskless-sync-delay 0"
	}
	require.NoError(t, os.WriteFile(s.args[0], []byte(strings.ReplaceAll(text, "$PORT", fmt.Sprint(s.Port))+"\n"), 0o600))
	t.Cleanup(s.Kill)
	if s.Restart(); t.Failed() {
		t.FailNow()
	}
	return s
}

// Restart starts a server that was killed, from its last dump.
func (s *Server) Restart() {
	cmd := exec.Command("redis-server", s.args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	log, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; !assert.NoError(s.t, err) || !assert.NoError(s.t, cmd.Start(), "`make test` installs redis-server") {
		return
	}
	s.cmd = cmd
	var printed string
	for lines := bufio.NewScanner(log); lines.Scan(); printed += lines.Text() + "\n" {
		if line := strings.ToLower(lines.Text()); strings.Contains(line, "ready to accept") || strings.Contains(line, "+monitor") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return
		}
	}
	s.t.Errorf("redis-server exited:\n%s", printed)
}

// Kill returns once the process is gone.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill()
		_, s.cmd = s.cmd.Wait(), nil
	}
}

// Signal is for SIGSTOP and SIGCONT.
func (s *Server) Signal(signal syscall.Signal) {
	assert.NoError(s.t, procs.Signal(s.cmd.Process.Pid, signal))
}

// URL is for a server with neither a password nor TLS.
func (s *Server) URL() string { return fmt.Sprint("redis://127.0.0.1:", s.Port) }

// Do runs one command.
func (s *Server) Do(command ...any) *redis.Cmd {
	client := redis.NewClient(&redis.Options{Addr: fmt.Sprint("127.0.0.1:", s.Port)})
	defer client.Close()
	result := client.Do(context.Background(), command...)
	assert.NoError(s.t, result.Err())
	return result
}

// Keys counts them.
func (s *Server) Keys() int {
	keys, _ := s.Do("KEYS", "*").Slice()
	return len(keys)
}

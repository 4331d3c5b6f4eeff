package test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	"github.com/outlast-run/outlast/internal/testbed/procs"
)

// patience is how long a test waits for anything. Only a failing test takes that long.
const patience = 3 * time.Minute

// binary is the outlast program, built once for all the tests.
var binary string

func TestMain(m *testing.M) {
	natsproc.Main()
	// The command line is read later, and overrides this. Many tests here wait for heartbeats and deadlines.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	os.Exit(buildAndRun(m))
}

// builtVariable passes the binary to a test that runs itself again.
const builtVariable = "OUTLAST_TEST_BINARY"

func buildAndRun(m *testing.M) int {
	if binary = os.Getenv(builtVariable); binary != "" {
		return m.Run()
	}
	dir, err := os.MkdirTemp("", "outlast-test-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	if binary, err = procs.Build(dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

var cleanEnv, processesFrom = procs.Environ, procs.From

func await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(min(5*time.Millisecond+time.Since(began)/10, 250*time.Millisecond)) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// process is a run of the binary that lasts until it is stopped or the test ends.
type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}

	mu      sync.Mutex
	printed bytes.Buffer
}

func startProcess(t testing.TB, env []string, args ...string) *process {
	t.Helper()
	return startAdjusted(t, func(*exec.Cmd) {}, env, args...)
}

// startAdjusted lets a test change the command before it starts.
func startAdjusted(t testing.TB, adjust func(*exec.Cmd), env []string, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.Command(binary, args...), exited: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = cleanEnv(env...), p, p
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	adjust(p.cmd)
	require.NoError(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		if t.Failed() {
			t.Logf("outlast %s printed:\n%s", strings.Join(args, " "), p.output())
		}
	})
	return p
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.printed.Write(data)
}

// output is its standard output and error so far.
func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.printed.String()
}

// awaitOutput returns the first group of a pattern, once the process has printed it.
func (p *process) awaitOutput(pattern string) (group string) {
	p.t.Helper()
	compiled := regexp.MustCompile(pattern)
	await(p.t, "the output "+pattern, func() bool {
		exited := p.hasExited()
		match := compiled.FindStringSubmatch(p.output())
		require.False(p.t, match == nil && exited, "it exited without printing %s", pattern)
		if match != nil {
			group = match[len(match)-1]
		}
		return match != nil
	})
	return group
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) wait() (exitCode int) {
	p.t.Helper()
	await(p.t, "a process to exit", p.hasExited)
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) stop() {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	require.Zero(p.t, p.wait())
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// scratch returns a folder for a test's data. Jobs outlive their agents by design, so at the test's
// end it kills the supervisors and jobs that were started from there.
func scratch(t testing.TB) string {
	dir := t.TempDir()
	t.Cleanup(func() {
		await(t, "the test's jobs to die", func() bool {
			left := processesFrom(dir)
			for _, pid := range left {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
			return len(left) == 0
		})
	})
	return dir
}

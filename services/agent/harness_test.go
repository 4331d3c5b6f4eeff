//go:build linux

package agent

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/proctree"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
	"github.com/outlast-run/outlast/services/agent/internal/supervisor"
)

const (
	patience         = 2 * time.Minute
	settingsVariable = "OUTLAST_TEST_AGENT"
	nobody           = 65534
)

// The test program is also the agent, and its supervisors.
func TestMain(m *testing.M) {
	if code, handled := Subprocess(os.Args[1:]); handled {
		os.Exit(code)
	}
	if settings := os.Getenv(settingsVariable); settings != "" {
		runAgent(settings)
		return
	}
	m.Run()
}

type agentSettings struct {
	Config
	Server              string
	Grace, Idle, Linger time.Duration
	Spare               bool
	OutputBytes         int64
}

func runAgent(text string) {
	var settings agentSettings
	app := fx.New(Module, fx.NopLogger,
		fx.Supply(slog.New(slog.NewTextHandler(os.Stderr, nil))),
		fx.Provide(func() (Config, Gateway, error) {
			if err := json.Unmarshal([]byte(text), &settings); err != nil {
				return Config{}, Gateway{}, err
			}
			conn, err := grpc.NewClient(settings.Server, grpc.WithTransportCredentials(insecure.NewCredentials()))
			return settings.Config, Gateway{conn}, err
		}),
		fx.Decorate(func(l limits, _ Config) limits {
			l.grace, l.supervisorIdle, l.linger, l.outputBytes = settings.Grace, settings.Idle, settings.Linger, settings.OutputBytes
			l.spareSupervisor = settings.Spare
			l.recheck = time.Second
			return l
		}))
	app.Run()
}

// A node is an agent in a process of its own, with a server to itself.
type node struct {
	t        testing.TB
	server   *fakeServer
	settings agentSettings
	env      []string
	user     *syscall.Credential
	cgroup   *os.File // the agent's, if it is not the test's own
	home     string   // holds the data folder, the log, and what jobs leave for the test
	agent    *exec.Cmd
	jobs     int64
}

func newNode(t testing.TB, adjust ...func(*node)) *node {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	home, err := os.MkdirTemp("", "agent") // a folder of t.TempDir is closed to other users
	require.NoError(t, err)
	defaults := defaultLimits()
	n := &node{t: t, server: newFakeServer(t), home: home}
	n.settings = agentSettings{
		Config: Config{Name: "n1", DataDir: n.path("data"), Capacity: 16}, Server: n.server.address,
		Grace: patience * 2, Idle: patience * 2, Linger: defaults.linger, OutputBytes: defaults.outputBytes,
	}
	n.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + n.path("tmp"), "LC_ALL=C.UTF-8", "OUTLAST_TOKEN=secret"}
	t.Cleanup(n.cleanUp)
	for _, f := range adjust {
		f(n)
	}
	require.NoError(t, os.Mkdir(n.path("tmp"), 0o700))
	if n.user != nil {
		require.NoError(t, os.Chown(home, nobody, nobody))
		require.NoError(t, os.Chown(n.path("tmp"), nobody, nobody))
	}
	n.start()
	return n
}

// unprivileged runs the agent as a user who has no cgroup and must respect permissions.
func unprivileged(n *node) {
	if os.Getuid() == 0 {
		n.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
}

func shortGrace(n *node) { n.settings.Grace = 200 * time.Millisecond }

func longLinger(n *node) { n.settings.Linger = 2 * patience }

// asEachUser runs a test as the current user and, if that is root, as another.
func asEachUser(t *testing.T, test func(t *testing.T, user func(*node))) {
	t.Parallel()
	t.Run("own user", func(t *testing.T) { test(t, func(*node) {}) })
	if os.Getuid() == 0 {
		t.Run("unprivileged", func(t *testing.T) { test(t, unprivileged) })
	}
}

func (n *node) path(names ...string) string {
	return filepath.Join(append([]string{n.home}, names...)...)
}

func (n *node) start() {
	settings, err := json.Marshal(n.settings)
	require.NoError(n.t, err)
	log, err := os.OpenFile(n.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(n.t, err)
	defer log.Close()
	n.agent = &exec.Cmd{
		Path: supervisor.Self, Args: []string{"agent"}, Dir: n.home, Stderr: log,
		Env:         append([]string{settingsVariable + "=" + string(settings)}, n.env...),
		SysProcAttr: &syscall.SysProcAttr{Credential: n.user, Setpgid: true},
	}
	if n.cgroup != nil {
		n.agent.SysProcAttr.UseCgroupFD, n.agent.SysProcAttr.CgroupFD = true, int(n.cgroup.Fd())
	}
	require.NoError(n.t, n.agent.Start())
}

// signal goes to the agent's whole process group, as Ctrl-C does, and waits for its exit code.
func (n *node) signal(signal syscall.Signal) int {
	require.NoError(n.t, syscall.Kill(-n.agent.Process.Pid, signal))
	return n.wait()
}

func (n *node) wait() int {
	await(n.t, "the agent's exit", func() bool { return !alive(n.agent.Process.Pid) })
	_ = n.agent.Wait() // the exit code says it
	return n.agent.ProcessState.ExitCode()
}

func (n *node) kill() { n.signal(syscall.SIGKILL) }

func (n *node) cleanUp() {
	if n.agent != nil && n.agent.ProcessState == nil {
		n.kill()
	}
	// All that this node started bears its home, in its command line or its environment.
	await(n.t, "the end of the test's processes", func() bool {
		left := append(n.supervisors(), processesWith("environ", "HOME="+n.home+"\x00")...)
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just gone
		}
		return len(left) == 0
	})
	proctree.SweepCgroups()
	if n.t.Failed() {
		n.t.Logf("agent:\n%s\nsupervisors:\n%s", n.read("log"), n.read("data/supervisors.log"))
	}
	require.NoError(n.t, spool.Dir(n.home).Remove())
}

func (n *node) supervisors() []int {
	return processesWith("cmdline", supervisor.Mode+"\x00"+n.settings.DataDir+"\x00")
}

func processesWith(file, text string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/" + file)
	for _, path := range paths {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func alive(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && (!bytes.Contains(status, []byte("State:\tZ")) || !bytes.Contains(status, []byte("Threads:\t1\n")))
}

func (n *node) read(name string) string {
	content, _ := os.ReadFile(n.path(name)) // a missing file reads as empty
	return string(content)
}

// pid waits for a job to write a process id to a file in $HOME.
func (n *node) pid(name string) int {
	n.t.Helper()
	await(n.t, "the file "+name, func() bool { return strings.HasSuffix(n.read(name), "\n") })
	pid, err := strconv.Atoi(strings.TrimSpace(n.read(name)))
	require.NoError(n.t, err)
	return pid
}

// gate is shell that waits until the test calls open.
func gate(name string) string {
	return "until [ -e $HOME/" + name + " ]; do sleep 0.02; done; "
}

func (n *node) open(gate string) {
	require.NoError(n.t, os.WriteFile(n.path(gate), nil, 0o644))
}

func (n *node) entries(folder string) []os.DirEntry {
	entries, err := os.ReadDir(n.path(folder))
	require.NoError(n.t, err)
	return entries
}

func (n *node) awaitNothingLeft() {
	n.t.Helper()
	await(n.t, "the removal of all jobs' files", func() bool {
		return len(n.entries("data/attempts"))+len(n.entries("tmp")) == 0
	})
}

func await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func command(argv ...string) *clusterv1.WorkOrder {
	return &clusterv1.WorkOrder{Work: &clusterv1.WorkOrder_Command{Command: &clusterv1.Command{Argv: argv}}}
}

func shell(script string) *clusterv1.WorkOrder { return command("sh", "-c", script) }

func (n *node) assign(order *clusterv1.WorkOrder, adjust ...func(*fakeJob)) *fakeJob {
	job := &fakeJob{server: n.server, order: order, ended: make(chan struct{})}
	n.server.locked(func() {
		n.jobs++
		order.JobId = n.jobs
		job.assignment = &clusterv1.Assignment{AttemptId: rand.Text(), JobId: n.jobs, Impact: 1}
		for _, f := range adjust {
			f(job)
		}
		n.server.jobs[job.id()] = job
		job.announce()
	})
	return job
}

func (n *node) dir(job *fakeJob) spool.Dir { return spool.Dir(n.path("data", "attempts", job.id())) }

func (j *fakeJob) id() string { return j.assignment.GetAttemptId() }

func (j *fakeJob) remove() { j.server.locked(j.removeLocked) }

func (j *fakeJob) cancel() {
	j.server.locked(func() {
		j.assignment.Cancel = true
		j.announce()
	})
}

func (j *fakeJob) output() string {
	var output strings.Builder
	j.server.locked(func() {
		for _, frame := range j.frames {
			output.Write(frame.GetStdout())
		}
	})
	return output.String()
}

func (j *fakeJob) awaitOutput(text string) {
	j.server.t.Helper()
	await(j.server.t, fmt.Sprintf("the output %q", text), func() bool { return strings.Contains(j.output(), text) })
}

func (j *fakeJob) awaitEnding() (ending *storev1.Ending) {
	j.server.t.Helper()
	select {
	case <-j.ended:
	case <-time.After(patience):
		j.server.t.Fatalf("gave up waiting for the ending, after the output %.1000q", j.output())
	}
	j.server.locked(func() { ending = j.frames[len(j.frames)-1].GetEnding() })
	return ending
}

// ends checks the job's status, and that the output stored is what the node says it wrote.
func (j *fakeJob) ends(status outlastv1.JobStatus) *storev1.Ending {
	t := j.server.t
	t.Helper()
	ending, output := j.awaitEnding(), j.output()
	require.Equal(t, status.String(), ending.GetStatus().String(), "%s\n%.2000s", ending.GetExplanation(), output)
	sum := sha256.Sum256([]byte(output))
	require.Equal(t, sum[:], ending.GetOutputSha256())
	require.EqualValues(t, len(output), ending.GetOutputBytes())
	return ending
}

// isLost checks that the job ends as an error, and that the node does not vouch for its output.
func (j *fakeJob) isLost() *storev1.Ending {
	t := j.server.t
	t.Helper()
	ending := j.awaitEnding()
	require.Equal(t, errored, ending.GetStatus(), ending.GetExplanation())
	require.Empty(t, ending.GetOutputSha256())
	return ending
}

const (
	successful = outlastv1.JobStatus_successful
	failed     = outlastv1.JobStatus_failed
	errored    = outlastv1.JobStatus_error
	canceled   = outlastv1.JobStatus_canceled
)

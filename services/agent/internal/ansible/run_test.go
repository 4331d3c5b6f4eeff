package ansible

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/mask"
)

const localHosts = `
[web]
web1
web2
[all:vars]
ansible_connection=local
ansible_python_interpreter="{{ ansible_playbook_python }}"
`

// files maps paths to contents. Those that start with "#!" are executable.
type files map[string]string

func (f files) write(t testing.TB, dir string) {
	for name, content := range f {
		mode := os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), mode))
	}
}

// A job runs play.yml on localHosts, unless a test changes that.
type job struct {
	t        testing.TB
	dirs     Dirs
	order    *clusterv1.WorkOrder
	playbook *clusterv1.Playbook
	env      []string
	// bin, if set, is where ansible-playbook is.
	bin string
}

func newJob(t testing.TB, project files) *job {
	j := &job{
		t:        t,
		dirs:     Dirs{Private: t.TempDir(), Project: t.TempDir()},
		playbook: &clusterv1.Playbook{Path: "play.yml", Inventory: []*clusterv1.InventoryPart{{Content: localHosts}}},
		env:      []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "LANG=C.UTF-8"},
	}
	j.order = &clusterv1.WorkOrder{Work: &clusterv1.WorkOrder_Playbook{Playbook: j.playbook}}
	project.write(t, j.dirs.Project)
	return j
}

// newJobFrom runs a project in testdata, with an inventory inside it.
func newJobFrom(t testing.TB, name, inventory string) *job {
	j := newJob(t, nil)
	require.NoError(t, os.CopyFS(j.dirs.Project, os.DirFS(filepath.Join("testdata", name))))
	j.useInventory(inventory)
	return j
}

func (j *job) useInventory(path string) {
	j.dirs.Archives = map[string]string{"digest": j.dirs.Project}
	j.playbook.Inventory = []*clusterv1.InventoryPart{{Archive: "digest", Path: path}}
}

func (j *job) prepare() Invocation {
	inv, err := Prepare(j.order, j.dirs, j.env)
	require.NoError(j.t, err)
	j.t.Cleanup(func() {
		for _, path := range inv.Scratch {
			require.NoError(j.t, os.RemoveAll(path))
		}
	})
	return inv
}

var debianPackage = map[string]string{"ansible-runner": "python3-ansible-runner", "ssh": "openssh-client"}

func need(t testing.TB, program string) string {
	path, err := exec.LookPath(program)
	name, ok := debianPackage[program]
	if !ok {
		name = "ansible-core"
	}
	require.NoError(t, err, "this test needs %s: apt-get install %s", program, name)
	return path
}

// command runs in the project, in a session of its own and so with no terminal.
func (j *job) command(env []string, argv ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(j.t.Context(), 5*time.Minute)
	j.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, need(j.t, argv[0]), argv[1:]...)
	cmd.Dir, cmd.Env = j.dirs.Project, env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Minute
	return cmd
}

func exitCode(t testing.TB, err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	require.NoError(t, err)
	return 0
}

type result struct {
	Verdict
	events
	inv  Invocation
	exit int
}

func (j *job) run() result {
	inv := j.prepare()
	var sink frameSink
	decoder := NewDecoder(inv.Env, mask.New(j.order.GetSecrets().GetMasked()), sink.emit)
	cmd := j.command(inv.Env, append([]string{filepath.Join(j.bin, inv.Argv[0])}, inv.Argv[1:]...)...)
	cmd.Stdout, cmd.Stderr = decoder, decoder
	exit := exitCode(j.t, cmd.Run())
	verdict, err := decoder.Close()
	require.NoError(j.t, err)
	r := result{verdict, sink.events(j.t), inv, exit}
	output := r.text()
	j.t.Logf("exit status %d, output:\n%s", exit, output[:min(len(output), 8000)])
	require.NotContains(j.t, output, "Traceback", "Ansible failed in a plugin")
	require.NotContains(j.t, output, "outlast_events", "Ansible complained about the plugin")
	return r
}

// succeed runs a job that must go well.
func (j *job) succeed() result {
	r := j.run()
	require.Zero(j.t, r.exit)
	require.Empty(j.t, r.Failure)
	return r
}

type frameSink []*storev1.Frame

func (s *frameSink) emit(frame *storev1.Frame) error {
	*s = append(*s, frame)
	return nil
}

// An event is its frames, joined.
type event struct {
	*storev1.Frame
	data map[string]any
}

type events []event

// events also checks what must hold of all frames.
func (s frameSink) events(t require.TestingT) events {
	var all events
	var open *storev1.Frame
	for _, frame := range s {
		require.LessOrEqual(t, proto.Size(frame), 256<<10)
		if open == nil {
			require.NotZero(t, frame.GetUnixNanos())
			open = proto.CloneOf(frame)
		} else {
			require.Empty(t, frame.GetEvent())
			open.Stdout = append(open.Stdout, frame.GetStdout()...)
			open.EventData = append(open.EventData, frame.GetEventData()...)
		}
		if !frame.GetContinued() {
			whole := event{Frame: open}
			if open.GetEvent() != "" {
				require.True(t, utf8.Valid(open.GetEventData()))
				require.NoError(t, json.Unmarshal(open.GetEventData(), &whole.data))
			}
			all, open = append(all, whole), nil
		}
	}
	require.Nil(t, open, "the last event never ended")
	return all
}

func (e events) output() string {
	var text strings.Builder
	for _, event := range e {
		text.Write(event.GetStdout())
	}
	return text.String()
}

// text is the output without its colours.
func (e events) text() string { return color.ReplaceAllString(e.output(), "") }

func (e events) named(name string) events {
	return e.where(func(event event) bool { return event.GetEvent() == name })
}

func (e events) ofTask(name string) events {
	return e.where(func(event event) bool { return event.data["task"] == name })
}

func (e events) where(keep func(event) bool) events {
	var kept events
	for _, event := range e {
		if keep(event) {
			kept = append(kept, event)
		}
	}
	return kept
}

func (e events) only(t testing.TB) event {
	require.Len(t, e, 1)
	return e[0]
}

func (e event) res() map[string]any {
	res, _ := e.data["res"].(map[string]any)
	return res
}

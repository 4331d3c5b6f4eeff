//go:build linux

package supervisor

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/outlast-run/outlast/services/agent/internal/environ"
)

// defaultPath is for an agent that was started with no PATH.
const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

var (
	errNotFound      = errors.New("not found")
	errNotExecutable = errors.New("not executable")
)

// start runs the job's main process, with fd as its output.
func (a *attempt) start(fd int) (pid int, err error) {
	argv, env := texts(a.launch.GetArgv()), texts(a.launch.GetEnv())
	path, err := lookPath(argv[0], env, a.dir.Work())
	if err != nil {
		return 0, err
	}
	attr := &syscall.ProcAttr{
		Dir:   a.dir.Work(),
		Env:   env,
		Files: []uintptr{0, uintptr(fd), uintptr(fd)}, // the supervisor's own input is /dev/null
		// In a session of its own, a job has no terminal, and its `kill 0` spares the supervisor.
		Sys: &syscall.SysProcAttr{Setsid: true},
	}
	if cgroup := a.supervisor.cgroup; cgroup != nil {
		attr.Sys.UseCgroupFD, attr.Sys.CgroupFD = true, int(cgroup.Fd())
	}
	// An error means that the program was not run, so none of these tries starts it twice.
	for tries := 1; ; tries++ {
		pid, err = syscall.ForkExec(path, argv, attr)
		switch {
		case errors.Is(err, syscall.ETXTBSY) && tries < 100:
			// The agent forked while it unpacked this file, and its child has yet to close it.
			time.Sleep(10 * time.Millisecond)
		case err != nil && attr.Sys.UseCgroupFD:
			attr.Sys.UseCgroupFD = false // an old kernel or a seccomp filter refuses clone3
		default:
			return pid, err
		}
	}
}

// lookPath is exec.LookPath for another environment and working directory than this process's.
func lookPath(name string, env []string, dir string) (string, error) {
	folders := []string{""}
	if !strings.Contains(name, "/") {
		search, set := environ.Lookup(env, "PATH")
		if !set {
			search = defaultPath
		}
		folders = strings.Split(search, ":")
	}
	failure := errNotFound
	for _, folder := range folders {
		path := name
		if folder != "" {
			path = folder + "/" + name
		}
		if !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		if !info.IsDir() && unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		failure = errNotExecutable
	}
	return "", failure
}

func texts(values [][]byte) []string {
	result := make([]string, len(values))
	for i, value := range values {
		result[i] = string(value)
	}
	return result
}

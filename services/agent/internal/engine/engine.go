//go:build linux

// Package engine drives podman and docker through their command lines.
package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A Kind is which of the two an engine is.
type Kind string

// The kinds, by the names of their programs.
const (
	Podman Kind = "podman"
	Docker Kind = "docker"
)

// patience is how long an engine may take over a question, or over removing a container.
const patience = 2 * time.Minute

// ErrUnusable is in the error of an engine that fails whatever the image.
var ErrUnusable = errors.New("the container engine does not work")

// An Engine is a program, and the environment in which it finds its settings.
type Engine struct {
	Path string
	Kind Kind
	Env  []string
}

// Find looks for a name on PATH, or takes a path. It asks the program which it is, as some machines'
// docker is podman.
func Find(name string, env []string) (Engine, error) {
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return Engine{}, err
	}
	e := Engine{Path: path, Env: env}
	version, err := e.ask(context.Background(), "--version")
	if err != nil {
		return Engine{}, fmt.Errorf("%s --version: %w", path, err)
	}
	for _, e.Kind = range []Kind{Podman, Docker} {
		if strings.Contains(strings.ToLower(version), string(e.Kind)) {
			return e, nil
		}
	}
	return Engine{}, fmt.Errorf("%s is neither podman nor docker, as its version is %.80q", path, version)
}

// ask is output for what should take a moment.
func (e Engine) ask(ctx context.Context, args ...string) (string, error) {
	ctx, release := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it gave no answer within %s", patience))
	defer release()
	return e.output(ctx, args...)
}

// output runs the engine to its end. An error is in the engine's own words.
func (e Engine) output(ctx context.Context, args ...string) (string, error) {
	var stdout bytes.Buffer
	cmd := e.command(ctx, args...)
	cmd.Stdout = &stdout
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL // nobody would know to stop a pull
	err := cmd.Run()
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return strings.TrimSpace(stdout.String()), cmd.explain(err)
}

// A Command is one run of the engine. When its context is done, it is killed.
type Command struct {
	*exec.Cmd
	stderr lastWords
}

func (e Engine) command(ctx context.Context, args ...string) *Command {
	c := &Command{Cmd: exec.CommandContext(ctx, e.Path, args...)}
	c.Env, c.Dir, c.Stderr = append([]string{}, e.Env...), "/", &c.stderr
	c.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	c.Cancel = func() error { return syscall.Kill(-c.Process.Pid, syscall.SIGKILL) } // it may be a script
	c.WaitDelay = time.Second                                                        // one of its helpers may keep stderr open
	return c
}

// Wait returns an error in the engine's own words.
func (c *Command) Wait() error { return c.explain(c.Cmd.Wait()) }

func (c *Command) explain(err error) error {
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if words := c.stderr.String(); words != "" {
		return errors.New(words)
	}
	return err
}

// lastWords keeps the end of what a program has written.
type lastWords struct{ tail []byte }

func (w *lastWords) Write(data []byte) (int, error) {
	const most = 1 << 10
	w.tail = append(w.tail, data...)
	w.tail = w.tail[:copy(w.tail, w.tail[max(0, len(w.tail)-most):])]
	return len(data), nil
}

// String gives them in one line, without the retries that podman logs before its error.
func (w *lastWords) String() string {
	text := string(w.tail)
	if i := strings.LastIndex(text, "\nError: "); i >= 0 {
		text = text[i:]
	}
	return strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ".")
}

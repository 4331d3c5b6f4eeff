//go:build linux

package probe

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	defaultHookPeriod  = time.Minute
	defaultHookTimeout = 30 * time.Second
	// A hook is started again after firstPause, and after twice as long for each failure in a row.
	firstPause, longestPause = time.Second, time.Minute
)

func isPeriodic(hook *outlastv1.Hook) bool {
	return hook.Mode != outlastv1.Hook_one_shot && hook.Mode != outlastv1.Hook_wait_for_exit
}

func seconds(count int32) time.Duration { return time.Duration(count) * time.Second }

func keepRunning(ctx context.Context, hook *outlastv1.Hook, p *probe) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 2, MaxInterval: longestPause}
	for ctx.Err() == nil {
		began := time.Now()
		err := runHook(ctx, hook, p)
		if ctx.Err() != nil || err == nil && hook.Mode == outlastv1.Hook_one_shot {
			return
		}
		if err != nil {
			p.fail(err)
		}
		if err == nil || time.Since(began) > longestPause {
			pauses.Reset()
		}
		pause := pauses.NextBackOff()
		// A node that waits for a hook's first answer should not wait a whole period for the next try.
		if due := cmp.Or(seconds(hook.Period), defaultHookPeriod) - time.Since(began); isPeriodic(hook) && (due < pause || p.hasAnswered()) {
			pause = due
		}
		sleep(ctx, pause, nil)
	}
}

// sleep also returns when interrupt, which may be nil, yields.
func sleep(ctx context.Context, span time.Duration, interrupt <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-interrupt:
	case <-time.After(span):
	}
}

func runHook(ctx context.Context, hook *outlastv1.Hook, p *probe) error {
	group, err := newGroup()
	if err != nil {
		return fmt.Errorf("it cannot be started: %w", err)
	}
	defer group.close()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	published := func() {}
	if hook.Timeout > 0 || hook.Mode != outlastv1.Hook_wait_for_exit {
		timeout := cmp.Or(seconds(hook.Timeout), defaultHookTimeout)
		hung := time.AfterFunc(timeout, func() {
			abort(fmt.Errorf("it gave no answer in %s, and was killed; mend it, or raise its timeout", timeout))
		})
		defer hung.Stop()
		published = func() { hung.Reset(timeout) }
	}
	stdout := newOutput(func(set answer, flaw error) error {
		if flaw == nil {
			published()
			flaw = p.publish(set)
		}
		if flaw != nil {
			p.fail(flaw)
		}
		return flaw
	}, abort)
	stderr := &lastWords{ctx: ctx, budget: rate.NewLimiter(16*floodRate, floodBurst)}

	cmd := exec.CommandContext(ctx, hook.Command[0], hook.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.board.host.Dir, slices.Clone(p.board.host.Env), stdout, stderr
	for name, value := range hook.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group.id()}
	cmd.Cancel = group.kill
	cmd.WaitDelay = time.Second // A child that it left may hold its output open.
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("it cannot be started: %w", err)
	}
	switch err = cmd.Wait(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout.close()
	}
	return fmt.Errorf("it ended with %w%s", err, stderr)
}

// group is a process group whose leader kills it once a pipe from the agent is closed. So a hook and its children
// die with the agent, however that dies.
type group struct{ leader *exec.Cmd }

func newGroup() (group, error) {
	leader := exec.Command("/bin/sh", "-c", "read _; kill -9 0", "outlast-hook-guard")
	leader.Env, leader.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	if _, err := leader.StdinPipe(); err != nil {
		return group{}, err
	}
	return group{leader}, leader.Start()
}

func (g group) id() int     { return g.leader.Process.Pid }
func (g group) kill() error { return syscall.Kill(-g.id(), syscall.SIGKILL) }

func (g group) close() {
	_ = g.kill()
	_ = g.leader.Wait() // It was killed.
}

// lastWords keeps the end of a hook's stderr, and slows down one that floods it.
type lastWords struct {
	ctx    context.Context
	budget *rate.Limiter
	tail   []byte
}

func (w *lastWords) Write(data []byte) (int, error) {
	w.tail = append(w.tail, data...)
	w.tail = slices.Delete(w.tail, 0, max(len(w.tail)-maxValue, 0))
	return len(data), w.budget.WaitN(w.ctx, len(data))
}

// String gives the last line, as the end of a sentence.
func (w *lastWords) String() string {
	text := bytes.TrimSpace(w.tail)
	if len(text) == 0 {
		return ""
	}
	return ": " + string(text[bytes.LastIndexByte(text, '\n')+1:])
}

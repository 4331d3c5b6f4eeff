//go:build linux

package probe

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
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
	// The signal for a parent's death comes when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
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
	stdout := newOutput(func(set answer, flaw error) {
		if flaw != nil {
			p.fail(flaw)
			return
		}
		published()
		p.publish(set)
	}, abort)
	stderr := &lastWords{ctx: ctx, budget: rate.NewLimiter(16*floodRate, floodBurst)}

	cmd := exec.CommandContext(ctx, hook.Command[0], hook.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.board.host.Dir, slices.Clone(p.board.host.Env), stdout, stderr
	for name, value := range hook.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // A child that it left may hold its output open.
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("it cannot be started: %w", err)
	}
	err := cmd.Wait()
	_ = cmd.Cancel() // Most leave nothing to kill.
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout.close()
	}
	return fmt.Errorf("it ended with %w%s", err, stderr)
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

package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// patience bounds each thing that the demo waits for.
	patience     = 2 * time.Minute
	pollInterval = 10 * time.Millisecond
	// Enough for the playbook and the migration at once, however small the machine.
	capacity = "16"
)

// server is an `outlast up` that runs as our child. It keeps to dir, as do its jobs.
type server struct {
	dir string
	// died is told the last words of a process that ended when it was not meant to.
	died func(error)
	// process is the latest, and nil before the first.
	process *process
	// served tells that a process has been ready, so there may be jobs.
	served bool
}

type process struct {
	*os.Process
	doomed atomic.Bool
	// alive ends when the process does, with its last words as the cause.
	alive context.Context
}

func (s *server) dataDir() string { return filepath.Join(s.dir, "data") }

func (s *server) urlFile() string { return filepath.Join(s.dataDir(), connect.ServerFile) }

func (s *server) running() bool { return s.process != nil && s.process.alive.Err() == nil }

// up starts the server unless it runs, and returns its URL once it is ready.
func (s *server) up(ctx context.Context) (url string, err error) {
	if !s.running() {
		if err := s.spawn(); err != nil {
			return "", err
		}
	}
	err = await(ctx, "its Outlast to start", func() bool {
		text, _ := os.ReadFile(s.urlFile())
		url = strings.TrimSpace(string(text))
		return url != "" || !s.running()
	})
	s.served = s.served || url != ""
	if err != nil {
		return "", err
	}
	return url, context.Cause(s.process.alive)
}

func (s *server) spawn() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// The one that a killed server left would pass for this one's.
	if err := os.Remove(s.urlFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	logPath := filepath.Join(s.dir, "up.log")
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(self, "up", "--data", s.dataDir(), "--listen", "127.0.0.1:0", "--capacity", capacity)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, confine(os.Environ(), s.dir), log, log
	cmd.SysProcAttr = childAttributes()
	if err := cmd.Start(); err != nil {
		return err
	}
	alive, ended := context.WithCancelCause(context.Background())
	p := &process{Process: cmd.Process, alive: alive}
	go func() {
		_ = cmd.Wait() // the state says the same
		text, _ := os.ReadFile(logPath)
		text = bytes.TrimSpace(text)
		lastWords := fmt.Errorf("the demo's Outlast ended (%s); its last words: %s", cmd.ProcessState, text[bytes.LastIndexByte(text, '\n')+1:])
		if !p.doomed.Load() {
			s.died(lastWords)
		}
		ended(lastWords)
	}()
	s.process = p
	return nil
}

// confine drops the user's settings for Outlast and Ansible, and points what is written into dir.
// HOME stays, as Ansible may be installed under it.
func confine(environment []string, dir string) []string {
	environment = slices.DeleteFunc(environment, func(entry string) bool {
		return strings.HasPrefix(entry, "OUTLAST_") || strings.HasPrefix(entry, "ANSIBLE_")
	})
	ansible := filepath.Join(dir, "ansible")
	return append(environment, "TMPDIR="+dir, "ANSIBLE_HOME="+ansible, "ANSIBLE_REMOTE_TMP="+ansible, "PYTHONDONTWRITEBYTECODE=1")
}

// end returns once the server's process has ended.
func (s *server) end(signal syscall.Signal) {
	if !s.running() {
		return
	}
	p := s.process
	p.doomed.Store(true)
	_ = p.Signal(signal) // fails only if it has ended
	defer time.AfterFunc(patience, func() { _ = p.Kill() }).Stop()
	<-p.alive.Done()
}

// stop ends the server's jobs, and then the server. A dead server's jobs run on, so it is started
// again to cancel them.
func (s *server) stop(ctx context.Context) error {
	defer s.end(syscall.SIGTERM)
	if !s.served {
		return nil
	}
	if _, err := s.up(ctx); err != nil {
		return err
	}
	return s.call(ctx, cancelJobs)
}

func (s *server) call(ctx context.Context, use func(context.Context, outlastv1.JobServiceClient) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := (&connect.Flags{Data: s.dataDir()}).Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(ctx, outlastv1.NewJobServiceClient(conn))
}

// cancelJobs returns once no job is active.
func cancelJobs(ctx context.Context, jobs outlastv1.JobServiceClient) error {
	for ; ; time.Sleep(pollInterval) {
		page, err := jobs.ListJobs(ctx, &outlastv1.ListJobsRequest{})
		if err != nil {
			return fmt.Errorf("list the demo's jobs: %w", err)
		}
		active := slices.DeleteFunc(page.Jobs, func(job *outlastv1.Job) bool { return lifecycle.Ended(job.Status) })
		if len(active) == 0 {
			return nil
		}
		// Oldest first, or the workflow would answer a canceled node by starting the next.
		for _, job := range slices.Backward(active) {
			if job.CancelRequested {
				continue
			}
			if _, err := jobs.CancelJob(ctx, &outlastv1.CancelJobRequest{Id: job.Id}); err != nil {
				return fmt.Errorf("cancel the demo's job %d: %w", job.Id, err)
			}
		}
	}
}

func await(ctx context.Context, what string, holds func() bool) error {
	ticks, deadline := time.Tick(pollInterval), time.After(patience)
	for !holds() {
		select {
		case <-ticks:
		case <-deadline:
			return fmt.Errorf("the demo gave up waiting for %s after %s", what, patience)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

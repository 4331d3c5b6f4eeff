package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	lifecycle "github.com/outlast-run/outlast/pkg/job"
)

const (
	// patience bounds each of starting, canceling and stopping.
	patience     = time.Minute
	pollInterval = 10 * time.Millisecond
	// Enough for the playbook and the migration at once, however small the machine.
	capacity = "16"
)

// server is an `outlast up` that runs as our child.
type server struct {
	dataDir string
	process *os.Process
	// alive ends when the process does, with its last words as the cause.
	alive context.Context
}

// startServer starts one that keeps to dir, as do its jobs.
func startServer(dir string) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	logPath := filepath.Join(dir, "up.log")
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	dataDir := filepath.Join(dir, "data")
	cmd := exec.Command(self, "up", "--data", dataDir, "--listen", "127.0.0.1:0", "--capacity", capacity)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, confine(os.Environ(), dir), log, log
	cmd.SysProcAttr = childAttributes()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	alive, ended := context.WithCancelCause(context.Background())
	go func() {
		_ = cmd.Wait() // the state says the same
		text, _ := os.ReadFile(logPath)
		text = bytes.TrimSpace(text)
		ended(fmt.Errorf("the demo's Outlast ended (%s); its last words: %s", cmd.ProcessState, text[bytes.LastIndexByte(text, '\n')+1:]))
	}()
	return &server{dataDir: dataDir, process: cmd.Process, alive: alive}, nil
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

// awaitReady returns the server's URL once it has written it.
func (s *server) awaitReady(ctx context.Context) (string, error) {
	ticks, deadline := time.Tick(pollInterval), time.After(patience)
	for {
		if url, _ := os.ReadFile(filepath.Join(s.dataDir, connect.ServerFile)); len(url) > 0 {
			return strings.TrimSpace(string(url)), nil
		}
		select {
		case <-ticks:
		case <-deadline:
			return "", fmt.Errorf("the demo's Outlast was not ready after %s: run `outlast up` to see why", patience)
		case <-s.alive.Done():
			return "", context.Cause(s.alive)
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// stop ends the server's jobs, and then the server.
func (s *server) stop(ctx context.Context) error {
	err := s.cancelJobs(ctx)
	_ = s.process.Signal(syscall.SIGTERM) // fails only if it has ended
	defer time.AfterFunc(patience, func() { _ = s.process.Kill() }).Stop()
	<-s.alive.Done()
	return err
}

// cancelJobs returns once no job is active.
func (s *server) cancelJobs(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(s.dataDir, connect.ServerFile)); errors.Is(err, os.ErrNotExist) || s.alive.Err() != nil {
		return nil // nothing was launched, or there is nobody to ask
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := (&connect.Flags{Data: s.dataDir}).Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	jobs := outlastv1.NewJobServiceClient(conn)
	for ; ; time.Sleep(pollInterval) {
		page, err := jobs.ListJobs(ctx, &outlastv1.ListJobsRequest{})
		if err != nil {
			return fmt.Errorf("list the demo's jobs: %w", err)
		}
		active := slices.DeleteFunc(page.Jobs, func(job *outlastv1.Job) bool { return lifecycle.Ended(job.Status) })
		if len(active) == 0 {
			return nil
		}
		for _, job := range active {
			if job.CancelRequested {
				continue
			}
			if _, err := jobs.CancelJob(ctx, &outlastv1.CancelJobRequest{Id: job.Id}); err != nil {
				return fmt.Errorf("cancel the demo's job %d: %w", job.Id, err)
			}
		}
	}
}

//go:build linux

package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// errDisowned means that the server wants nothing more of an attempt.
var errDisowned = errors.New("the attempt is not this node's")

// forgottenCodes are how a server answers about a removed attempt that it no longer knows.
var forgottenCodes = []codes.Code{codes.NotFound, codes.FailedPrecondition, codes.PermissionDenied, codes.InvalidArgument}

// An attempt is one directory in the data folder, from before it is made until it is deleted.
type attempt struct {
	agent *agent
	id    string
	dir   spool.Dir
	// journal is the one that assigned it. Only that one can call it off.
	journal string

	// What the server wants.
	assignment   atomic.Pointer[clusterv1.Assignment] // the latest
	heard        latch                                // it was assigned or removed
	unwanted     latch                                // it was canceled or removed
	removed      latch
	reconnected  nudge
	offeredAgain *clusterv1.Assignment // since its removal; guarded by the agent's mutex
	stray        bool                  // the server has another journal, which does not know it; guarded likewise

	// What the node has.
	onDisk  atomic.Bool
	jobID   atomic.Int64
	adopted bool // an earlier agent made the directory
	spool   *spool.Spool
	opening *storev1.SpoolOpening
	scratch []string
	units   int // of the node's capacity, while it holds them
	grew    nudge
	// interruption is one that the server has yet to be told of.
	interruption atomic.Pointer[clusterv1.Interruption]
	ended        latch // nobody will write to the spool again
}

func (a *agent) newAttempt(id string) *attempt {
	return &attempt{
		agent: a, id: id, dir: a.data.attempt(id), journal: a.journal,
		heard: newLatch(), unwanted: newLatch(), removed: newLatch(), ended: newLatch(),
		reconnected: make(nudge, 1), grew: make(nudge, 1),
	}
}

func (t *attempt) update(assignment *clusterv1.Assignment) {
	if t.removed.isSet() {
		t.offeredAgain = assignment
		return
	}
	t.assignment.Store(assignment)
	t.jobID.Store(assignment.GetJobId())
	if assignment.GetCancel() {
		t.unwanted.set()
	}
	t.heard.set()
}

func (t *attempt) remove() {
	t.offeredAgain = nil
	t.removed.set()
	t.unwanted.set()
	t.heard.set()
}

// interrupt notes that the server is out of reach, unless that is part of an earlier interruption.
func (t *attempt) interrupt() {
	t.interruption.CompareAndSwap(nil, &clusterv1.Interruption{Since: timestamppb.Now()})
}

// load reads a directory that an earlier agent left. With no opening, it is as good as empty.
func (t *attempt) load() error {
	t.adopted = true
	t.onDisk.Store(true)
	file, err := spool.Open(t.dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	head, err := file.Head()
	if err != nil || head.Opening == nil {
		return errors.Join(err, file.Close())
	}
	t.spool, t.opening, t.scratch, t.journal = file, head.Opening, head.Scratch, head.Opening.GetJournal()
	t.jobID.Store(head.Opening.GetJobId())
	if head.Start != nil && t.opening.GetBootId() == t.agent.bootID {
		t.occupy()
		t.interruption.Store(&clusterv1.Interruption{Since: timestamppb.Now(), AgentRestarted: true})
	}
	return nil
}

// run returns when the directory is deleted, or ctx is done.
func (t *attempt) run(ctx context.Context) {
	defer t.closeSpool()
	if t.open(ctx) == nil {
		delivering, stopDelivering := context.WithCancel(ctx)
		var delivery sync.WaitGroup
		delivery.Go(func() { t.deliver(delivering) })
		err := t.execute(ctx)
		t.agent.room.release(t.units)
		if err == nil {
			t.ended.set()
		} else {
			stopDelivering()
		}
		if ctx.Err() == nil {
			t.warn("could not remove a job's files", t.dir.Scrub(t.scratch))
		}
		delivery.Wait()
		stopDelivering()
	}
	if ctx.Err() == nil {
		t.warn("could not remove a job's directory", t.dir.Remove())
	}
}

// open leaves the attempt with a spool that is of this boot, or has its ending.
func (t *attempt) open(ctx context.Context) error {
	if t.opening.GetBootId() == t.agent.bootID {
		return nil
	}
	if t.adopted {
		// No process is left to need its secrets, and the server may be away for long.
		t.warn("could not remove a job's files", t.dir.Scrub(t.scratch))
		if err := t.heard.await(ctx); err != nil {
			return err
		}
		if err := t.endAfterReboot(ctx); !errors.Is(err, errDisowned) {
			return err
		}
		// Whatever became of the old claim, the server will not grant another beside it.
		t.closeSpool()
		t.warn("could not remove a job's files", t.dir.Remove())
		if t.removed.isSet() || t.assignment.Load().GetClaimed() {
			return errDisowned
		}
		t.adopted, t.scratch = false, nil
	}
	assignment := t.assignment.Load()
	t.opening = &storev1.SpoolOpening{
		JobId: assignment.GetJobId(), Impact: assignment.GetImpact(), Nonce: rand.Text(), BootId: t.agent.bootID, Journal: t.journal,
	}
	return t.retry(ctx, "make a job's directory", func() (err error) {
		if t.removed.isSet() {
			return errDisowned
		}
		if err := t.agent.checkDisk(); err != nil {
			t.agent.changed.raise()
			return err
		}
		t.spool, err = spool.Create(t.dir, t.opening)
		t.onDisk.Store(err == nil)
		return err
	})
}

// retry repeats a step until it succeeds, or fails with errDisowned, a localError or a final code.
func (t *attempt) retry(ctx context.Context, what string, step func() error, final ...codes.Code) error {
	for failures, logged := 0, false; ; failures++ {
		began := time.Now()
		err := step()
		code := status.Code(err)
		switch {
		case err == nil || errors.Is(err, errDisowned) || errors.As(err, &localError{}) || slices.Contains(final, code):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case t.removed.isSet() && slices.Contains(forgottenCodes, code):
			return errDisowned
		case t.removed.isSet() && code == codes.ResourceExhausted:
			// It was given up. Under `up`, its spool may be what fills the server's disk.
			t.warn("dropping the rest of the output of a job that was given up", err)
			return errDisowned
		case refusesToken(err):
			t.agent.server.quit(err)
		case code != codes.Unavailable && !logged: // an outage is logged once, for all attempts
			t.warn("could not "+what+", and will keep trying", err)
			logged = true
		}
		if code == codes.ResourceExhausted {
			// Room does not come back within a moment, and a large upload is costly to repeat.
			err = sleep(ctx, min(fullPause+8*time.Since(began), callPatience))
		} else {
			err = pause(ctx, failures)
		}
		if err != nil {
			return err
		}
	}
}

func (t *attempt) warn(message string, err error) {
	if err != nil {
		t.agent.log.Warn(message, "job", t.opening.GetJobId(), "attempt", t.id, "error", err)
	}
}

func (t *attempt) closeSpool() {
	if t.spool != nil {
		t.spool.Close()
		t.spool = nil
	}
}

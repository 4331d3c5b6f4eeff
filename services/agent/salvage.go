//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/proctree"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// salvage deals with a spool of this boot that a supervisor may have had. Unless the attempt is
// over, it was never started, and is now as good as new.
func (t *attempt) salvage(ctx context.Context) (over bool, err error) {
	head, survey, err := t.inspect(ctx)
	switch {
	case err != nil:
		return false, err
	case survey.Last.GetEnding() != nil:
		// Every container's job ends here, as its supervisor is not used again.
		if image := head.Start.GetImage(); image != "" && survey.Last.GetEnding().ExitCode != nil {
			t.agent.images.remember(image)
		}
		return true, nil
	case head.Start != nil:
		ending := t.lost("its supervisor on node %s was killed, so it was stopped and its result is unknown")
		if survey.Broken {
			ending = t.lost("its spool on node %s is damaged, by the disk or by a kill in the middle of a write, so the rest of its output and its result are unknown")
		}
		ending.Notes = append(t.endOrphans(head.Start), t.removeContainer(head.Start.GetEngine())...)
		return true, t.seal(ctx, ending, 0)
	}
	// An earlier launch may still be on its way to a supervisor. Void it before its inputs go.
	err = t.retry(ctx, "write a job's spool", func() error {
		return errors.Join(t.spool.Cut(survey.End), t.spool.MarkPrepared())
	})
	t.warn("could not remove a job's files", t.dir.Scrub(t.scratch))
	return false, err
}

func (t *attempt) endOrphans(start *storev1.SpoolStart) (notes []string) {
	cgroup := proctree.Cgroup(start.GetCgroup())
	defer cgroup.Remove()
	find := proctree.Traces{Cgroup: cgroup, Pipe: start.GetPipe(), Env: artifactsVariable(t.dir)}.Finder()
	found := find()
	_, survivors := proctree.Tree{Find: find, Cgroup: cgroup}.End(found, t.agent.limits.grace)
	if ended := len(found) - len(survivors); ended > 0 {
		notes = append(notes, "ended what was left of the job: "+proctree.List(found))
	}
	return append(notes, proctree.Notes(nil, survivors)...)
}

// endAfterReboot gives an ending to an attempt of an earlier boot. Even with no marker it may have
// run, as the marker may not have reached the disk. errDisowned means that it never was this node's.
func (t *attempt) endAfterReboot(ctx context.Context) error {
	if t.spool == nil {
		return errDisowned // without its nonce, nothing shows that it was
	}
	head, survey, err := t.inspect(ctx)
	if err != nil || survey.Last.GetEnding() != nil {
		return err
	}
	engine := head.Start.GetEngine()
	if head.Start == nil {
		if !t.assignment.Load().GetClaimed() {
			return errDisowned
		}
		order, err := t.claim(ctx) // only to learn whose it is
		if err != nil {
			return err
		}
		if order.GetImage() != "" {
			engine = t.agent.images.engine.Path
		}
	}
	ending := t.lost("node %s restarted before it had recorded this job's end, so the result is unknown")
	ending.Notes = t.removeContainer(engine)
	return t.mend(ctx, survey, ending)
}

// mend ends a spool that has lost its tail. The server may hold frames that the disk does not, and
// the ending must be numbered after them.
func (t *attempt) mend(ctx context.Context, survey spool.Survey, ending *storev1.Ending) error {
	answer, err := t.send(ctx, 0, nil)
	if err != nil {
		return err
	}
	stored := answer.GetStored()
	if stored > survey.End.Frames && t.removed.isSet() {
		return errDisowned // the server has more than the disk, and the job has its status
	}
	return t.seal(ctx, ending, stored)
}

// seal appends an ending of the agent's own, after no fewer than so many frames.
func (t *attempt) seal(ctx context.Context, ending *storev1.Ending, frames int64) error {
	return t.retry(ctx, "write a job's ending", func() error {
		survey, err := t.spool.Survey()
		if err != nil {
			return err
		}
		err = t.spool.Cut(survey.End)
		blanks := frames - survey.End.Frames
		if survey.Last.GetContinued() {
			blanks = max(blanks, 1) // closes the event that was cut short
		}
		for range blanks {
			err = errors.Join(err, t.spool.Add(&storev1.Frame{}))
		}
		if err := errors.Join(err, t.spool.Add(&storev1.Frame{Ending: ending})); err != nil {
			return err
		}
		return t.spool.Save()
	})
}

func (t *attempt) inspect(ctx context.Context) (head spool.Head, survey spool.Survey, err error) {
	err = t.retry(ctx, "read a job's spool", func() (err error) {
		if head, err = t.spool.Head(); err == nil {
			survey, err = t.spool.Survey()
		}
		return err
	})
	return head, survey, err
}

// lost is the ending of an attempt whose true one cannot be known. It has no checksum, as more may
// have been written than is left. The format takes the node's name.
func (t *attempt) lost(format string) *storev1.Ending {
	return &storev1.Ending{Status: outlastv1.JobStatus_error, Explanation: fmt.Sprintf(format, t.agent.config.Name)}
}

// unstarted is the ending of an attempt that has written nothing.
func unstarted(status outlastv1.JobStatus, explanation string) *storev1.Ending {
	ending := &storev1.Ending{Status: status, Explanation: explanation}
	spool.NewTally().Sign(ending)
	return ending
}

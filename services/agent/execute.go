//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/mask"
	"github.com/outlast-run/outlast/services/agent/internal/supervisor"
)

// maxLaunches is how many supervisors in turn may die before they mark an attempt as started.
const maxLaunches = 3

// errClosed holds a claim back until the server hears of it and takes the job, or says that an earlier try was granted.
var errClosed = status.Error(codes.Unavailable, "the node takes no job")

// execute returns nil once the attempt's processes are gone and its spool has an ending. Whoever
// holds the spool's lock is in charge of the attempt: a supervisor, or else this agent.
func (t *attempt) execute(ctx context.Context) error {
	for launches := 0; ctx.Err() == nil; {
		if !t.spool.TryLock() {
			if t.rejoin(ctx) {
				return nil
			}
			continue
		}
		launch, err := t.advance(ctx, launches)
		t.spool.Unlock()
		if launch == nil {
			return err
		}
		launches++
		if t.handOver(ctx, launch) {
			return nil
		}
	}
	return ctx.Err()
}

// advance takes an attempt that no supervisor holds to its launch, or else to its ending.
func (t *attempt) advance(ctx context.Context, launches int) (*storev1.SupervisorLaunch, error) {
	if t.adopted || launches > 0 {
		if over, err := t.salvage(ctx); over || err != nil {
			return nil, err
		}
	}
	if err := t.awaitRoom(ctx); err != nil {
		return nil, err
	}
	order, err := t.claim(ctx)
	if err != nil {
		return nil, err
	}
	var launch *storev1.SupervisorLaunch
	if failure := order.GetFailure(); failure != "" {
		err = errors.New(failure)
	} else if launches == maxLaunches {
		err = fmt.Errorf("node %s could not start a supervisor for it: see the agent's log, and supervisors.log in its data folder", t.agent.config.Name)
	} else if !t.unwanted.isSet() {
		preparing, release := t.unwanted.cuts(ctx)
		defer release()
		launch, err = t.prepare(preparing, order)
	}
	switch {
	case ctx.Err() != nil:
		// No supervisor will remove its secrets, and this agent may never start again.
		t.warn("could not remove a job's files", t.dir.Scrub(t.scratch))
		return nil, ctx.Err()
	case t.unwanted.isSet():
		return nil, t.seal(ctx, unstarted(outlastv1.JobStatus_canceled, "canceled before it started"), 0)
	case err != nil:
		return nil, t.seal(ctx, unstarted(outlastv1.JobStatus_error, mask.New(order.GetSecrets().GetMasked()).Message(err.Error())), 0)
	}
	return launch, nil
}

// awaitRoom returns when the attempt has its share of the node, or is canceled and needs none.
func (t *attempt) awaitRoom(ctx context.Context) error {
	if err := t.heard.await(ctx); err != nil || t.units > 0 {
		return err
	}
	assignment := t.assignment.Load()
	if assignment.GetClaimed() {
		t.occupy() // it can go nowhere else, even if the node has since been made smaller
		return nil
	}
	waiting, release := t.unwanted.cuts(ctx)
	defer release()
	if impact := int(t.opening.GetImpact()); t.agent.room.await(waiting, impact, assignment.GetOversize()) == nil {
		t.units = impact
	}
	return ctx.Err()
}

// occupy counts the attempt against the node's capacity, whether or not it fits.
func (t *attempt) occupy() {
	if t.units == 0 {
		t.units = int(t.opening.GetImpact())
		t.agent.room.take(t.units)
	}
}

// claim is asked again whenever the order is needed, so that its secrets need not be on disk.
func (t *attempt) claim(ctx context.Context) (*clusterv1.WorkOrder, error) {
	request := &clusterv1.ClaimRequest{
		Node: t.agent.config.Name, JobId: t.opening.GetJobId(), AttemptId: t.id,
		Claim: &storev1.Claim{Nonce: t.opening.GetNonce(), DataId: t.agent.data.id, BootId: t.opening.GetBootId()},
	}
	var answer *clusterv1.ClaimResponse
	err := t.retry(ctx, "claim a job", func() (err error) {
		if t.removed.isSet() {
			return errDisowned
		}
		if !t.assignment.Load().GetClaimed() && !t.agent.probes.AllowsClaim(ctx) {
			return errClosed
		}
		ctx, cancel := context.WithTimeout(ctx, callPatience)
		defer cancel()
		answer, err = t.agent.server.Claim(ctx, request, largeAnswer)
		return err
	}, codes.FailedPrecondition)
	if status.Code(err) == codes.FailedPrecondition {
		return nil, errDisowned
	}
	return answer.GetOrder(), err
}

// handOver reports whether the supervisor saw the attempt to its end. If not, the spool tells how
// far it came.
func (t *attempt) handOver(ctx context.Context, launch *storev1.SupervisorLaunch) bool {
	handle, err := t.agent.supervisors.Get()
	if err != nil {
		t.warn("could not start a supervisor", err)
		return false
	}
	handle.Launch(launch)
	if !t.watch(ctx, handle) {
		handle.Close()
		return false
	}
	t.agent.supervisors.Put(handle)
	return true
}

// rejoin is handOver for a supervisor that already has the attempt. That one is not used again, as
// it may be of an older version.
func (t *attempt) rejoin(ctx context.Context) bool {
	head, err := t.spool.Head()
	if err == nil && head.Start == nil {
		err = errors.New("not yet marked")
	}
	var handle *supervisor.Handle
	if err == nil {
		t.occupy()
		handle, err = t.agent.supervisors.Attach(head.Start.GetSupervisor())
	}
	if err != nil {
		// It is just starting or dying, or its socket was deleted. The spool will show which.
		if head.Start != nil && t.unwanted.isSet() && errors.Is(err, fs.ErrNotExist) {
			t.endOrphans(head.Start) // there is no other way to reach it
		}
		t.grew.raise()
		_ = pause(ctx, 3) // the caller checks ctx
		return false
	}
	defer handle.Close()
	return t.watch(ctx, handle)
}

func (t *attempt) watch(ctx context.Context, handle *supervisor.Handle) bool {
	defer context.AfterFunc(t.unwanted, func() { handle.Cancel(t.id) })()
	return handle.Watch(ctx, t.grew.raise)
}

//go:build linux

package agent

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// maxBatch is the most that one AppendFrames carries. It fills two of NATS's messages.
const maxBatch = 1920 << 10

// A delivery is how far an attempt's frames have come.
type delivery struct {
	*attempt
	cursor spool.Cursor
	limit  int // of a batch, in bytes
	// stored and complete are the server's last word. It is unsure until the server has said any.
	stored           int64
	complete, unsure bool
	last             int64 // the number of the ending, once it is known
}

// deliver sends the spool as it grows. It returns when all of it is stored and the attempt is
// removed, when the server wants no more of it, or when ctx is done.
func (t *attempt) deliver(ctx context.Context) {
	d := delivery{attempt: t, limit: maxBatch, unsure: t.adopted}
	for err := error(nil); err == nil; {
		if d.last == 0 || d.stored < d.last {
			err = d.sendMore(ctx)
			continue
		}
		if !d.complete && !t.removed.isSet() {
			err = d.renumberEnding(ctx)
			continue
		}
		select {
		case <-t.removed.Done():
			return
		case <-ctx.Done():
			return
		case <-t.reconnected: // perhaps to a server that was restored from a backup
			err = d.offer(ctx, nil)
		case <-time.After(t.agent.limits.recheck): // NATS may have lost the ending
			err = d.offer(ctx, nil)
		}
	}
}

func (d *delivery) sendMore(ctx context.Context) error {
	ended := d.ended.isSet() // looked at first: if so, what is read next is all there will be
	batch, err := d.read(ctx)
	switch {
	case err != nil:
		return err
	case len(batch.Frames) == 0 && ended:
		return d.findEnding(ctx)
	case len(batch.Frames) == 0:
		return d.awaitFrames(ctx)
	case d.unsure:
		d.unsure = false
		return d.offer(ctx, nil)
	}
	if ending := batch.Ending(); ending != nil {
		d.last = batch.Next.Frames
		if err := d.uploadFor(ctx, ending); err != nil {
			return err
		}
	}
	if err := d.offer(ctx, batch.Frames); err != nil {
		return err
	}
	if d.stored >= batch.Next.Frames {
		d.cursor = batch.Next
		if !batch.Full && d.last == 0 {
			return d.awaitFrames(ctx)
		}
	}
	return nil
}

func (d *delivery) read(ctx context.Context) (batch spool.Batch, err error) {
	err = d.retry(ctx, "read a job's spool", func() error {
		cursor, err := d.spool.Skip(d.cursor, d.stored)
		if err != nil {
			return err
		}
		if d.cursor = cursor; cursor.Frames == d.stored {
			batch, err = d.spool.Read(cursor, d.limit)
		}
		return err
	})
	return batch, err
}

// awaitFrames lingers once there are some. Each call costs the server a disk sync, and a short
// job's ending is only a moment behind its output.
func (d *delivery) awaitFrames(ctx context.Context) error {
	grew := d.grew
	var lingered <-chan time.Time
	for {
		select {
		case <-grew:
			grew, lingered = nil, time.After(d.agent.limits.linger)
		case <-lingered:
			return nil
		case <-d.reconnected:
			// A job that prints nothing has resumed too.
			if d.interruption.Load() != nil {
				return d.offer(ctx, nil)
			}
		case <-d.ended.Done():
			return ctx.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// findEnding is for a spool with nothing left to send, though no ending was sent from it. Either an
// earlier agent did that, or it lies behind a damaged record.
func (d *delivery) findEnding(ctx context.Context) error {
	_, survey, err := d.inspect(ctx)
	if err != nil {
		return err
	}
	if survey.Last.GetEnding() != nil {
		d.last, d.cursor = survey.End.Frames, spool.Cursor{}
		return nil
	}
	d.cursor = spool.Cursor{}
	return d.mend(ctx, survey, d.lost("its spool on node %s is damaged, so the rest of its output and its result are unknown: check that node's disk"))
}

// renumberEnding is for a spool that lost its tail, and was mended by the word of a NATS server that
// lagged. Other frames have the ending's number, so it has to move past them.
func (d *delivery) renumberEnding(ctx context.Context) error {
	_, survey, err := d.inspect(ctx)
	if err != nil {
		return err
	}
	err = d.retry(ctx, "write a job's spool", func() error {
		before, err := d.spool.Skip(spool.Cursor{}, d.last-1)
		if err != nil {
			return err
		}
		return d.spool.Cut(before)
	})
	if err != nil {
		return err
	}
	d.last, d.cursor = 0, spool.Cursor{}
	return d.seal(ctx, survey.Last.GetEnding(), d.stored)
}

func (d *delivery) offer(ctx context.Context, frames []*storev1.Frame) error {
	answer, err := d.send(ctx, d.stored, frames)
	if taken := answer.GetStored() - d.stored; taken > 0 && taken < int64(len(frames)) {
		d.limit = max(d.limit/2, spool.MaxFrame) // as a rule, send had to leave some out
	}
	d.stored, d.complete = answer.GetStored(), answer.GetComplete()
	return err
}

// send offers the frames that follow so many, and returns what the server then has.
func (t *attempt) send(ctx context.Context, after int64, frames []*storev1.Frame) (answer *clusterv1.AppendFramesResponse, err error) {
	request := &clusterv1.AppendFramesRequest{JobId: t.opening.GetJobId(), AttemptId: t.id, First: after + 1, Frames: frames}
	request.Whole = !t.adopted && after == 0 && spool.Batch{Frames: frames}.Ending() != nil
	err = t.retry(ctx, "send a job's output", func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, callPatience)
		defer cancel()
		request.Interruption, request.Sent = t.interruption.Load(), timestamppb.Now()
		answer, err = t.agent.server.AppendFrames(ctx, request)
		switch code := status.Code(err); {
		case err == nil:
			t.interruption.CompareAndSwap(request.Interruption, nil)
		case code == codes.Unavailable:
			t.interrupt()
		case code == codes.DeadlineExceeded && proto.Size(request) > spool.MaxFrame:
			// The link may be too slow for so much, and would be so every time.
			request.Frames = request.Frames[:(len(request.Frames)+1)/2]
		}
		if err == nil && len(frames) > 0 && answer.GetStored() == after {
			return status.Error(codes.FailedPrecondition, "the server takes no more of it")
		}
		return err
	})
	return answer, err
}

package follow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const readPatience = time.Minute

// Logs shows the output stored so far: a job's own, or that of a workflow's nodes under headings.
// Unless attempt is 0, it shows only that attempt's.
func (f *Follower) Logs(ctx context.Context, id int64, attempt int32) error {
	response, err := f.jobs.GetJob(ctx, &outlastv1.GetJobRequest{Id: id})
	if err != nil {
		return err
	}
	f.reached.Store(true)
	job := response.Job
	earlier := int32(len(job.EarlierAttempts))
	switch {
	case attempt == 0:
		err = f.showStored(ctx, job, "")
	case job.Kind == outlastv1.JobKind_workflow_job:
		err = fmt.Errorf("job %d is a workflow, which has no attempts; give the id of a node's job, as `outlast job %[1]d` lists them", id)
	case attempt <= earlier:
		return f.showOutput(ctx, &outlastv1.ReadOutputRequest{Id: id, Attempt: attempt}, f.console.plainLane(), job.EarlierAttempts[attempt-1])
	case attempt == earlier+1:
		err = f.showOutput(ctx, &outlastv1.ReadOutputRequest{Id: id, Attempt: attempt}, f.console.plainLane(), job)
	default:
		err = fmt.Errorf("job %d has no attempt %d; its last is %d", id, attempt, earlier+1)
	}
	if err == nil && !lifecycle.Ended(job.Status) {
		f.console.remark(display.Dim.Textf("· Job %d is still %s. To follow it: outlast logs -f %d", id, job.Status, id))
	} else if err == nil && job.Started == nil && earlier == 0 && job.Kind != outlastv1.JobKind_workflow_approval {
		f.console.remark(display.Dim.Textf("· Job %d has no output, as it never started", id), display.Because(job.Explanation))
	}
	return err
}

func (f *Follower) showOutput(ctx context.Context, request *outlastv1.ReadOutputRequest, on *lane, last display.Run) error {
	err := f.persistBriefly(ctx, func(heard func()) error { return f.copyOutput(ctx, request, on, heard) })
	on.close()
	if err == nil {
		warnUnlessWhole(on, last)
	}
	return err
}

func (f *Follower) showStored(ctx context.Context, job *outlastv1.Job, path string) error {
	if job.Kind != outlastv1.JobKind_workflow_job {
		lane := f.console.plainLane()
		markRetries(lane, job, 0)
		return f.showOutput(ctx, &outlastv1.ReadOutputRequest{Id: job.Id}, lane, job)
	}
	for _, node := range inOrderOfStart(job.Nodes) {
		child, err := f.getJob(ctx, node.JobId)
		hidden := status.Code(err) == codes.NotFound
		if hidden {
			child = jobOf(node)
		} else if err != nil {
			return err
		}
		look := display.LookOf(child.Status)
		if node.Kept {
			look.Word = "kept from the earlier run"
		}
		f.console.heading(display.Dim.Text("── "), display.Bold.Text(path+node.Id), display.Dim.Textf(" · job %d · ", child.Id),
			look.Span(), display.Because(child.Explanation))
		if hidden {
			f.console.remark(display.Dim.Text("· " + Hidden(node)))
		} else if err := f.showStored(ctx, child, path+node.Id+"/"); err != nil {
			return err
		}
	}
	return nil
}

func (f *Follower) getJob(ctx context.Context, id int64) (job *outlastv1.Job, err error) {
	err = f.persistBriefly(ctx, func(heard func()) error {
		response, err := f.jobs.GetJob(ctx, &outlastv1.GetJobRequest{Id: id})
		if job = response.GetJob(); err == nil {
			heard()
		}
		return err
	})
	return job, err
}

// persistBriefly outlasts a gateway that stops, or a restart. Unlike a follower, a script that reads expects an end.
func (f *Follower) persistBriefly(ctx context.Context, try func(heard func()) error) error {
	lastHeard := time.Now()
	return f.persist(ctx, func(heard func()) error {
		err := try(func() {
			lastHeard = time.Now()
			heard()
		})
		if isOutage(err) && time.Since(lastHeard) > readPatience {
			return fmt.Errorf("the output is cut short, as Outlast has been away for a minute (%s); try again, or wait for it with --follow", status.Convert(err).Message())
		}
		return err
	})
}

// inOrderOfStart returns the nodes that have a job, with those whose job still waits last. One that ended
// without starting, as every approval does, goes by its end.
func inOrderOfStart(nodes []*outlastv1.WorkflowNode) []*outlastv1.WorkflowNode {
	var started, queued []*outlastv1.WorkflowNode
	for _, node := range nodes {
		switch {
		case node.JobId == 0:
		case node.Started == nil && node.Finished == nil:
			queued = append(queued, node)
		default:
			started = append(started, node)
		}
	}
	slices.SortStableFunc(started, func(a, b *outlastv1.WorkflowNode) int {
		return cmp.Or(a.Started, a.Finished).AsTime().Compare(cmp.Or(b.Started, b.Finished).AsTime())
	})
	return append(started, queued...)
}

package follow

import (
	"context"
	"slices"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	lifecycle "github.com/outlast-run/outlast/pkg/job"
)

// Logs shows the output stored so far: a job's own, or that of a workflow's nodes under headings.
func (f *Follower) Logs(ctx context.Context, id int64) error {
	response, err := f.jobs.GetJob(ctx, &outlastv1.GetJobRequest{Id: id})
	if err != nil {
		return err
	}
	job := response.Job
	if err := f.showStored(ctx, job, ""); err != nil {
		return err
	}
	if !lifecycle.Ended(job.Status) {
		f.console.remark(display.Dim.Textf("· Job %d is still %s. To follow it: outlast logs -f %d", id, job.Status, id))
	}
	return nil
}

func (f *Follower) showStored(ctx context.Context, job *outlastv1.Job, path string) error {
	if job.Kind != outlastv1.JobKind_workflow_job {
		lane := f.console.plainLane()
		err := f.copyOutput(ctx, &outlastv1.ReadOutputRequest{Id: job.Id}, lane, func() {})
		lane.close()
		if err == nil {
			warnUnlessWhole(lane, job)
		}
		return err
	}
	for _, node := range inOrderOfStart(job.Nodes) {
		response, err := f.jobs.GetJob(ctx, &outlastv1.GetJobRequest{Id: node.JobId})
		if err != nil {
			return err
		}
		child := response.Job
		f.console.heading(display.Dim.Text("── "), display.Bold.Text(path+node.Id), display.Dim.Textf(" · job %d · ", child.Id),
			display.LookOf(child.Status).Span(), because(child.Explanation))
		if err := f.showStored(ctx, child, path+node.Id+"/"); err != nil {
			return err
		}
	}
	return nil
}

// inOrderOfStart returns the nodes that have a job, with those whose job has not started last.
func inOrderOfStart(nodes []*outlastv1.WorkflowNode) []*outlastv1.WorkflowNode {
	var started, queued []*outlastv1.WorkflowNode
	for _, node := range nodes {
		switch {
		case node.JobId == 0:
		case node.Started == nil:
			queued = append(queued, node)
		default:
			started = append(started, node)
		}
	}
	slices.SortStableFunc(started, func(a, b *outlastv1.WorkflowNode) int { return a.Started.AsTime().Compare(b.Started.AsTime()) })
	return append(started, queued...)
}

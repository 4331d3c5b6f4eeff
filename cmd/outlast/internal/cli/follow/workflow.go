package follow

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// Each job followed takes two streams, and HTTP/2 proxies commonly allow a connection about 100.
	// The output of further jobs is shown when a slot comes free.
	maxFollowedJobs = 40
	// A longer summary lists only the nodes that went wrong.
	maxSummaryRows = 40
)

type slots struct{ free *semaphore.Weighted }

func newSlots() slots { return slots{semaphore.NewWeighted(maxFollowedJobs)} }

// take waits for a slot, and returns the function that frees it.
func (s slots) take(ctx context.Context) (func(), error) {
	if err := s.free.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { s.free.Release(1) }), nil
}

// workflow follows the nodes of one workflow job.
type workflow struct {
	owner *attachment
	steps map[string]*step
	// slices is 0 unless the nodes are those of a sliced job.
	slices int32
}

// step is a node, as far as it has been shown.
type step struct {
	lane    *lane
	parents []*step
	// finished is made when the node is decided, and closed when its last line has been shown.
	finished chan struct{}
	nested   []*outlastv1.WorkflowNode
	// ending gets the node once the workflow shows that it has ended. That is all that can be known of a hidden job.
	ending chan *outlastv1.WorkflowNode
	ended  bool
}

func newWorkflow(owner *attachment, job *outlastv1.Job) *workflow {
	nodes := job.Nodes
	w := &workflow{owner: owner, steps: make(map[string]*step, len(nodes)), slices: job.JobSliceCount}
	for _, node := range nodes {
		w.steps[node.Id] = &step{lane: w.owner.follower.console.labeledLane(w.owner.path + node.Id), ending: make(chan *outlastv1.WorkflowNode, 1)}
	}
	for _, node := range nodes {
		for _, id := range slices.Concat(node.SuccessNodes, node.FailureNodes, node.AlwaysNodes) {
			w.steps[id].parents = append(w.steps[id].parents, w.steps[node.Id])
		}
	}
	return w
}

// see starts to show the nodes that have been decided since the last call.
func (w *workflow) see(ctx context.Context, tasks *errgroup.Group, job *outlastv1.Job) {
	var decided []*outlastv1.WorkflowNode
	for _, node := range job.Nodes {
		s := w.steps[node.Id]
		if !s.ended && (lifecycle.Ended(node.Status) || lifecycle.Ended(job.Status)) {
			s.ended = true
			s.ending <- node
		}
		if s.finished == nil && (node.JobId != 0 || node.DoNotRun || lifecycle.Ended(node.Status)) {
			s.finished = make(chan struct{})
			decided = append(decided, node)
		}
	}
	for _, node := range decided {
		s := w.steps[node.Id]
		// The server may be far ahead of us. The story stays in order if a node waits for its parents'.
		var earlier []chan struct{}
		for _, parent := range s.parents {
			if parent.finished != nil {
				earlier = append(earlier, parent.finished)
			}
		}
		tasks.Go(func() error {
			for _, finished := range earlier {
				select {
				case <-finished:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			if err := w.show(ctx, node, s); err != nil {
				return err
			}
			close(s.finished)
			return nil
		})
	}
}

func (w *workflow) show(ctx context.Context, node *outlastv1.WorkflowNode, s *step) error {
	owner := w.owner
	switch {
	case owner.quiet && (node.JobId == 0 || lifecycle.Ended(node.Status)):
		return nil
	case node.Kept:
		s.lane.remark(display.LookOfNode(node).Span(), display.Dim.Textf(" from the earlier run, as job %d", node.JobId))
		return nil
	case node.JobId == 0:
		s.lane.remark(display.LookOfNode(node).Span(), display.Because(node.Explanation))
		return nil
	}
	child := &attachment{follower: owner.follower, lane: s.lane, path: owner.path + node.Id + "/", quiet: owner.quiet, slots: owner.slots, freeSlot: func() {}}
	// Nobody decides an approval that is not shown, so it waits for no slot.
	if node.Kind != outlastv1.JobKind_workflow_approval {
		var err error
		if child.freeSlot, err = owner.slots.take(ctx); err != nil {
			return err
		}
		defer child.freeSlot()
		if !owner.quiet {
			s.lane.remark(display.Bold.Textf("▸ started as job %d", node.JobId), display.Dim.Textf(" (%s)", w.nameOf(node)))
		}
	}
	job, err := child.run(ctx, node.JobId)
	if status.Code(err) == codes.NotFound {
		child.freeSlot()
		job, err = w.awaitHidden(ctx, node, s)
	}
	if err != nil {
		return err
	}
	if child.workflow != nil {
		s.nested = child.workflow.summary(job)
	}
	if !owner.quiet || child.asked.Load() {
		s.lane.remark(verdict("", job)...)
	}
	return nil
}

func (w *workflow) awaitHidden(ctx context.Context, node *outlastv1.WorkflowNode, s *step) (*outlastv1.Job, error) {
	if !w.owner.quiet {
		s.lane.remark(display.Dim.Text("· " + Hidden(node)))
	}
	select {
	case ended := <-s.ending:
		return jobOf(ended), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Hidden explains a NOT_FOUND for the job of a workflow's node.
func Hidden(node *outlastv1.WorkflowNode) string {
	return fmt.Sprintf("job %d is not shown: it takes a role on %s, or retention has removed it", node.JobId, node.Template)
}

// jobOf is what a workflow tells of its node's job.
func jobOf(node *outlastv1.WorkflowNode) *outlastv1.Job {
	return &outlastv1.Job{Id: node.JobId, Status: node.Status, Explanation: node.Explanation, Started: node.Started, Finished: node.Finished}
}

func (w *workflow) nameOf(node *outlastv1.WorkflowNode) string {
	if w.slices > 0 {
		return fmt.Sprintf("%s, slice %s of %d", node.Template, node.Id, w.slices)
	}
	return display.NameOfNode(node)
}

// summary lists the nodes of the ended job under their paths, each followed by those nested in it.
func (w *workflow) summary(job *outlastv1.Job) []*outlastv1.WorkflowNode {
	var nodes []*outlastv1.WorkflowNode
	for _, node := range job.Nodes {
		row := proto.CloneOf(node)
		row.Id = w.owner.path + node.Id
		nodes = append(append(nodes, row), w.steps[node.Id].nested...)
	}
	return nodes
}

// saySummary is called once nothing else writes to the console.
func (f *Follower) saySummary(nodes []*outlastv1.WorkflowNode) {
	remarks, all := f.console.remarks, len(nodes)
	if all > maxSummaryRows {
		nodes = slices.DeleteFunc(nodes, func(node *outlastv1.WorkflowNode) bool {
			return node.DoNotRun || node.Status == outlastv1.JobStatus_successful
		})
	}
	remarks.Line()
	if len(nodes) > 0 {
		remarks.Table(display.WorkflowNodes(nodes, time.Now()))
	}
	if len(nodes) < all {
		remarks.Line(display.Dim.Textf("  %d of %d nodes succeeded or were not to run.", all-len(nodes), all))
	}
	remarks.Line()
}

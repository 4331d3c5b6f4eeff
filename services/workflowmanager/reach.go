package workflowmanager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/launch/artifacts"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/vars"
	"github.com/outlast-run/outlast/services/internal/condition"
	"github.com/outlast-run/outlast/services/internal/lateness"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/graph"
)

// reach settles a node that is due, or gives it a job.
func (t *turn) reach(ctx context.Context, node *graph.Node) error {
	err := t.keepOrStart(ctx, node)
	switch {
	case errors.Is(err, artifacts.ErrTooLarge):
		t.fail(node, "the artifacts that it would inherit "+err.Error())
	case launch.Refused(err):
		t.fail(node, status.Convert(err).Message())
	case err != nil:
		return fmt.Errorf("start node %s: %w", node.Id, err)
	}
	t.bytes += len(node.Id) + proto.Size(t.step(node))
	return nil
}

// fail ends a node for a reason that no job of its tells.
func (t *turn) fail(node *graph.Node, explanation string) {
	t.step(node).Explanation = explanation
	t.walk.End(node, job.Error)
}

func (t *turn) keepOrStart(ctx context.Context, node *graph.Node) error {
	choice := t.plan.earlier.Choose(node, t.peek)
	if choice.Keep != nil {
		t.keep(node, choice.Keep)
		return nil
	}
	inherited, err := t.join(ctx, t.passedOn(node.Parents)...)
	if err != nil {
		return err
	}
	// It passes them on even if it gets no job.
	step := t.step(node)
	step.Artifacts = inherited
	if holds, err := t.holds(ctx, node, inherited); err != nil {
		return err
	} else if !holds {
		step.Artifacts, step.Explanation = nil, fmt.Sprintf("its `when` is false: %.200s", node.When)
		t.walk.RuleOut(node)
		return nil
	}

	levels := t.plan.inherited
	if inherited != nil {
		levels = append(slices.Clip(levels), inherited)
	}
	child, err := t.createJob(ctx, node, levels, choice.From)
	if err != nil {
		return err
	}
	if child.Approval != nil {
		lateness.Lift(t.tx, t.journal, child, t.now)
	}
	step.Confirms = choice.Confirms
	t.walk.Start(node, child.Id)
	t.bytes += proto.Size(child) + proto.Size(record.Specs.Get(t.tx, child.Id))
	return nil
}

// holds evaluates a node's `when`. A node with none always runs.
func (t *turn) holds(ctx context.Context, node *graph.Node, inherited *storev1.Artifacts) (holds bool, err error) {
	if node.When == "" {
		return true, nil
	}
	var read vars.Set
	if strings.Contains(node.When, "artifacts") {
		if read, err = artifacts.Read(ctx, t.blobs, inherited); err != nil {
			return false, err
		}
		t.bytes += artifacts.Size(inherited)
	}
	compiled, err := condition.When.Compile(node.When)
	if err == nil {
		holds, err = compiled.Holds(t.plan.variables, t.plan.artifacts.Merge(read))
	}
	if err != nil && (launch.Hidden(read) || launch.Hidden(t.plan.artifacts)) {
		err = errors.New("the cause is not shown, as it may quote an artifact that _ansible_no_log hides")
	}
	if err != nil {
		return false, status.Errorf(codes.InvalidArgument, "its `when` cannot be evaluated: %v", err)
	}
	return holds, nil
}

func (t *turn) keep(node *graph.Node, earlier *storev1.WorkflowStep) {
	step := t.step(node)
	t.walk.End(node, earlier.Outcome)
	step.Kept, step.JobId, step.Artifacts, step.Explanation = true, earlier.JobId, earlier.Artifacts, earlier.Explanation
	t.markApproved(step, earlier.Approved)
	if step.HandledWithin = earlier.HandledWithin; step.HandledWithin {
		t.walk.NoteHandled(node)
	}
	t.bundles = append(t.bundles, artifacts.Digests(earlier.Artifacts)...)
}

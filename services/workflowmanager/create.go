package workflowmanager

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/graph"
)

// createJob makes the job for a node. from, if set, names the one that the node had in an earlier run.
func (t *turn) createJob(ctx context.Context, node *graph.Node, inherited []*storev1.Artifacts, from *storev1.Resume) (*storev1.Job, error) {
	origin := launch.Origin{Now: t.now, For: t.workflow, Node: node.Id}
	retry := launch.Retry{Retries: node.Retries, Delay: node.RetryDelay}
	switch {
	case node.Approval != nil:
		following, err := t.following(ctx, node)
		if err != nil {
			return nil, err
		}
		return t.launcher.Approval(ctx, t.tx, node.Approval, following, inherited, origin)
	case node.Template == "":
		key, err := t.updatedBy(ctx, node)
		if err != nil {
			return nil, err
		}
		return t.launcher.Update(ctx, t.tx, key, origin, retry)
	}

	extraData, err := vars.Parse(node.ExtraData)
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "its extra_data cannot be read: %v", err)
	}
	return t.runTemplate(ctx, from, launch.Request{
		Origin: origin, Of: t.ref(node.TemplateKind, node.Template), Retry: retry,
		Prompts: prompt.Of(node.WorkflowTemplateNode), Passed: t.plan.passed,
		ExtraData: extraData, Passwords: node.SurveyPasswords, Artifacts: inherited, Inherited: t.plan.passedDown, Sealed: t.plan.passwords,
	})
}

func (t *turn) ref(kind outlastv1.DefinitionKind, name string) record.Ref {
	return definition.RefTo(kind, t.workflow.Organization, name)
}

func (t *turn) runTemplate(ctx context.Context, from *storev1.Resume, request launch.Request) (*storev1.Job, error) {
	if from != nil {
		earlier, err := t.history.Recall(ctx, &clusterv1.RecallRequest{JobId: from.JobId, Whole: true})
		if err != nil {
			return nil, err
		}
		if request.Relaunches = from.JobId; earlier.Job.Kind == outlastv1.JobKind_workflow_job {
			return t.revive(ctx, earlier, from, request)
		}
		if request.OnlyHosts, err = t.launcher.HostsAgain(ctx, earlier, from); err != nil {
			return nil, err
		}
	}
	if launch.Sliced(t.workflow) {
		return t.launcher.Slice(ctx, t.tx, request.Origin, request.OnlyHosts)
	}
	if err := t.checkChanges(ctx, request.Of); err != nil {
		return nil, err
	}
	return t.launcher.Create(ctx, t.tx, request)
}

// revive goes on from a node's nested run, or its slices, with the template that those had.
func (t *turn) revive(ctx context.Context, earlier *clusterv1.RecallResponse, from *storev1.Resume, request launch.Request) (*storev1.Job, error) {
	if from.Keep == storev1.Keep_no_nodes { // Otherwise it inherits just what it did before.
		if err := t.checkRevival(ctx, earlier); err != nil {
			return nil, err
		}
	}
	if request.Resume = from; launch.Sliced(earlier.Job) {
		from.Keep = storev1.Keep_keep_unspecified // A slice that succeeded has no unfinished hosts.
	}
	return t.launcher.Resume(ctx, t.tx, earlier, request)
}

// updatedBy names the input of a node that updates one.
func (t *turn) updatedBy(ctx context.Context, node *graph.Node) (record.InputKey, error) {
	if node.UpdateProject != "" {
		return record.InputKey{Ref: t.ref(outlastv1.DefinitionKind_project, node.UpdateProject), Part: node.GetScmBranch()}, nil
	}
	key := record.InputKey{Ref: t.ref(outlastv1.DefinitionKind_inventory, node.UpdateInventory), Part: node.Source}
	if key.Part != "" {
		return key, nil
	}
	keys, err := t.launcher.UpdatesOf(ctx, t.tx, key.Ref)
	if err == nil && len(keys) > 1 {
		err = status.Errorf(codes.InvalidArgument, "%s now has %d sources; name one with `source` on this node", definition.Describe(key.Ref), len(keys))
	}
	if err != nil {
		return key, err
	}
	return keys[0], nil
}

// following returns what may run after a node, in its own workflow and in those around that.
func (t *turn) following(ctx context.Context, node *graph.Node) ([]launch.Branch, error) {
	branches := []launch.Branch{{Nodes: node.Descendants(), Passed: t.plan.passed}}
	for inner := t.workflow; inner.WorkflowId != 0; {
		outer := record.Jobs.Get(t.journal, inner.WorkflowId)
		if outer == nil {
			break // All has ended since, and this turn will not commit.
		}
		plan, err := t.planner.planOf(ctx, outer)
		if err != nil {
			return nil, err
		}
		if plan.flaw != "" {
			break // That run is about to end, and starts no more nodes.
		}
		branches = append(branches, launch.Branch{Nodes: plan.graph.Node(inner.WorkflowNode).Descendants(), Passed: plan.passed})
		inner = outer
	}
	return branches, nil
}

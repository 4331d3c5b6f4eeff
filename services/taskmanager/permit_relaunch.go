package taskmanager

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/access"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// permitRevival is for a relaunch that passes on what no launch could: inherited variables, artifacts, or a graph that
// has since been replaced. Those were held against the templates of their day, which may have gained a credential since.
func (p *permit) permitRevival(ctx context.Context, of record.Ref, earlier *clusterv1.RecallResponse, keepsGraph bool) error {
	old, spec, catalog := earlier.Job, earlier.Spec, p.read.Catalog()
	now := catalog(of)
	inherits := spec.GetExtraData() != nil || len(spec.GetArtifacts()) > 0 || spec.GetExtraVars() != nil && !spec.Asked
	unasked := inherits && !now.GetJobTemplate().GetAskVariablesOnLaunch() && !now.GetWorkflowTemplate().GetAskVariablesOnLaunch()
	var kept revival
	if keepsGraph {
		if err := p.revive(ctx, &kept, earlier); err != nil {
			return err
		}
	}
	const refusal = "its templates have changed since this job got its variables; launch it anew, or to relaunch it, "
	if len(kept.replaced) > 0 {
		return p.requireUse(refusal, catalog.ReachOfRuns(append(kept.replaced, p.read.Frozen(old, spec))))
	}
	if !unasked && !kept.artifacts {
		return p.read.Err()
	}
	launched, err := p.outermostLaunch(ctx, old)
	if err != nil {
		return err
	}
	templates, resources := catalog.Reach(of)
	changed := func(ref record.Ref) bool {
		stored := record.Definitions.Get(p.tx, ref)
		// To mend a template and go on from the failure is everyday work, so only a new credential stands in its way.
		since := stored.GetWidened().GetTime()
		if unasked {
			since = stored.GetApplied()
		}
		return !since.AsTime().Before(launched)
	}
	if !slices.ContainsFunc(templates, changed) {
		return p.read.Err()
	}
	return p.requireUse(refusal, resources)
}

// outermostLaunch returns when a job's variables were last held against its templates. That is long ago if history has
// forgotten it.
func (p *permit) outermostLaunch(ctx context.Context, j *storev1.Job) (time.Time, error) {
	if j.RootId == 0 {
		return j.Created.AsTime(), nil
	}
	root, err := p.history.Recall(ctx, &clusterv1.RecallRequest{JobId: j.RootId})
	if status.Code(err) == codes.NotFound {
		return time.Time{}, nil
	}
	return root.GetJob().GetCreated().AsTime(), err
}

// A revival is what going on from a run may bring back.
type revival struct {
	// replaced has the frozen templates that are no longer the stored ones.
	replaced  []access.Frozen
	artifacts bool
}

// revive looks through a run, those that it went on from, and those nested in them. It may take in more than will run again.
func (p *permit) revive(ctx context.Context, kept *revival, first *clusterv1.RecallResponse) error {
	seen := map[int64]bool{0: true}
	for runs := []*clusterv1.RecallResponse{first}; len(runs) > 0; runs = runs[1:] {
		run := runs[0]
		frozen := p.read.Frozen(run.Job, run.Spec)
		if !proto.Equal(run.Spec.GetTemplate(), record.Definitions.Get(p.tx, frozen.Ref).GetBody()) {
			kept.replaced = append(kept.replaced, frozen)
		}
		if launch.Sliced(run.Job) {
			continue
		}
		next := []int64{run.Spec.GetResume().GetJobId()}
		for _, node := range frozen.Definition.GetWorkflowTemplate().GetNodes() {
			step := run.Steps[node.Id]
			kept.artifacts = kept.artifacts || step.GetArtifacts() != nil
			// One that succeeded goes on only to ask for its approvals again.
			if node.Template != "" && (step.GetOutcome() != job.Successful || step.GetApproved()) {
				next = append(next, step.GetJobId())
			}
		}
		for _, id := range next {
			if seen[id] {
				continue
			}
			seen[id] = true
			switch found, err := p.history.Recall(ctx, &clusterv1.RecallRequest{JobId: id, Whole: true}); {
			case status.Code(err) == codes.NotFound: // Nothing can go on from it.
			case err != nil:
				return err
			case found.Job.Kind == outlastv1.JobKind_workflow_job:
				runs = append(runs, found)
			}
		}
	}
	return nil
}

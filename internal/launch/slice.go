package launch

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/blob"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Graph returns the nodes of a job with some frozen template, or nil if it is no workflow job. Those of
// a sliced job have no edges, and the number of their slice for an id.
func Graph(j *storev1.Job, template *outlastv1.Definition) *outlastv1.WorkflowTemplate {
	if !Sliced(j) {
		return template.GetWorkflowTemplate()
	}
	graph := &outlastv1.WorkflowTemplate{}
	for i := range int(j.SliceCount) {
		graph.Nodes = append(graph.Nodes, &outlastv1.WorkflowTemplateNode{
			Id: strconv.Itoa(i + 1), Template: j.Template, TemplateKind: outlastv1.DefinitionKind_job_template,
		})
	}
	return graph
}

// Sliced reports whether a job is the workflow job that holds the slices of a launch.
func Sliced(j *storev1.Job) bool { return j.Kind == outlastv1.JobKind_workflow_job && j.SliceCount > 0 }

// keepSlices has a job that goes on from a sliced one deal out the hosts that that did, if it came so far.
func (d draft) keepSlices(ctx context.Context, earlier *clusterv1.RecallResponse) error {
	dealt := earlier.Job.SliceCount > 0 && !slices.ContainsFunc(earlier.Job.Inputs, func(input *storev1.Input) bool { return input.Fetched == nil })
	if d.spec.SlicedHosts = earlier.Spec.SlicedHosts; d.spec.SlicedHosts != nil || !dealt {
		return blob.KeepAll(d.tx, d.spec.SlicedHosts.GetDigest())
	}
	known, err := draft{d.Launcher, d.tx, earlier.Job, earlier.Spec}.knownHosts(ctx)
	if err == nil && known != nil {
		d.spec.SlicedHosts, err = d.putHosts(ctx, slices.Sorted(slices.Values(known.Names())))
	}
	return err
}

// Slice creates the job for a node of a sliced job, with all that was frozen into that. If onlyHosts
// has any, it runs on no others.
func (l *Launcher) Slice(ctx context.Context, tx *journal.Tx, origin Origin, onlyHosts []string) (*storev1.Job, error) {
	whole := origin.For
	number, err := strconv.ParseInt(origin.Node, 10, 32)
	if err != nil {
		return nil, err
	}
	d := l.newDraft(tx, outlastv1.JobKind_job, whole.Organization, whole.Template, origin)
	d.spec = proto.CloneOf(record.Specs.Get(tx, whole.Id))
	frozen, err := l.definitions.Decode(ctx, d.spec.GetTemplate())
	if err != nil {
		return nil, err
	}
	template, j := prompt.Apply(frozen.GetJobTemplate(), d.spec.Prompts), d.job
	j.SliceNumber, j.SliceCount, j.AllowSimultaneous = int32(number), whole.SliceCount, true
	j.Project, j.Inventory, j.Inputs, j.InstanceGroups = whole.Project, whole.Inventory, whole.Inputs, whole.InstanceGroups
	j.Timeout, j.Labels, j.Retry = template.Timeout, whole.Labels, whole.Retry
	j.Require, j.PreventSharedNodeFallback, j.MaxWait = whole.Require, whole.PreventSharedNodeFallback, whole.MaxWait
	j.ExecutionEnvironment, j.PodResources = whole.ExecutionEnvironment, whole.PodResources
	j.Impact, d.spec.Resume = cmp.Or(template.Impact, impactOf(template.Forks, unknownHosts)), nil
	if err := d.restrictTo(ctx, onlyHosts); err != nil {
		return nil, err
	}
	return d.store(ctx)
}

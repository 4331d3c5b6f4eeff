package launch

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/blob"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch/artifacts"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Relaunch creates a job with what an earlier one, recalled whole, was given. With no resume, it starts
// afresh from the template as that is now.
func (l *Launcher) Relaunch(ctx context.Context, tx *journal.Tx, earlier *clusterv1.RecallResponse, resume *storev1.Resume, origin Origin) (*storev1.Job, error) {
	old := earlier.Job
	origin.Relaunches = old.Id
	if err := checkRelaunch(old, resume); err != nil {
		return nil, err
	}
	if err := checkPasswordsOwner(earlier, origin.By); err != nil {
		return nil, err
	}
	if key, isUpdate := job.Updates(old); isUpdate {
		return l.Update(ctx, tx, key, origin, Retry{})
	}
	if resume != nil && old.Kind == outlastv1.JobKind_workflow_job {
		return l.resumeRun(ctx, tx, earlier, resume, origin)
	}
	d, err := l.draftAgain(ctx, tx, earlier, resume, origin)
	if err != nil {
		return nil, err
	}
	if resume != nil {
		if err := d.keepInputs(ctx, earlier, resume); err != nil {
			return nil, err
		}
	}
	return d.store(ctx)
}

func checkRelaunch(old *storev1.Job, resume *storev1.Resume) error {
	switch {
	case old.Approval != nil:
		return status.Errorf(codes.FailedPrecondition, "job %d is an approval; relaunch its workflow, job %d", old.Id, old.WorkflowId)
	case resume == nil:
		return nil
	case !job.Ended(old.Status):
		return status.Errorf(codes.FailedPrecondition, "job %d is still %s, so what fails in it is not known; wait for it, or cancel it", old.Id, old.Status)
	case old.Status == job.Successful && old.Kind != outlastv1.JobKind_workflow_job:
		return status.Errorf(codes.FailedPrecondition, "job %d succeeded, so nothing in it failed; relaunch it without that option", old.Id)
	}
	return nil
}

func (l *Launcher) draftAgain(ctx context.Context, tx *journal.Tx, earlier *clusterv1.RecallResponse, resume *storev1.Resume, origin Origin) (d draft, err error) {
	old, spec := earlier.Job, earlier.Spec
	request := Request{Origin: origin, Prompts: spec.Prompts, Sealed: spec.Passwords, Resume: resume, Of: access.Subject(old)}
	given, err := ReadVariables(ctx, l.blobs, spec.ExtraVars)
	if err != nil {
		return d, err
	}
	// What came from a workflow or a trigger was never asked for.
	if request.Inherited = given; spec.Asked {
		request.ExtraVars, request.Inherited = given, vars.Set{}
	}
	if err := l.asItsNodeGave(ctx, tx, &request, spec); err != nil {
		return d, err
	}
	if resume.GetFailedHosts() {
		if err := l.checkHasHosts(ctx, earlier); err != nil {
			return d, err
		}
	}
	if request.OnlyHosts, err = l.HostsAgain(ctx, earlier, resume); err != nil {
		return d, err
	}
	if old.Kind == outlastv1.JobKind_ad_hoc_command {
		frozen, err := l.definitions.Decode(ctx, spec.Template)
		if err != nil {
			return d, err
		}
		args, err := l.blobs.Get(ctx, spec.ModuleArgs)
		if err != nil {
			return d, err
		}
		return l.draftOfAdHoc(ctx, tx, AdHoc{origin, old.Organization, old.Template, string(args), frozen.GetJobTemplate(), given, request.OnlyHosts})
	}

	template, body, err := l.definitions.Load(ctx, tx, request.Of)
	if err != nil {
		return d, err
	}
	if d, err = l.draftOf(ctx, tx, template, body, request); err == nil && old.SliceNumber > 0 {
		applied := prompt.Apply(template.GetJobTemplate(), d.spec.Prompts)
		d.job.Kind, d.job.SliceNumber, d.job.SliceCount = old.Kind, old.SliceNumber, old.SliceCount
		d.job.Impact = cmp.Or(applied.Impact, impactOf(applied.Forks, unknownHosts))
	}
	if !job.NeedsNode(d.job) {
		d.spec.Resume = nil // The template has been sliced since, and there is no run to go on from.
	}
	return d, err
}

// asItsNodeGave is for a job that ran in a workflow, and is launched again by itself.
func (l *Launcher) asItsNodeGave(ctx context.Context, tx *journal.Tx, request *Request, spec *storev1.JobSpec) (err error) {
	if request.ExtraData, err = ReadVariables(ctx, l.blobs, spec.ExtraData); err != nil {
		return err
	}
	request.Artifacts = spec.Artifacts
	return blob.KeepAll(tx, artifacts.Digests(spec.Artifacts...)...)
}

// checkHasHosts refuses to look for the failed hosts of a command.
func (l *Launcher) checkHasHosts(ctx context.Context, earlier *clusterv1.RecallResponse) error {
	frozen, err := l.definitions.Decode(ctx, earlier.Spec.Template)
	if err == nil && !usesAnsible(earlier.Job, frozen.GetJobTemplate()) {
		return status.Errorf(codes.FailedPrecondition, "job %d ran a command, which has no hosts; relaunch it without that option", earlier.Job.Id)
	}
	return err
}

// HostsAgain returns the only hosts for a job that follows an earlier one, or none if it may run on all. It never
// widens: a job that was restricted to some hosts stays so, also if it never came to say which it did not finish. resume may be nil.
func (l *Launcher) HostsAgain(ctx context.Context, earlier *clusterv1.RecallResponse, resume *storev1.Resume) (unfinished []string, err error) {
	results, only := &storev1.HostResults{}, &storev1.HostList{}
	if resume.GetFailedHosts() {
		if err := l.blobs.Read(ctx, earlier.Job.HostResults, results); err != nil {
			return nil, err
		}
	}
	for _, host := range results.Hosts {
		if host.Unfinished {
			unfinished = append(unfinished, host.HostName)
		}
	}
	if len(unfinished) > 0 {
		return unfinished, nil
	}
	err = l.blobs.Read(ctx, earlier.Spec.GetOnlyHosts(), only)
	return only.Names, err
}

// keepInputs gives a job the revisions that an earlier one had, unless it is to take the latest.
func (d draft) keepInputs(ctx context.Context, earlier *clusterv1.RecallResponse, resume *storev1.Resume) error {
	if err := d.keepSlices(ctx, earlier); err != nil {
		return err
	}
	for _, input := range d.job.Inputs {
		had := slices.IndexFunc(earlier.Job.Inputs, func(old *storev1.Input) bool { return job.KeyOf(d.job, old) == job.KeyOf(d.job, input) })
		// A slice's locks and impact are reckoned from the listing that its hosts were dealt from.
		if keep := input.Kind == project && !resume.Latest || input.Kind == inventory && d.job.SliceCount > 0; had >= 0 && keep {
			if fetched := earlier.Job.Inputs[had].Fetched; fetched != nil {
				input.UpdateId, input.Fetched = earlier.Job.Inputs[had].UpdateId, fetched
			}
		}
	}
	return keepBlobs(d.tx, d.job.Inputs)
}

// keepBlobs is for inputs that come from history, where no live record holds on to them.
func keepBlobs(tx *journal.Tx, inputs []*storev1.Input) error {
	for _, input := range inputs {
		if err := blob.KeepAll(tx, input.Fetched.GetArchive(), input.Fetched.GetHosts().GetDigest()); err != nil {
			return err
		}
	}
	return nil
}

// Resume creates a workflow job that goes on from an earlier one, recalled whole, with the same graph,
// prompts and variables. It is for a nested run, or the slices of a node, whose workflow is resumed.
// The request gives the origin, the resume, and what a nested run inherits now.
func (l *Launcher) Resume(ctx context.Context, tx *journal.Tx, earlier *clusterv1.RecallResponse, request Request) (*storev1.Job, error) {
	request.Of, request.Prompts = access.Subject(earlier.Job), earlier.Spec.Prompts
	template, err := l.definitions.Decode(ctx, earlier.Spec.Template)
	if err == nil {
		err = blob.KeepAll(tx, earlier.Spec.Template.GetDigest())
	}
	if err != nil {
		return nil, err
	}
	if request.OnlyHosts, err = l.HostsAgain(ctx, earlier, nil); err != nil {
		return nil, err
	}
	d, err := l.draftOf(ctx, tx, template, earlier.Spec.Template, request)
	if err != nil {
		return nil, err
	}
	d.spec.Asked = request.For == nil && earlier.Spec.Asked
	if Sliced(earlier.Job) {
		d.job.SliceCount, d.job.Retry = earlier.Job.SliceCount, earlier.Job.Retry
		if err := d.keepInputs(ctx, earlier, request.Resume); err != nil {
			return nil, err
		}
	}
	return d.store(ctx)
}

func (l *Launcher) resumeRun(ctx context.Context, tx *journal.Tx, earlier *clusterv1.RecallResponse, resume *storev1.Resume, origin Origin) (*storev1.Job, error) {
	failed := earlier.Job.Status != job.Successful
	for _, step := range earlier.Steps {
		failed = failed || job.Ended(step.Outcome) && step.Outcome != job.Successful
	}
	if !failed {
		return nil, status.Errorf(codes.FailedPrecondition, "no node of workflow job %d failed; relaunch it without that option", earlier.Job.Id)
	}
	resume.Since = cmp.Or(earlier.Spec.GetResume().GetSince(), earlier.Job.Created)
	request := Request{Origin: origin, Sealed: earlier.Spec.Passwords, Resume: resume}
	var err error
	if request.Inherited, err = ReadVariables(ctx, l.blobs, earlier.Spec.ExtraVars); err != nil {
		return nil, err
	}
	if err := l.asItsNodeGave(ctx, tx, &request, earlier.Spec); err != nil {
		return nil, err
	}
	pins := &storev1.Pins{Projects: earlier.Pins.GetProjects(), FetchedAfter: earlier.Pins.GetFetchedAfter()}
	if resume.Latest {
		pins = &storev1.Pins{FetchedAfter: timestamppb.New(origin.Now)}
	}
	if err := keepBlobs(tx, pins.Projects); err != nil {
		return nil, err
	}
	created, err := l.Resume(ctx, tx, earlier, request)
	if err == nil {
		record.Pins.Put(tx, created.Id, pins)
	}
	return created, err
}

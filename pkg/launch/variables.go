package launch

import (
	"cmp"
	"context"
	"errors"

	"github.com/outlast-run/outlast/pkg/blob"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/launch/artifacts"
	"github.com/outlast-run/outlast/pkg/vars"
)

// An artifact named noLog is no variable. It asks that the others be shown as hidden, in AWX's words.
const (
	noLog  = "_ansible_no_log"
	hidden = "$hidden due to Ansible no_log flag$"
)

// Scope holds a job's variables by where they come from, weakest first.
type Scope struct {
	// Own are those of its frozen template, under its node's. Artifacts are what that node inherited.
	Own, Artifacts vars.Set
	// Given are from its launch, or its workflow.
	Given vars.Set
}

// ScopeOf reads what was frozen into a job.
func ScopeOf(ctx context.Context, blobs *blob.Store, template *outlastv1.Definition, spec *storev1.JobSpec) (s Scope, err error) {
	if s.Own, err = vars.Parse(ownVariables(template)); err != nil {
		return s, err
	}
	extraData, err := ReadVariables(ctx, blobs, spec.GetExtraData())
	if err != nil {
		return s, err
	}
	s.Own = s.Own.Merge(extraData)
	for _, inherited := range spec.GetArtifacts() {
		set, err := artifacts.Read(ctx, blobs, inherited)
		if err != nil {
			return s, err
		}
		s.Artifacts = s.Artifacts.Merge(set.Literal())
	}
	s.Given, err = ReadVariables(ctx, blobs, spec.GetExtraVars())
	return s, err
}

// All returns what the job runs with.
func (s Scope) All() vars.Set { return s.Own.Merge(asVariables(s.Artifacts), s.Given) }

// Shown is All, as people may see it.
func (s Scope) Shown() vars.Set { return s.Own.Merge(ShownArtifacts(s.Artifacts), s.Given) }

// PassedDown returns what a workflow puts over all other variables of its nodes' jobs. What it inherited
// reaches them as artifacts, so that its own nodes can replace it.
func (s Scope) PassedDown() vars.Set { return s.Own.Without(s.Artifacts).Merge(s.Given) }

// ShownArtifacts returns artifacts as people may see them.
func ShownArtifacts(set vars.Set) vars.Set {
	if Hidden(set) {
		return asVariables(set).Masked(hidden)
	}
	return set
}

// Hidden reports whether people may not see the values of some artifacts.
func Hidden(artifacts vars.Set) bool { return artifacts.Has(noLog) }

func asVariables(set vars.Set) vars.Set {
	return set.Filter(func(name string) bool { return name != noLog })
}

// Variables returns all of a job's variables.
func Variables(ctx context.Context, blobs *blob.Store, template *outlastv1.Definition, spec *storev1.JobSpec) (vars.Set, error) {
	scope, err := ScopeOf(ctx, blobs, template, spec)
	return scope.All(), err
}

// ReadVariables reads variables or artifacts as a record holds them.
func ReadVariables(ctx context.Context, blobs *blob.Store, content *storev1.Content) (vars.Set, error) {
	text, err := blobs.Get(ctx, content)
	if err != nil {
		return vars.Set{}, err
	}
	return vars.Parse(string(text))
}

func ownVariables(template *outlastv1.Definition) string {
	return cmp.Or(template.GetJobTemplate().GetExtraVars(), template.GetWorkflowTemplate().GetExtraVars())
}

func (d draft) freezeVariables(ctx context.Context, template *outlastv1.Definition, request Request) (err error) {
	given := request.ExtraVars.Merge(request.Inherited)
	if given.Len()+request.ExtraData.Len()+len(request.Artifacts) == 0 {
		return nil
	}
	tooLarge := refuse("with those of template %q, the variables and artifacts exceed 4 MiB; keep large data in the project", d.job.Template)
	own, err := vars.Parse(ownVariables(template))
	withoutArtifacts := own.Merge(request.ExtraData, given)
	if err != nil || withoutArtifacts.CheckSize() != nil {
		return tooLarge
	}
	if d.spec.ExtraData, err = d.blobs.Put(ctx, d.tx, []byte(request.ExtraData.Text())); err != nil {
		return err
	}
	if d.spec.ExtraVars, err = d.blobs.Put(ctx, d.tx, []byte(given.Text())); err != nil {
		return err
	}

	// Artifacts are read only if they may come near the limit. Beside YAML, they take some more room.
	d.spec.Artifacts = request.Artifacts
	size := len(withoutArtifacts.Text())
	for _, inherited := range request.Artifacts {
		size += artifacts.Size(inherited)
	}
	if len(request.Artifacts) == 0 || size < vars.MaxBytes/2 {
		return nil
	}
	all, err := Variables(ctx, d.blobs, template, d.spec)
	if errors.Is(err, artifacts.ErrTooLarge) || all.CheckSize() != nil {
		return tooLarge
	}
	return err
}

package launch

import (
	"cmp"
	"context"

	"github.com/outlast-run/outlast/pkg/blob"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/vars"
)

// An artifact named noLog is no variable. It asks that the others be shown as hidden, in AWX's words.
const (
	noLog  = "_ansible_no_log"
	hidden = "$hidden due to Ansible no_log flag$"
)

// Scope holds a job's variables by where they come from, weakest first.
type Scope struct {
	// Own are those of its frozen template, and Artifacts those that its node inherited.
	Own, Artifacts vars.Set
	// Given are from its launch, or its workflow and node.
	Given vars.Set
}

// ScopeOf reads what was frozen into a job.
func ScopeOf(ctx context.Context, blobs *blob.Store, template *outlastv1.Definition, spec *storev1.JobSpec) (s Scope, err error) {
	if s.Own, err = ownVariables(template); err != nil {
		return s, err
	}
	if s.Artifacts, err = ReadVariables(ctx, blobs, spec.GetArtifacts()); err != nil {
		return s, err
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
func ShownArtifacts(artifacts vars.Set) vars.Set {
	if artifacts.Has(noLog) {
		return asVariables(artifacts).Masked(hidden)
	}
	return artifacts
}

func asVariables(artifacts vars.Set) vars.Set {
	return artifacts.Filter(func(name string) bool { return name != noLog })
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

func ownVariables(template *outlastv1.Definition) (vars.Set, error) {
	return vars.Parse(cmp.Or(template.GetJobTemplate().GetExtraVars(), template.GetWorkflowTemplate().GetExtraVars()))
}

func (d draft) freezeVariables(ctx context.Context, template *outlastv1.Definition, artifacts, given vars.Set) error {
	if artifacts.Len()+given.Len() == 0 {
		return nil
	}
	own, err := ownVariables(template)
	if err != nil || artifacts.CheckSize() != nil || (Scope{own, artifacts, given}).All().CheckSize() != nil {
		return refuse("with those of template %q, the variables exceed 4 MiB; keep large data in the project", d.job.Template)
	}
	if d.spec.Artifacts, err = d.blobs.Put(ctx, d.tx, []byte(artifacts.Text())); err != nil {
		return err
	}
	d.spec.ExtraVars, err = d.blobs.Put(ctx, d.tx, []byte(given.Text()))
	return err
}

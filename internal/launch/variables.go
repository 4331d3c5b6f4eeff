package launch

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/outlast-run/outlast/internal/blob"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/launch/artifacts"
	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/survey"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// An artifact named noLog is no variable. It asks that the others be shown as hidden, in AWX's words.
const (
	noLog  = "_ansible_no_log"
	hidden = "$hidden due to Ansible no_log flag$"
)

// Scope holds a job's variables by where they come from, weakest first.
type Scope struct {
	// Own are those of its frozen template, under its survey's defaults and its node's. Artifacts are what that node inherited.
	Own, Artifacts vars.Set
	// Given are from its launch, or its workflow.
	Given vars.Set
	// Unsealed are the answers to password questions that were not secrets where they came from, such as an artifact.
	Unsealed  vars.Set
	passwords Passwords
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
	if s.Artifacts, err = readArtifacts(ctx, blobs, spec.GetArtifacts()); err != nil {
		return s, err
	}
	if s.Given, err = ReadVariables(ctx, blobs, spec.GetExtraVars()); err != nil {
		return s, err
	}
	questions := survey.Of(template)
	s.Own, s.passwords = s.Own.Merge(questions.Defaults(), questions.Typed(extraData)), spec.GetPasswords()
	if questions.Empty() {
		return s, nil
	}
	s.Artifacts, s.Given, s.passwords = questions.Typed(s.Artifacts), questions.Typed(s.Given), Passwords{}
	for _, q := range questions.Spec {
		if q.Default.GetSealed() != nil {
			s.passwords[q.Variable] = q.Default
		}
	}
	maps.Copy(s.passwords, spec.GetPasswords())
	answers := extraData.Merge(s.Artifacts, s.Given).Filter(questions.AsksPassword)
	s.Unsealed = answers.Without(placesOf(s.PasswordsIn(answers)))
	return s, nil
}

func readArtifacts(ctx context.Context, blobs *blob.Store, levels []*storev1.Artifacts) (all vars.Set, err error) {
	for _, inherited := range levels {
		set, err := artifacts.Read(ctx, blobs, inherited)
		if err != nil {
			return all, err
		}
		all = all.Merge(set.Literal())
	}
	return all, nil
}

// PasswordsIn returns what survey.Sealed stands for in some of its variables.
func (s Scope) PasswordsIn(variables vars.Set) Passwords {
	if len(s.passwords) == 0 {
		return nil
	}
	found := Passwords{}
	for name, value := range variables.All() {
		if s.passwords[name] != nil && survey.IsSealed(value) {
			found[name] = s.passwords[name]
		}
	}
	return found
}

// All returns what the job runs with, but for its passwords.
func (s Scope) All() vars.Set { return s.Own.Merge(asVariables(s.Artifacts), s.Given) }

// Shown is All, as people may see it.
func (s Scope) Shown() vars.Set {
	return s.Own.Merge(ShownArtifacts(s.Artifacts), s.Given, s.Unsealed.Masked(secret.Hidden))
}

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
	given, defaults := request.ExtraVars.Merge(request.Inherited), survey.Of(template).Defaults()
	if given.Len()+defaults.Len()+request.ExtraData.Len()+len(request.Artifacts) == 0 {
		return nil
	}
	tooLarge := refuse("with those of template %q and its survey, the variables and artifacts exceed 4 MiB; keep large data in the project", d.job.Template)
	own, err := vars.Parse(ownVariables(template))
	withoutArtifacts := own.Merge(defaults, request.ExtraData, given)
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

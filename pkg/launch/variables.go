package launch

import (
	"cmp"
	"context"

	"github.com/outlast-run/outlast/pkg/blob"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/vars"
)

// Variables returns all of a job's variables: those of its frozen template, under those that it was given.
func Variables(ctx context.Context, blobs *blob.Store, template *outlastv1.Definition, spec *storev1.JobSpec) (vars.Set, error) {
	given, err := ReadVariables(ctx, blobs, spec.GetExtraVars())
	if err != nil {
		return vars.Set{}, err
	}
	return overOwn(template, given)
}

// ReadVariables reads variables or artifacts as a record holds them.
func ReadVariables(ctx context.Context, blobs *blob.Store, content *storev1.Content) (vars.Set, error) {
	text, err := blobs.Get(ctx, content)
	if err != nil {
		return vars.Set{}, err
	}
	return vars.Parse(string(text))
}

func overOwn(template *outlastv1.Definition, given vars.Set) (vars.Set, error) {
	own, err := vars.Parse(cmp.Or(template.GetJobTemplate().GetExtraVars(), template.GetWorkflowTemplate().GetExtraVars()))
	return own.Merge(given), err
}

func (d draft) freezeVariables(ctx context.Context, template *outlastv1.Definition, given vars.Set) (err error) {
	if given.Len() == 0 {
		return nil
	}
	if all, err := overOwn(template, given); err != nil || all.CheckSize() != nil {
		return refuse("with those of template %q, the variables exceed 4 MiB; keep large data in the project", d.job.Template)
	}
	d.spec.ExtraVars, err = d.blobs.Put(ctx, d.tx, []byte(given.Text()))
	return err
}

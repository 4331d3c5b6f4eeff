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
	text, err := blobs.Get(ctx, spec.GetExtraVars())
	if err != nil {
		return vars.Set{}, err
	}
	given, err := vars.Parse(string(text))
	if err != nil {
		return vars.Set{}, err
	}
	return overOwn(template, given)
}

func overOwn(template *outlastv1.Definition, given vars.Set) (vars.Set, error) {
	own, err := vars.Parse(cmp.Or(template.GetJobTemplate().GetExtraVars(), template.GetWorkflowTemplate().GetExtraVars()))
	return own.Merge(given), err
}

// Prompted returns the values that a job runs with: those of its launch, or else its template's.
func Prompted(template *outlastv1.JobTemplate, spec *storev1.JobSpec) (limit, tags string, jobType outlastv1.JobType) {
	return *cmp.Or(spec.Limit, &template.Limit), *cmp.Or(spec.JobTags, &template.JobTags), cmp.Or(spec.JobType, template.JobType, outlastv1.JobType_run)
}

package launch

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/pkg/definition"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/vars"
)

// maxPattern bounds a limit or a list of tags. Linux takes no longer argument than 128 KiB.
const maxPattern = 64 << 10

// Prompts are what a launch gives in place of a template's own values. Nil or zero means not given.
type Prompts struct {
	ExtraVars      vars.Set
	Limit, JobTags *string
	JobType        outlastv1.JobType
}

// check refuses what the template does not ask for. Ignoring it is no option: a dropped limit
// patches the whole fleet.
func (p Prompts) check(ref record.Ref, d *outlastv1.Definition) error {
	template := d.GetJobTemplate()
	for _, prompt := range []struct {
		given, asked bool
		what, field  string
	}{
		{p.ExtraVars.Len() > 0, template.GetAskVariablesOnLaunch() || d.GetWorkflowTemplate().GetAskVariablesOnLaunch(), "variables", "ask_variables_on_launch"},
		{p.Limit != nil, template.GetAskLimitOnLaunch(), "a limit", "ask_limit_on_launch"},
		{p.JobTags != nil, template.GetAskTagsOnLaunch(), "tags", "ask_tags_on_launch"},
		{p.JobType != outlastv1.JobType_job_type_unspecified, template.GetAskJobTypeOnLaunch(), "a job type such as check", "ask_job_type_on_launch"},
	} {
		switch {
		case !prompt.given || prompt.asked:
		case template.GetPlaybook() == "" && prompt.what != "variables":
			return refuse("%s cannot be given %s, which only a playbook's template can ask for; launch it without", definition.Describe(ref), prompt.what)
		default:
			return refuse("%s does not ask for %s; launch it without, or set %s: true on it", definition.Describe(ref), prompt.what, prompt.field)
		}
	}

	if _, known := outlastv1.JobType_name[int32(p.JobType)]; !known {
		return refuse("job_type %d is unknown; give run or check", p.JobType)
	}
	for _, pattern := range []*string{p.Limit, p.JobTags} {
		if pattern != nil && (len(*pattern) > maxPattern || strings.ContainsRune(*pattern, 0)) {
			return refuse("a limit or a list of tags holds at most 64 KiB and no NUL; name a group in place of its hosts")
		}
	}
	if p.Limit != nil && strings.Trim(*p.Limit, ",: \t\r\n") == "" && *p.Limit+template.Limit != "" {
		return refuse("an empty limit would run %s on every host; name some, or give the limit `all` if you mean that", definition.Describe(ref))
	}
	return nil
}

func refuse(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

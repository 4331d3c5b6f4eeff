package launch

import (
	"cmp"
	"context"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/survey"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Request asks for a job of a job template or workflow template.
type Request struct {
	Origin
	Of record.Ref
	// The template must ask for Prompts and ExtraVars, and for the Passwords of a node or a schedule. A password among
	// ExtraVars is in clear, and takes the key to seal.
	Prompts   *storev1.Prompts
	ExtraVars vars.Set
	Passwords Passwords
	// Inherited go over ExtraVars, whether or not the template asks.
	Inherited vars.Set
	// Sealed has the values that survey.Sealed stands for, in variables that come from another job.
	Sealed Passwords
	// OnlyHosts, if there are any, are all that a playbook may run on.
	OnlyHosts []string

	// The rest is for a workflow's node. Passed is what the workflow offers, as from prompt.Passed.
	Passed *storev1.Prompts
	Retry  Retry
	// These are as in a spec. The template must ask for a node's ExtraData.
	ExtraData vars.Set
	Artifacts []*storev1.Artifacts
	Resume    *storev1.Resume
}

// Retry overrides a template's retry policy, where it is set.
type Retry struct{ Retries, Delay *int32 }

const defaultRetryDelay = 5

func (r Retry) over(template *outlastv1.JobTemplate) *storev1.RetryPolicy {
	retries, delay := template.GetRetries(), int32(defaultRetryDelay)
	if template != nil {
		delay = *cmp.Or(template.RetryDelay, &delay)
	}
	if retries = *cmp.Or(r.Retries, &retries); retries == 0 {
		return nil
	}
	return &storev1.RetryPolicy{Retries: retries, Delay: *cmp.Or(r.Delay, &delay)}
}

// Create freezes a template into a job.
func (l *Launcher) Create(ctx context.Context, tx *journal.Tx, request Request) (*storev1.Job, error) {
	template, body, err := l.definitions.Load(ctx, tx, request.Of)
	if err != nil {
		return nil, err
	}
	d, err := l.draftOf(ctx, tx, template, body, request)
	if err != nil {
		return nil, err
	}
	return d.store(ctx)
}

func (l *Launcher) draftOf(ctx context.Context, tx *journal.Tx, template *outlastv1.Definition, body *storev1.Content, request Request) (draft, error) {
	d := l.newDraft(tx, outlastv1.JobKind_job, request.Of.Organization, request.Of.Name, request.Origin)
	if err := checkPrompts(request, template); err != nil {
		return d, err
	}
	d.spec.Template, d.spec.Resume = body, request.Resume
	d.spec.Asked = request.For == nil && request.Trigger == 0 && request.Inherited.Len() == 0
	d.spec.Prompts = prompt.Add(request.Prompts, request.Passed, prompt.Asked(template))
	request, err := d.takeAnswers(ctx, template, request)
	if err == nil {
		err = d.freezeVariables(ctx, template, request)
	}
	if err == nil {
		err = d.restrictTo(ctx, request.OnlyHosts)
	}
	if err != nil {
		return d, err
	}
	if template.GetWorkflowTemplate() != nil {
		err = d.freezeWorkflow(ctx, template, request)
	} else {
		d.job.Retry = request.Retry.over(template.GetJobTemplate())
		err = d.freezeJob(ctx, prompt.Apply(template.GetJobTemplate(), d.spec.Prompts))
	}
	if err != nil {
		return d, err
	}
	return d, d.checkHeldLocks(request.Of)
}

// checkPrompts refuses what the template does not ask for. Ignoring it is no option: a dropped limit
// patches the whole fleet.
func checkPrompts(request Request, template *outlastv1.Definition) error {
	given, name := prompt.Given(request.Prompts), definition.Describe(request.Of)
	if request.asked().Len() > 0 && survey.Of(template).Empty() { // With a survey, takeAnswers names each.
		given |= prompt.Variables
	}
	isPlaybook := template.GetJobTemplate().GetPlaybook() != ""
	if isPlaybook {
		given |= prompt.Given(request.Passed) & prompt.Limit
	}
	for one, p := range (given &^ prompt.Asked(template)).All() {
		if one&prompt.Askable(template) == 0 {
			return refuse("%s cannot be given %s, which means nothing to a %s; launch it without", name, p.What, nature(template))
		}
		return refuse("%s does not ask for %s; launch it without, or set %s: true on it", name, p.What, p.Ask)
	}
	if err := checkValues(request.Prompts); err != nil {
		return err
	}
	if fromCaller := request.For == nil && request.Relaunches == 0; fromCaller && prompt.ReadsFile(request.Prompts.GetLimit()) {
		return refuse("a launch's limit cannot name a file with @, as that would be a file on the node; give the hosts themselves")
	}
	if prompt.LiftsLimit(request.Prompts, template.GetJobTemplate().GetLimit()+template.GetWorkflowTemplate().GetLimit()) {
		return refuse("an empty limit would run %s on every host; name some, or give the limit `all` if you mean that", name)
	}
	return nil
}

func nature(template *outlastv1.Definition) string {
	if template.GetWorkflowTemplate() != nil {
		return "workflow"
	}
	return "command"
}

func checkValues(prompts *storev1.Prompts) error {
	if problems := prompt.Problems(prompts); len(problems) > 0 {
		return refuse("%s %s", problems[0].Field, problems[0].Text)
	}
	return nil
}

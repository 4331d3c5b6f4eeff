package rules

import (
	"slices"

	"github.com/outlast-run/outlast/internal/survey"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// passwordSearch remembers where passwords are asked for, so that a template is looked at once, however many workflows it is in.
type passwordSearch struct {
	// asked has the password questions of each template that has been seen, and anywhere their variables.
	asked    map[templateVariable]bool
	anywhere map[string]bool
	// holds says whether a template asks for any, at any depth.
	holds map[Key]bool
	// ways has what wayToPassword has found, for workflows.
	ways map[templateVariable][]cause
}

type templateVariable struct {
	template Key
	variable string
}

func newPasswordSearch() passwordSearch {
	return passwordSearch{map[templateVariable]bool{}, map[string]bool{}, map[Key]bool{}, map[templateVariable][]cause{}}
}

// holdsPasswords also notes them, for a template and all within it.
func (p *Plan) holdsPasswords(template Key) bool {
	holds, known := p.passwords.holds[template]
	if known || !p.nestsSoundly {
		return holds
	}
	outline := p.outline(template)
	for _, q := range survey.Of(outline.def).GetSpec() {
		if q.Type == outlastv1.SurveyQuestion_password {
			holds, p.passwords.asked[templateVariable{template, q.Variable}], p.passwords.anywhere[q.Variable] = true, true, true
		}
	}
	for _, used := range outline.uses {
		holds = isTemplate(used.Kind) && p.holdsPasswords(used) || holds
	}
	p.passwords.holds[template] = holds
	return holds
}

// wayToPassword returns a survey that takes a variable for a password, and then the workflows up from there to a template; or nil.
func (p *Plan) wayToPassword(from templateVariable) (way []cause) {
	switch {
	case !p.holdsPasswords(from.template) || !p.passwords.anywhere[from.variable]:
		return nil
	case p.passwords.asked[from]:
		return []cause{{from.template, "survey_spec"}}
	case from.template.Kind != workflowTemplate:
		return nil
	}
	if known, ok := p.passwords.ways[from]; ok {
		return known
	}
	for _, used := range p.outline(from.template).uses {
		if !isTemplate(used.Kind) {
			continue
		}
		if below := p.wayToPassword(templateVariable{used, from.variable}); below != nil {
			way = append(slices.Clip(below), cause{from.template, "nodes"})
			break
		}
	}
	p.passwords.ways[from] = way
	return way
}

// checkNotNested refuses a variable that a workflow does not take for a password itself, but a template at some depth in it does.
// It does not name that template, which the caller may not see.
func (r crossCheck) checkNotNested(field string, workflow Key, variable, remedy string) {
	if way := r.wayToPassword(templateVariable{workflow, variable}); len(way) > 1 {
		r.fail(field, way, "%.80q is a password for a template within %s; %s", variable, workflow, remedy)
	}
}

// checkPassedFarDown is checkPassedDown for the passwords within a node's workflow.
func (r crossCheck) checkPassedFarDown(workflow Key, passed vars.Set, asked survey.Survey) {
	if workflow.Kind != workflowTemplate || !r.holdsPasswords(workflow) {
		return
	}
	for name := range passed.All() {
		if !asked.AsksPassword(name) {
			r.checkNotNested("extra_vars", workflow, name, "extra_vars keeps it in clear, so ask for it as a password in this workflow's survey instead")
		}
	}
	for _, q := range asked.GetSpec() {
		if !asked.AsksPassword(q.Variable) {
			r.checkNotNested("survey_spec", workflow, q.Variable, "give this workflow's question `type: password` too")
		}
	}
}

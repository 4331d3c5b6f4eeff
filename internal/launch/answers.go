package launch

import (
	"context"
	"maps"
	"slices"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/suggest"
	"github.com/outlast-run/outlast/internal/survey"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// asked returns the variables of a request that its template must ask for.
func (r Request) asked() vars.Set {
	if r.For == nil { // A relaunch has the ExtraData that a node gave.
		return r.ExtraVars.Merge(placesOf(r.Passwords))
	}
	return r.ExtraVars.Merge(r.ExtraData, placesOf(r.Passwords))
}

func placesOf(passwords Passwords) vars.Set {
	var places []vars.Set
	for _, name := range slices.Sorted(maps.Keys(passwords)) {
		places = append(places, vars.One(name, survey.Sealed))
	}
	return vars.Set{}.Merge(places...)
}

// takeAnswers checks a request against its template's survey. It moves the passwords into the spec, and returns the
// request with survey.Sealed in their places.
func (d draft) takeAnswers(ctx context.Context, template *outlastv1.Definition, request Request) (Request, error) {
	questions := survey.Of(template)
	passwords, err := d.passwordVariables(ctx, template, request)
	if err != nil || questions.Empty() && len(passwords)+len(request.Passwords)+len(request.Sealed) == 0 {
		return request, err
	}
	d.spec.Passwords = Passwords{}
	maps.Copy(d.spec.Passwords, request.Passwords)
	maps.Copy(d.spec.Passwords, request.Sealed)

	// As in AWX, the word that is shown for a password stands for no answer.
	for _, given := range []*vars.Set{&request.ExtraVars, &request.ExtraData, &request.Inherited} {
		for name, value := range given.Filter(func(name string) bool { return passwords[name] }).All() {
			if survey.IsSealed(value) && request.Sealed[name] == nil {
				*given = given.Without(vars.One(name, value))
			}
		}
	}
	problems := misplaced(template, request, passwords)
	if request.For != nil && prompt.Asked(template)&prompt.Variables == 0 {
		// Through Jinja, an answer could run anything in a template that takes only answers.
		request.ExtraData = request.ExtraData.Literal()
	}
	request.ExtraData = request.ExtraData.Merge(placesOf(request.Passwords))
	if !questions.Empty() {
		inherited, err := readArtifacts(ctx, d.blobs, request.Artifacts)
		if err != nil {
			return request, err
		}
		answers := request.ExtraData.Merge(inherited, request.ExtraVars, request.Inherited).Filter(questions.Asks)
		problems = slices.Concat(questions.Wrong(answers, d.spec.Passwords), questions.Missing(answers.Has), problems)
	}
	if len(problems) > 0 {
		return request, refuseAnswers(request, problems)
	}
	request.ExtraVars, err = d.seal(request.ExtraVars, passwords)
	return request, err
}

// misplaced finds the variables that a request may not give, or not in that way.
func misplaced(template *outlastv1.Definition, request Request, passwords map[string]bool) (problems []survey.Problem) {
	questions, takesAny := survey.Of(template), prompt.Asked(template)&prompt.Variables != 0
	for name, value := range request.asked().All() {
		var text string
		switch _, isText := value.AsText(); {
		case len(problems) > survey.MaxProblems:
			return problems
		case !takesAny && !questions.Asks(name):
			text = "answers no question; " + suggest.Or("leave it out, or set ask_variables_on_launch: true on the template", name, questions.Variables()).String()
		case !passwords[name] || survey.IsSealed(value):
			continue
		case (request.For != nil || request.Trigger != 0) && !questions.AsksPassword(name):
			text = "is a password for one of its nodes, which extra_data keeps in clear; add a password question for it to this survey, and move it to survey_passwords"
		case request.For != nil || request.Trigger != 0:
			text = "is a password, which extra_data keeps in clear; move it to survey_passwords"
		case !isText && !questions.Asks(name):
			text = "is a password for one of its nodes; give text in quotes"
		default:
			continue
		}
		problems = append(problems, survey.Problem{Variable: name, Text: text})
	}
	return problems
}

func refuseAnswers(request Request, problems []survey.Problem) error {
	name := definition.Describe(request.Of)
	if len(problems) == 1 || request.For != nil || request.Trigger != 0 { // An explanation is one line.
		return refuse("the survey of %s: %s", name, survey.Describe(problems, ". "))
	}
	return refuse("the survey of %s:\n%s", name, survey.Describe(problems, "\n"))
}

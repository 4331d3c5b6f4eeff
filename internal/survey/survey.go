// Package survey holds the rules for a template's questions and their answers. No message quotes an answer, since any
// may be a secret.
package survey

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"strings"

	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Sealed stands among variables for a password that is kept apart. It holds the variable's place, so passwords follow
// the same precedence as all others.
var Sealed = vars.Text(secret.Hidden)

// IsSealed reports whether a value is Sealed.
func IsSealed(value vars.Value) bool {
	text, isText := value.AsText()
	return isText && text == secret.Hidden
}

// Survey is the questions that a template has in force. Its zero value has none.
type Survey struct {
	*outlastv1.Survey
	byVariable map[string]*outlastv1.SurveyQuestion
}

// Defined returns a template's survey, enabled or not, or nil.
func Defined(template *outlastv1.Definition) *outlastv1.Survey {
	return cmp.Or(template.GetJobTemplate().GetSurveySpec(), template.GetWorkflowTemplate().GetSurveySpec())
}

// Of takes any definition.
func Of(template *outlastv1.Definition) Survey {
	defined := Defined(template)
	if len(defined.GetSpec()) == 0 {
		return Survey{}
	}
	var enabled *bool
	if job := template.GetJobTemplate(); job != nil {
		enabled = job.SurveyEnabled
	} else {
		enabled = template.GetWorkflowTemplate().SurveyEnabled
	}
	if enabled != nil && !*enabled {
		return Survey{}
	}
	s := Survey{defined, map[string]*outlastv1.SurveyQuestion{}}
	for _, q := range defined.Spec {
		s.byVariable[q.Variable] = q
	}
	return s
}

// Empty reports whether it has no question.
func (s Survey) Empty() bool { return len(s.byVariable) == 0 }

// Variables yields those that it asks for, in no order.
func (s Survey) Variables() iter.Seq[string] { return maps.Keys(s.byVariable) }

// Asks reports whether a variable answers a question.
func (s Survey) Asks(variable string) bool { return s.byVariable[variable] != nil }

// AsksPassword reports whether a variable answers a password question.
func (s Survey) AsksPassword(variable string) bool {
	return s.byVariable[variable].GetType() == outlastv1.SurveyQuestion_password
}

// Defaults returns those that there are, in the order of the questions.
func (s Survey) Defaults() vars.Set {
	var defaults []vars.Set
	for _, q := range s.GetSpec() {
		if value, has, _ := Default(q); has {
			defaults = append(defaults, vars.One(q.Variable, value))
		}
	}
	return vars.Set{}.Merge(defaults...)
}

// Typed returns some variables, with the answers among them as Read gives them. A wrong one stays as it is.
func (s Survey) Typed(variables vars.Set) vars.Set {
	if s.Empty() {
		return variables
	}
	var typed []vars.Set
	for name, given := range variables.Filter(s.Asks).All() {
		if answer, err := Read(s.byVariable[name], given); err == nil {
			typed = append(typed, vars.One(name, answer))
		}
	}
	return variables.Merge(typed...)
}

// Problem is an answer that is wrong or missing.
type Problem struct {
	Variable string
	// Text follows the variable's name, and gives the cause and the remedy.
	Text string
}

// MaxProblems is how many Describe names, which keeps a refusal within what a call's error may hold.
const MaxProblems = 20

// Describe joins some problems.
func Describe(problems []Problem, separator string) string {
	var lines []string
	for _, problem := range problems[:min(len(problems), MaxProblems)] {
		lines = append(lines, fmt.Sprintf("%.80q %s", problem.Variable, problem.Text))
	}
	if len(problems) > MaxProblems {
		lines = append(lines, "There are more problems")
	}
	return strings.Join(lines, separator)
}

// Wrong checks the answers among some variables. It passes over one that is Sealed, if passwords has its value.
func (s Survey) Wrong(variables vars.Set, passwords map[string]*outlastv1.Value) (problems []Problem) {
	for name, given := range variables.Filter(s.Asks).All() {
		if _, err := Read(s.byVariable[name], given); err != nil && (passwords[name] == nil || !IsSealed(given)) {
			problems = append(problems, Problem{name, err.Error()})
		}
	}
	return problems
}

// Missing lists the required questions that have neither an answer nor a default.
func (s Survey) Missing(answered func(variable string) bool) (problems []Problem) {
	for _, q := range s.GetSpec() {
		if _, hasDefault, _ := Default(q); q.Required && !hasDefault && !answered(q.Variable) {
			problems = append(problems, Problem{q.Variable, "is required; give " + Wanted(q)})
		}
	}
	return problems
}

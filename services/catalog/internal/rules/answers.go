package rules

import (
	"maps"
	"slices"

	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/suggest"
	"github.com/outlast-run/outlast/internal/survey"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// maxOutlinedVariables is the most text whose values an outline keeps. Larger answers are checked only at launch.
const maxOutlinedVariables = 4 << 10

// answering is the part of an outline that bears on the surveys of other definitions.
type answering struct {
	// passed are a workflow's own variables.
	passed givenVariables
	// answerers has the first of the nodes that give the same to the same template, or else a schedule.
	answerers []answerer
}

type answerer struct {
	answererKind
	id        string
	position  int
	passwords map[string]*outlastv1.Value
}

type answererKind struct {
	template     string
	templateKind outlastv1.DefinitionKind
	extraData    givenVariables
	// inherits says that a job may have left artifacts before it.
	inherits bool
}

type givenVariables struct {
	text string
	// namesOnly says that the values have been left out.
	namesOnly bool
}

func outlineVariables(text string) givenVariables {
	if len(text) <= maxOutlinedVariables {
		return givenVariables{text: text}
	}
	return givenVariables{givenVariables{text: text}.read().Masked("").Text(), true}
}

// read gives none if they cannot be read, which checkValues reports.
func (g givenVariables) read() vars.Set {
	set, _ := vars.Parse(g.text)
	return set
}

func answeringOf(def *outlastv1.Definition) answering {
	nodes := def.GetWorkflowTemplate().GetNodes()
	if schedule := def.GetSchedule(); schedule != nil {
		nodes = append(nodes, nodeOf(schedule))
	}
	found := answering{passed: outlineVariables(def.GetWorkflowTemplate().GetExtraVars())}
	inherits, seen := afterTemplates(nodes), map[answererKind]bool{}
	for i, node := range nodes {
		kind := answererKind{node.GetTemplate(), node.GetTemplateKind(), outlineVariables(node.GetExtraData()), inherits[node.GetId()]}
		if passwords := node.GetSurveyPasswords(); kind.template != "" && (len(passwords) > 0 || !seen[kind]) {
			seen[kind] = seen[kind] || len(passwords) == 0
			found.answerers = append(found.answerers, answerer{kind, node.GetId(), i, passwords})
		}
	}
	return found
}

// afterTemplates returns the ids of the nodes that follow, directly or not, one that runs a template.
func afterTemplates(nodes []*outlastv1.WorkflowTemplateNode) map[string]bool {
	after, others := map[string]bool{}, map[string]*outlastv1.WorkflowTemplateNode{}
	var next []*outlastv1.WorkflowTemplateNode
	for _, node := range nodes {
		if node.GetTemplate() != "" {
			next = append(next, node)
		} else {
			others[node.GetId()] = node
		}
	}
	for ; len(next) > 0; next = next[1:] {
		for _, child := range slices.Concat(next[0].GetSuccessNodes(), next[0].GetFailureNodes(), next[0].GetAlwaysNodes()) {
			if !after[child] && others[child] != nil {
				next = append(next, others[child])
			}
			after[child] = true
		}
	}
	return after
}

// checkAnswers holds what a workflow's nodes or a schedule give against the surveys of their templates.
func (r crossCheck) checkAnswers() {
	own := r.outline(r.key)
	if len(own.answering.answerers) == 0 {
		return
	}
	passed, asked := own.answering.passed.read(), survey.Of(own.def)
	checked := map[Key]survey.Survey{}
	for _, a := range own.answering.answerers {
		key, template := r.find(a.templateKind, a.template)
		if template.def == nil || !isTemplate(key.Kind) {
			continue
		}
		questions, again := checked[key]
		if !again {
			questions = survey.Of(template.def)
			checked[key], r.node = questions, nil
			r.checkPassedDown(key, questions, own.answering.passed, asked)
			r.checkPassedFarDown(key, passed, asked)
		}
		r.node, r.position = &outlastv1.WorkflowTemplateNode{Id: a.id}, a.position
		r.checkPasswords(key, questions, a.passwords)
		if questions.Empty() && !r.holdsPasswords(key) {
			continue
		}
		given := a.extraData.read()
		for name := range given.All() {
			r.checkNotNested("extra_data", key, name,
				"extra_data keeps it in clear, so add a password question for it to that workflow's survey, and move it to survey_passwords")
		}
		if questions.Empty() {
			continue
		}
		r.checkExtraData(key, questions, given, template.asks&prompt.Variables != 0)
		if !a.extraData.namesOnly {
			r.checkInClear("extra_data", key, questions, given)
		}
		if a.inherits || own.asks&prompt.Variables != 0 {
			continue // Artifacts or the workflow's launch may have the rest.
		}
		for _, missing := range questions.Missing(func(name string) bool {
			return given.Has(name) || a.passwords[name] != nil || passed.Has(name) || asked.Asks(name)
		}) {
			field := "extra_data"
			if questions.AsksPassword(missing.Variable) {
				field = "survey_passwords"
			}
			r.failAnswer(field, key, missing)
		}
	}
}

func (r crossCheck) failAnswer(field string, template Key, problem survey.Problem) {
	r.fail(field, []cause{{template, "survey_spec"}}, "the survey of %s: %.80q %s", template, problem.Variable, problem.Text)
}

// checkPassedDown checks the variables that a workflow gives all its nodes.
func (r crossCheck) checkPassedDown(template Key, questions survey.Survey, passed givenVariables, asked survey.Survey) {
	if questions.Empty() {
		return
	}
	for name := range passed.read().Filter(questions.AsksPassword).All() {
		if !asked.AsksPassword(name) {
			r.failAnswer("extra_vars", template, survey.Problem{Variable: name,
				Text: "is a password, which extra_vars keeps in clear; move it to the node's survey_passwords, or ask for it in the workflow's survey"})
		}
	}
	for _, q := range asked.GetSpec() {
		if questions.AsksPassword(q.Variable) && !asked.AsksPassword(q.Variable) {
			r.failAnswer("survey_spec", template, survey.Problem{Variable: q.Variable, Text: "is a password; give the workflow's question `type: password` too"})
		}
	}
	if !passed.namesOnly {
		r.checkInClear("extra_vars", template, questions, passed.read().Filter(func(name string) bool { return !asked.Asks(name) }))
	}
}

// checkInClear checks the values of the answers that are no passwords.
func (r crossCheck) checkInClear(field string, template Key, questions survey.Survey, given vars.Set) {
	for _, wrong := range questions.Wrong(given.Filter(func(name string) bool { return !questions.AsksPassword(name) }), nil) {
		r.failAnswer(field, template, wrong)
	}
}

func (r crossCheck) checkExtraData(template Key, questions survey.Survey, given vars.Set, takesAny bool) {
	for name := range given.All() {
		switch {
		case questions.AsksPassword(name):
			r.failAnswer("extra_data", template, survey.Problem{Variable: name, Text: "is a password, which extra_data keeps in clear; move it to survey_passwords"})
		case !takesAny && !questions.Asks(name):
			r.fail("extra_data", []cause{{template, "survey_spec"}}, "%.80q answers no question of %s; %s", name, template,
				suggest.Or("remove it, or set ask_variables_on_launch: true on the template", name, questions.Variables()))
		}
	}
}

// checkPasswords can check the value only of one that this apply gives.
func (r crossCheck) checkPasswords(template Key, questions survey.Survey, passwords map[string]*outlastv1.Value) {
	for _, name := range slices.Sorted(maps.Keys(passwords)) {
		field, given := "survey_passwords."+name, passwords[name]
		if !questions.AsksPassword(name) {
			r.fail(field, []cause{{template, "survey_spec"}}, "%s has no password question for this; add one to its survey, or remove this", template)
		} else if r.draft != nil && given.Value != nil && *given.Value != secret.Hidden {
			for _, wrong := range questions.Wrong(vars.One(name, vars.Text(*given.Value)), nil) {
				r.failAnswer(field, template, wrong)
			}
		}
	}
}

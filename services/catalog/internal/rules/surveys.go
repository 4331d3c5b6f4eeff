package rules

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/survey"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	maxQuestions = 500
	maxChoices   = 10_000
)

// checkSurvey applies the rules of a template's questions, enabled or not.
func (d *draft) checkSurvey() {
	questions := survey.Defined(d.def).GetSpec()
	if len(questions) > maxQuestions {
		d.fail("survey_spec.spec", "has %d questions; give at most %d", len(questions), maxQuestions)
		return
	}
	first := map[string]int{}
	for i, q := range questions {
		at := fmt.Sprintf("survey_spec.spec[%d].", i)
		if earlier, taken := first[q.Variable]; taken {
			d.fail(at+"variable", "spec[%d] already asks for %.80q; keep one of the two", earlier, q.Variable)
		} else if d.checkName(at+"variable", q.Variable) {
			if first[q.Variable] = i; strings.ContainsFunc(q.Variable, unicode.IsSpace) {
				d.fail(at+"variable", "%.80q has a space in it; give a name such as target_version, and put the words in question_name", q.Variable)
			}
		}
		if choices, bounds := d.checkChoices(at, q), d.checkBounds(at, q); choices && bounds {
			d.checkDefault(at+"default", q)
		}
	}
	if d.def.GetJobTemplate().GetWebhookService()+d.def.GetWorkflowTemplate().GetWebhookService() != 0 {
		for _, missing := range survey.Of(d.def).Missing(givenByWebhook) {
			d.fail("webhook_service", "a webhook cannot answer the required question %.80q; give that a default, or let the webhook launch a workflow that answers it", missing.Variable)
		}
	}
}

func givenByWebhook(variable string) bool {
	return strings.HasPrefix(variable, "awx_webhook_") || strings.HasPrefix(variable, "tower_webhook_")
}

// checkChoices puts them in their stored form, one to an entry, and reports whether they are sound.
func (d *draft) checkChoices(at string, q *outlastv1.SurveyQuestion) bool {
	q.Choices = survey.Lines(strings.Join(q.Choices, "\n"))
	switch {
	case !survey.HasChoices(q) && len(q.Choices) > 0:
		d.fail(at+"choices", "only a multiplechoice or a multiselect has these; give one of those as its `type`, or remove them")
	case survey.HasChoices(q) && len(q.Choices) == 0:
		d.fail(at+"choices", "missing; list what a %s may be answered with", q.Type)
	case len(q.Choices) > maxChoices:
		d.fail(at+"choices", "has %d entries; give at most %d", len(q.Choices), maxChoices)
	default:
		seen := map[string]bool{}
		q.Choices = slices.DeleteFunc(q.Choices, func(choice string) (repeat bool) {
			repeat, seen[choice] = seen[choice], true
			return repeat
		})
		return true
	}
	return false
}

// checkBounds reports whether they are sound.
func (d *draft) checkBounds(at string, q *outlastv1.SurveyQuestion) bool {
	least, most := math.Inf(-1), math.Inf(1)
	if q.Min != nil {
		least = *q.Min
	}
	if q.Max != nil {
		most = *q.Max
	}
	if q.Type != outlastv1.SurveyQuestion_float {
		least, most = math.Ceil(least), math.Floor(most)
	}
	if !survey.IsNumeric(q) {
		least = max(least, 0)
	}
	switch span := q.GetMax() - q.GetMin(); {
	case math.IsNaN(span) || math.IsInf(q.GetMin(), 0) || math.IsInf(q.GetMax(), 0):
		d.fail(at+"min", "a bound must be a finite number; leave it out for none")
	case least > most && !survey.HasChoices(q): // AWX's exports have bounds on every question.
		d.fail(at+"max", "leaves no answer, as that would have to be %s; raise it, or lower `min`", survey.Wanted(q))
	default:
		return true
	}
	return false
}

func (d *draft) checkDefault(path string, q *outlastv1.SurveyQuestion) {
	text := q.GetDefault().GetValue()
	if q.Type != outlastv1.SurveyQuestion_password || text == "" {
		d.inClear(path)
		if text == secret.Hidden {
			d.fail(path, "%s keeps a stored secret, and only a password has one; give the default itself", secret.Hidden)
			return
		}
	}
	if _, _, err := survey.Default(q); err != nil {
		d.fail(path, "%v", err)
	}
}
